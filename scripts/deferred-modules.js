// An esbuild plugin that does what `import defer` will: a module runs when one of its exports is first read.
import { relative } from 'node:path';
import { build } from 'esbuild';

/** `specifiers` matches imports as they are written. It suits ES modules that are slow to start and seldom used. */
export function deferredModules(specifiers) {
  return {
    name: 'deferred-modules',
    setup({ onResolve, onLoad, resolve }) {
      onResolve({ filter: specifiers, namespace: 'file' }, async ({ path, kind, resolveDir }) => {
        const { path: file, errors } = await resolve(path, { kind, resolveDir, namespace: 'deferred' });
        // The extension has the stand-in read as CommonJS, whose exports can be getters.
        return { path: `${relative('.', file)}.cjs`, errors, namespace: 'deferred', pluginData: file };
      });
      onLoad({ filter: /./, namespace: 'deferred' }, async ({ pluginData: file }) => {
        const { metafile } = await build({ entryPoints: [file], format: 'esm', write: false, metafile: true });
        const [{ exports }] = Object.values(metafile.outputs);
        const getters = exports.map((name) => `get ${name}() { return load().${name}; }`);
        const contents = `let loaded;
          const load = () => (loaded ??= require(${JSON.stringify(file)}));
          module.exports = { ${getters.join(', ')} };`;
        return { contents, resolveDir: '.' };
      });
    },
  };
}
