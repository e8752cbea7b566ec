// `patchesJson6902`. Unlike the JSON Patch of CEL, it creates missing parents and tolerates removing what is absent.
import { isBare } from '../../rules/classic/mutate/json-patch.ts';
import { parseTemplate } from '../../rules/classic/variables/syntax.ts';
import { isObject, type Json } from '../../values/json.ts';
import { parsePointer } from '../../values/json/pointer.ts';
import { parseYaml } from '../../values/yaml.ts';
import { binary, choose, isTrue, TRUE } from '../cel/logic.ts';
import { call, type Cel, isSame, literal, type Local, method, named, select } from '../cel/tree.ts';
import { joinTexts, listOf, mapOf, orNull } from '../query/compose.ts';
import { translateText } from '../query/template.ts';
import { refuse } from '../refusal.ts';
import type { Environment } from '../rule/environment.ts';
import { itemAt, itemsOf } from '../value/sequence.ts';
import {
  computed,
  constant,
  entry,
  INTEGER,
  knownValue,
  orElse,
  asPresent,
  typeOf,
  type TranslatedValue,
} from '../value/value.ts';
import { fieldsOf, type Included, isScalar, isStruct, type Member, plainValue } from './configuration.ts';
import { below, type Edit, makeIfAbsent, operation, remove, type ResourcePart } from './edits.ts';
import type { Patch } from './patch.ts';

const SLOT = /__slot(\d+)__/;

interface Slot {
  readonly value: TranslatedValue;
  /** Whether the variable stands alone with no quotes, so that YAML gives its text a type. */
  readonly isBare: boolean;
}

/** A part of the resource on the path of an operation. `index` is set where it is the item that a loop is visiting. */
interface Step extends ResourcePart {
  readonly index?: Local;
}

/** An `add` that sets one scalar below maps. */
interface Assignment {
  readonly keys: readonly string[];
  readonly value: Cel;
}

export function translateJsonPatch(given: ResourcePart, written: string, env: Environment): Patch {
  const root = { ...given, value: asPresent(given.value) };
  const text = written.replaceAll('\\$(', '$(');
  const slots: Slot[] = [];
  const marked = parseTemplate(text).map((piece) => {
    if (typeof piece === 'string') return piece;
    slots.push({ value: translateText(text.slice(piece.start, piece.end), env), isBare: isBare(text, piece) });
    return `__slot${slots.length - 1}__`;
  });
  const operations = operationsIn(marked.join(''));
  const changed: Cel[] = [];
  const assignments: Assignment[] = [];
  const edits = operations.flatMap(({ op, path, from, value = null }): Edit[] => {
    if (typeof op !== 'string' || typeof path !== 'string' || !path.startsWith('/'))
      refuse('a patch whose operation or path is a variable');
    if (op === 'test' || SLOT.test(op)) refuse(`the operation ${op} in a JSON Patch`);
    const steps = parsePointer(path).map((step) => fillStep(step, slots, env));
    const places: Step[] = [root];
    for (const [at, step] of steps.entries()) places.push(descend(places[at] ?? root, step, at === steps.length - 1));
    const [parent = root, end = root]: Step[] = places.slice(-2);
    // Below what an earlier operation wrote, the original no longer says what is there.
    const rewritten = places.findIndex((target) => changed.some((each) => isSame(each, target.path)));
    changed.push(end.path);
    const { index } = end as Step;
    const shifts = index && op !== 'replace' ? { list: parent, index, isRemoval: op === 'remove' } : undefined;
    if (op === 'remove') return [{ ...(rewritten < 0 ? remove(end) : operation(op, end.path)), shifts }];
    if (op === 'copy' || op === 'move')
      return [{ ...operation(op, end.path, { from: fill(from ?? '', end.value, slots, env).get }), shifts }];
    const filled = fill(value, end.value, slots, env);
    const keys = steps.filter((step) => !isIndex(step)).flatMap((step) => knownValue(step) ?? []);
    if (op === 'add' && keys.length === steps.length && isScalar(filled) && isTrue(filled.present) && rewritten < 0)
      assignments.push({ keys: keys.map(String), value: filled.get });
    // The item that a loop is visiting exists, and so does everything above it.
    const existing = places.findLastIndex((target) => target.index);
    const parents = (op === 'add' ? places.slice(0, rewritten < 0 ? -1 : rewritten) : []).flatMap((target, at) =>
      at > existing ? makeIfAbsent(target, isIndex(steps[at]) ? [] : {}) : [],
    );
    return [...parents, { ...operation(op, end.path, { value: orNull(filled) }), shifts }];
  });
  const part = assignments.length === operations.length ? assign(root.value, assignments)?.part : undefined;
  return { when: TRUE, edits, configuration: isStruct(part) ? part : undefined };
}

