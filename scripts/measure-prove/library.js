import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, sep } from 'node:path';

const validates = ({ kind, spec }) =>
  kind === 'ValidatingPolicy' || (/^(?:Cluster)?Policy$/.test(kind) && spec?.rules?.every((rule) => rule.validate));

/** The validate policies of the library, each with the resources of its own tests. */
export function readLibrary(library, { parseYamlDocuments }) {
  const read = (file) => {
    try {
      return parseYamlDocuments(readFileSync(join(library, file), 'utf8')).filter((value) => value?.kind);
    } catch {
      // Some files of the tests are templates.
      return [];
    }
  };
  const files = readdirSync(library, { recursive: true })
    .filter((file) => /\.ya?ml$/.test(file))
    .sort();
  const isTest = (file) => file.includes(`${sep}.`);
  return files
    .filter((file) => !isTest(file))
    .flatMap((file) => {
      const policies = read(file).filter(validates);
      if (policies.length === 0) return [];
      const folder = dirname(file);
      let seeds;
      const tests = () => files.filter((each) => each.startsWith(folder + sep) && isTest(each)).flatMap(read);
      const isResource = ({ apiVersion }) => typeof apiVersion === 'string' && !apiVersion.includes('kyverno.io');
      return { folder, policies, seeds: () => (seeds ??= tests().filter(isResource)) };
    });
}
