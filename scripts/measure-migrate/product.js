// The parts of Thyra that the measurement uses, bundled once.
import { importSource } from '../import-source.js';

export const {
  builtinDiscovery,
  compileJmesPath,
  convertPolicy,
  formatYaml,
  guessPlural,
  isConvertible,
  overlay,
  parseApiPath,
  parseApiVersion,
  parseQuantity,
  parseYamlDocuments,
  quantityToNumber,
  resourceValues,
  ruleValues,
  splitDottedKey,
} = await importSource(
  'src/convert/convert.ts',
  'src/convert/rule/api-path.ts',
  'src/jmespath/compile.ts',
  'src/kube/builtin.ts',
  'src/kube/plural.ts',
  'src/kube/resource.ts',
  'src/offline/input/given-values.ts',
  'src/values/json/overlay.ts',
  'src/values/quantity.ts',
  'src/values/yaml.ts',
);