function operationsIn(text: string): Record<string, Json | undefined>[] {
  try {
    const tree = parseYaml(text);
    if (Array.isArray(tree) && tree.every(isObject)) return tree;
  } catch {
    // Text that is YAML only once its variables are filled in is refused below.
  }
  return refuse('a patch whose operations come from a variable');
}

function slotsIn(text: string, slots: readonly Slot[]): Slot[] {
  return text
    .split(SLOT)
    .flatMap((part, at) =>
      at % 2 ? (slots[Number(part)] ?? []) : part ? { value: constant(part), isBare: false } : [],
    );
}

function fillStep(text: string, slots: readonly Slot[], env: Environment): TranslatedValue {
  const values = slotsIn(text, slots).map(({ value }) => value);
  return values.length === 1 && values[0] ? values[0] : joinTexts(values, env);
}

/** Puts the variables into a value of the patch. `current` is the part of the resource that the value is for. */
function fill(value: Json, current: TranslatedValue, slots: readonly Slot[], env: Environment): TranslatedValue {
  const unshaped = { ...asPresent(current), shapes: undefined };
  if (Array.isArray(value)) return listOf(value.map((item) => fill(item, itemsOf(unshaped).item, slots, env)));
  if (isObject(value)) {
    return mapOf(
      Object.entries(value).map(([text, item]) => {
        const key = joinTexts([fillStep(text, slots, env)], env);
        return [key, fill(item, entry(unshaped, key), slots, env)];
      }),
    );
  }
  if (typeof value !== 'string' || !SLOT.test(value)) return constant(value);
  const parts = slotsIn(value, slots);
  const [only] = parts;
  if (!only?.isBare || parts.length > 1)
    return joinTexts(
      parts.map((part) => part.value),
      env,
    );
  if (typeOf(only.value) !== 'string' || ['string', 'quantity'].includes(typeOf(current))) return only.value;
  // The classic engine reads such a text as YAML, which is how a policy gives a number or a whole object.
  if (env.target === 'native') refuse('a text without quotes in a JSON Patch, since the API server cannot read YAML');
  return { ...only.value, get: call('yaml.parse', only.value.get), optional: undefined, schema: current.schema };
}

function isIndex(step: TranslatedValue | undefined): boolean {
  return step !== undefined && (typeOf(step) === 'number' || /^(?:-|-?\d+)$/.test(String(knownValue(step))));
}

function descend({ value, path }: ResourcePart, step: TranslatedValue, isLast: boolean): Step {
  if (!isIndex(step) || typeOf(value) === 'object') return { value: entry(value, step), path: below(path, step) };
  const list = orElse(value, []).get;
  const at = (index: Cel): Cel => below(path, computed(index, INTEGER));
  const known = knownValue(step);
  if (known === undefined) {
    const { visited } = step;
    if (visited && isSame(visited.list, list))
      return { value: visited.element, path: at(visited.index), index: visited.index };
    // `elementIndex` names the element itself wherever the list holds it.
    const found = visited && typeOf(visited.element) === 'object' && method(list, 'indexOf', visited.element.get);
    const index = found ? choose(binary(found, '>=', literal(0)), found, step.get) : step.get;
    return { value: { ...itemsOf(value).item, get: select(value.get, index), present: TRUE }, path: at(index) };
  }
  if (isLast || Number(known) >= 0) return { value: itemAt(value, Number(known) || 0), path: below(path, step) };
  if (Number(known) !== -1) refuse(`the index ${String(known)} within the path of a JSON Patch`);
  // Within a path, -1 is the last item, and an empty list is given a first one.
  const items = named(value.hint ?? 'items', list);
  const last = itemAt({ ...asPresent(value), get: items }, -1);
  const index = choose(last.present, binary(call('size', items), '-', literal(1)), literal(0));
  return { value: last, path: at(named('last', index)) };
}

/** Gives the assignments as an apply configuration for `holder`, unless one of them writes into an atomic map. */
function assign(holder: TranslatedValue, assignments: readonly Assignment[]): Included | undefined {
  const members: Member[] = [];
  for (const key of new Set(assignments.map(({ keys }) => keys[0] ?? ''))) {
    const inner = assignments.flatMap(({ keys: [first, ...keys], value }) => (first === key ? { keys, value } : []));
    const [current, leaf] = [entry(holder, constant(key)), inner.find(({ keys }) => keys.length === 0)];
    const included = leaf ? isScalar(current) && plainValue(leaf.value) : assign(current, inner);
    if (!included) return undefined;
    members.push({ ...included, key: literal(key) });
  }
  return fieldsOf(holder, members);
}
