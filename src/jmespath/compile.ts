// JMESPath in Kyverno's dialect, which tells a missing key from null and adds the functions in `functions/`. A query
// is parsed once and turned into closures. For example:
//
//   compileJmesPath('length(items)').run({ items: [1, 2] }, { now: Date.now, random: Math.random }); // 2
import type { RegistryDefaults } from '../kube/image-info.ts';
import { EvaluationError } from '../values/errors.ts';
import type { Json } from '../values/json.ts';
import { countingLevels } from '../values/limit-error.ts';
import { fieldChain, type Node } from './ast.ts';
import { ArgumentError, MissingKeyError } from './errors.ts';
import { compileEvaluator } from './evaluators.ts';
import { compileFieldChain } from './fields.ts';
import { heightOf } from './nesting.ts';
import { parseJmesPath } from './parser.ts';
import { type QueryHost, type Root, QueryState } from './run.ts';

export { AbsentValueError, JmesPathSyntaxError, MissingKeyError } from './errors.ts';
export { type QueryHost, Root } from './run.ts';

export interface Query {
  readonly ast: Node;
  /** Throws a MissingKeyError where Kyverno's dialect does, and an EvaluationError for any other fault. */
  run(data: Json | Root, environment: QueryHost): Json;
}

const DOCKER_HUB: RegistryDefaults = { defaultRegistry: 'docker.io', spellDefaultRegistry: true };

/** Throws a JmesPathSyntaxError. */
export function compileJmesPath(text: string, images = DOCKER_HUB): Query {
  const ast = parseJmesPath(text);
  const names = fieldChain(ast);
  return { ast, run: names ? chainRunner(names) : countingLevels(heightOf(ast), generalRunner(ast, images)) };
}

/** Most expressions are only a chain of keys, which allocates nothing. */
function chainRunner(names: readonly string[]): Query['run'] {
  const follow = compileFieldChain(names);
  const trail = { missingKey: '' };
  return (data) => present(follow(data, trail), trail);
}

function generalRunner(ast: Node, images: RegistryDefaults): Query['run'] {
  const evaluate = compileEvaluator(ast);
  return (data, environment) => {
    const run = new QueryState(environment, images);
    try {
      return present(evaluate(data, run), run);
    } catch (error) {
      // This query may be a lazy variable of another, whose `[]` must not forgive it.
      throw error instanceof ArgumentError ? new EvaluationError(error.message) : error;
    }
  };
}

function present(result: Json | undefined, trail: Pick<QueryState, 'missingKey'>): Json {
  if (result === undefined) throw new MissingKeyError(trail.missingKey);
  return result;
}
