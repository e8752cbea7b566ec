import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

/** The CRDs that `thyra install --crds-only` prints, straight from the source, which Node 20 cannot import. */
export async function policyDefinitions() {
  const entry = fileURLToPath(new URL('../../src/install/crds.ts', import.meta.url));
  const { outputFiles } = await build({ entryPoints: [entry], bundle: true, format: 'esm', write: false });
  const module = await import(`data:text/javascript;base64,${Buffer.from(outputFiles[0].contents).toString('base64')}`);
  return module.customResourceDefinitions();
}
