// The Common Expression Language, as Kubernetes and Kyverno offer it. An expression is parsed (`syntax/`), type-checked
// (`check/`) and turned into closures (`plan/`). Its functions come from `libraries/`. For example:
//
//   const program = new Environment({ libraries: kubernetesLibraries, variables: { n: 'int' } }).compile('n + 1');
//   program.evaluate(new Activation({ n: 1 }, { now: Date.now, random: Math.random }, undefined)); // 2
export { Activation, type Bindings } from './activation.ts';
export { DYN, formatType, objectType, type Type } from './check/type.ts';
export { CelEnvironment, type Program } from './environment.ts';
export { CelCompileError, CostLimitError } from './errors.ts';
export { kubernetesLibraries, kyvernoLibraries } from './libraries/bundles.ts';
export {
  type AccessDecision,
  type AccessReview,
  authorizerLibrary,
  authorizerValue,
  resourceCheckValue,
} from './libraries/kubernetes/authorizer.ts';
export { mutationLibrary } from './libraries/kubernetes/mutation.ts';
export { lenientOrValueLibrary } from './libraries/kyverno/helpers.ts';
export type { Library } from './library.ts';
export { childrenOf, dottedName, type Expression, nodesOf } from './syntax/ast.ts';
export { parse, parseIfValid } from './syntax/parser.ts';
export { Bytes } from './values/bytes.ts';
export { checkDepth } from './values/depth.ts';
export { toJson } from './values/json.ts';
export { LazyFields } from './values/lazy-fields.ts';
export { Handle, typeNameOf, type Value } from './values/value.ts';
