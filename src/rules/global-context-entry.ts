import { Activation, CelCompileError, CelEnvironment, kyvernoLibraries, toJson, type Program } from '../cel/index.ts';
import { compileJmesPath } from '../jmespath/compile.ts';
import type { GlobalContextEntry } from '../policy/types.ts';
import type { Ports } from '../runtime/ports.ts';
import type { SourceLocation } from '../runtime/source-location.ts';
import { EvaluationError } from '../values/errors.ts';
import type { Json } from '../values/json.ts';
import { once } from '../values/once.ts';
import { part } from '../values/parts.ts';
import { parseDuration } from '../values/time/duration.ts';
import { compileQuery } from './classic/variables/queries.ts';
import type { KindCompiler } from './kind-compiler.ts';

export type EntrySpec = GlobalContextEntry['spec'];

/** An entry holds no rules, so this only checks it. A controller fetches its data. */
export const globalContextEntryCompiler: KindCompiler = {
  group: 'kyverno.io',
  kinds: ['GlobalContextEntry'],
  compile(value, root) {
    const { kubernetesResource: watched, apiCall: call, projections = [] } = value.spec as EntrySpec;
    const location = root.at('spec');
    if (watched && !watched.group && watched.version !== 'v1')
      location.at('kubernetesResource', 'group').error('a group is required');
    if (call && !(refreshMilliseconds(call) > 0))
      location.at('apiCall', 'refreshInterval').error('must be longer than 0s');
    if (call && !call.service === !call.urlPath)
      location.at('apiCall').error('must have either a service or a urlPath');
    if (call?.data && call.method !== 'POST') {
      location.at('apiCall', 'method').error('An External API call with data should have method as POST');
    }
    for (const [index, { name, jmesPath, expression }] of projections.entries()) {
      const at = location.at('projections', index);
      if (!name || name === value.metadata?.name) at.at('name').error("must be set, and not be the entry's");
      if (expression !== undefined) checkExpression(expression, at.at('expression'));
      else compileQuery(jmesPath ?? '', at.at('jmesPath'), 'data');
    }
    return {};
  },
};

/** A projection sees only the entry's data, as `object`, and can look nothing up. */
const projectionEnvironment = once(
  () => new CelEnvironment({ libraries: kyvernoLibraries, variables: { object: 'dyn' } }),
);

function compileExpression(expression: string): Program {
  return projectionEnvironment().compile(expression);
}

function checkExpression(expression: string, location: SourceLocation): void {
  try {
    compileExpression(expression);
  } catch (error) {
    if (!(error instanceof CelCompileError)) throw error;
    location.error(error.message, { span: error.span, fix: error.fix });
  }
}

/** One projection of an entry's data. Throws an EvaluationError. */
export function project(
  spec: EntrySpec,
  name: string,
  data: Json,
  { now, random }: Pick<Ports, 'now' | 'random'>,
): Json {
  const projection = spec.projections?.find((each) => each.name === name);
  if (!projection) throw new EvaluationError(`projection "${name}" not found`);
  const { expression, jmesPath = '' } = projection;
  if (expression === undefined) return compileJmesPath(jmesPath).run(data, { now, random });
  // The loops of a program are found again in the next slice only if the program is the same.
  const program = part(spec, name, 'a projection', () => compileExpression(expression));
  return toJson(program.evaluate(new Activation({ object: data }, { now, random }, undefined)));
}

export function refreshMilliseconds({ refreshInterval = '10m' }: NonNullable<EntrySpec['apiCall']>): number {
  return Number(parseDuration(refreshInterval) ?? 0n) / 1e6;
}
