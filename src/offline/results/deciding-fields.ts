// A pattern knows which field failed, and a CEL expression or a `deny` condition does not. For those, the rule is run
// again on a resource that records what is read from it.
import { evaluate } from '../../engine/evaluate.ts';
import type { Result } from '../../engine/evaluation.ts';
import type { AdmissionRequest } from '../../kube/admission.ts';
import type { Resource } from '../../kube/resource.ts';
import type { Request } from '../../runtime/request.ts';
import type { TraceEvent } from '../../runtime/trace.ts';
import { groupBy } from '../../values/group-by.ts';
import { isObject, valueAt, type Json, type JsonObject, type JsonPath } from '../../values/json.ts';
import type { OfflineContext } from '../judge.ts';

const MAX_TRIED_ITEMS = 50;

/** Whether the step is one that makes its rule fail. A `deny` condition does that by holding. */
export function isAgainst({ step, held, path }: TraceEvent): boolean {
  return step === 'condition' && path.includes('deny') ? held : !held;
}

/** The fields that the deciding conditions of a failed rule read. The set must have been compiled with tracing. */
export async function decidingFields(
  { set, ports }: OfflineContext,
  admission: AdmissionRequest,
  { policy, rule }: Result,
): Promise<JsonPath[]> {
  const judged = admission.object ? 'object' : 'oldObject';
  const resource = admission[judged] as Resource;
  const fails = async (changed: Json, watchSteps?: Request['watchSteps']): Promise<boolean> => {
    const only: Request['only'] = (other, name) => other === policy && name === rule.name;
    const request = { admission: { ...admission, [judged]: changed }, only, watchSteps };
    const { results } = await evaluate(set, { ...request, phases: ['validate'] }, ports);
    return results.some((result) => result.rule === rule && result.outcome.status === 'fail');
  };

  const runs: (readonly TraceEvent[])[] = [];
  const reads: { steps: readonly TraceEvent[] | undefined; step: number | undefined; path: JsonPath }[] = [];
  const recorded = recording(resource, [], (path) =>
    reads.push({ steps: runs.at(-1), step: runs.at(-1)?.length, path }),
  );
  if (!(await fails(recorded, (steps) => runs.push(steps)))) return [];
  const steps = runs.findLast((each) => each.some(({ step }) => step === 'condition')) ?? [];
  const readIn = (wanted: readonly number[]): JsonPath[] =>
    leaves(reads.flatMap((read) => (read.steps === steps && wanted.includes(read.step ?? -1) ? [read.path] : [])));
  const direct = readIn(decidingSteps(steps));
  // A variable is worked out once, so an earlier step may have read the field.
  const fields = direct.length > 0 ? direct : readIn([...steps.keys()].filter((at) => steps[at]?.step === 'variable'));

  // A condition over a list reads the good items too. An item is at fault if the rule fails with that item alone.
  const lists = fields.filter(isInList).map((path) => path.slice(0, path.findIndex(isIndex)));
  const items = groupBy(fields.filter(isInList), (path) =>
    JSON.stringify(path.slice(0, path.findLastIndex(isIndex) + 1)),
  );
  const atFault: JsonPath[] = [];
  for (const [item, own] of [...items].slice(0, MAX_TRIED_ITEMS)) {
    if (await fails(withItemAlone(resource, JSON.parse(item) as JsonPath, lists))) atFault.push(...own);
  }
  const chosen = atFault.length > 0 ? atFault : fields;
  const scalars = chosen.filter((path) => !isObject(valueAt(resource, path)));
  return scalars.length > 0 ? scalars : chosen;
}

/** The conditions that were against the rule in its last round, with the variables that they asked for. */
function decidingSteps(steps: readonly TraceEvent[]): number[] {
  const deciding: number[] = [];
  const seen = new Set<string>();
  let isDeciding = false;
  for (let at = steps.findLastIndex(({ step }) => step === 'condition'); at >= 0; at--) {
    const event = steps[at] as TraceEvent;
    if (event.step !== 'variable') {
      if (event.step !== 'condition' || seen.has(event.path.join())) break;
      seen.add(event.path.join());
      isDeciding = isAgainst(event);
    }
    if (isDeciding) deciding.push(at);
  }
  return deciding;
}

function recording(value: Json, path: JsonPath, record: (path: JsonPath) => void): Json {
  if (typeof value !== 'object' || value === null) return value;
  const members = new Map<string, Json>();
  const pathOf = (key: string): JsonPath => [...path, Array.isArray(value) ? Number(key) : key];
  const isField = (key: string | symbol): key is string =>
    typeof key === 'string' && !(key in Object.getPrototypeOf(value));
  return new Proxy(value as JsonObject, {
    get(target, key) {
      if (!isField(key)) return Reflect.get(target, key);
      record(pathOf(key));
      if (!members.has(key)) members.set(key, recording(target[key] as Json, pathOf(key), record));
      return members.get(key);
    },
    getOwnPropertyDescriptor(target, key) {
      if (isField(key)) record(pathOf(key));
      return Reflect.getOwnPropertyDescriptor(target, key);
    },
  });
}

/** Leaves out repeats, and the paths that only led to others. */
function leaves(paths: readonly JsonPath[]): JsonPath[] {
  const parents = new Set(paths.flatMap((path) => path.map((_, length) => JSON.stringify(path.slice(0, length)))));
  return [...new Map(paths.map((path) => [JSON.stringify(path), path]))].flatMap(([key, path]) =>
    parents.has(key) ? [] : [path],
  );
}

const isIndex = (step: string | number): boolean => typeof step === 'number';
const isInList = (path: JsonPath): boolean => path.some(isIndex);

/** Cuts each list on the way to `item` down to that item, and empties the other `lists`. */
function withItemAlone(value: Json, item: JsonPath | undefined, lists: readonly JsonPath[]): Json {
  const [step, ...rest] = item ?? [];
  if (Array.isArray(value)) {
    if (typeof step === 'number') return [withItemAlone(value[step] as Json, rest, [])];
    return lists.some((path) => path.length === 0) ? [] : value;
  }
  if (!isObject(value)) return value;
  const members = Object.entries(value).map(([key, member]) => {
    const within = lists.flatMap(([first, ...more]) => (first === key ? [more] : []));
    return [key, withItemAlone(member as Json, key === step ? rest : undefined, within)];
  });
  return Object.fromEntries(members) as JsonObject;
}
