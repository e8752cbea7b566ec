// `patchesJson6902`, which unlike the JSON Patch of CEL makes missing parents and tolerates removing what is absent.
import { isBare } from '../../rules/classic/mutate/json-patch.ts';
import { parseTemplate } from '../../rules/classic/variables/syntax.ts';
import { isObject, type Json } from '../../values/json.ts';
import { parsePointer } from '../../values/json/pointer.ts';
import { parseYaml } from '../../values/yaml.ts';
import { isFalse, TRUE } from '../cel/logic.ts';
import { type Cel, isSame, select } from '../cel/tree.ts';
import { joinTexts, listOf, mapOf, orNull, translateText } from '../query/template.ts';
import { refuse } from '../refusal.ts';
import type { Environment } from '../rule/environment.ts';
import { itemAt, itemsOf } from '../value/sequence.ts';
import { constant, entry, knownValue, typeOf, type Value } from '../value/value.ts';
import { below, type Edit, makeIfAbsent, operation, remove, type Spot } from './edits.ts';

const SLOT = /__slot(\d+)__/;

export function translateJsonPatch(root: Spot, written: string, env: Environment): Edit[] {
  const text = written.replaceAll('\\$(', '$(');
  const slots: { value: Value; isBare: boolean }[] = [];
  const marked = parseTemplate(text).map((piece) => {
    if (typeof piece === 'string') return piece;
    return `__slot${slots.push({ value: translateText(text.slice(piece.start, piece.end), env), isBare: isBare(text, piece) }) - 1}__`;
  });
  const fill = (value: Json, isStep = false): Value => {
    if (Array.isArray(value)) return listOf(value.map((item) => fill(item)));
    if (isObject(value)) return mapOf(Object.entries(value).map(([key, item]) => [fill(key), fill(item)]));
    if (typeof value !== 'string' || !SLOT.test(value)) return constant(value);
    const parts = value
      .split(SLOT)
      .flatMap((part, at) =>
        at % 2 ? (slots[Number(part)] ?? []) : part ? { value: constant(part), isBare: false } : [],
      );
    const [only] = parts;
    if (!only || parts.length > 1 || !(only.isBare || isStep))
      return joinTexts(
        parts.map((part) => part.value),
        env,
      );
    if (!isStep && typeOf(only.value) === 'string')
      env.note('a variable without quotes in a JSON Patch now stays text, even where it spells a number or JSON');
    return only.value;
  };
  const changed: Cel[] = [];
  return operationsIn(marked.join('')).flatMap(({ op, path, from, value = null }) => {
    if (typeof op !== 'string' || typeof path !== 'string' || !path.startsWith('/'))
      refuse('a patch whose operation or path is a variable');
    if (op === 'test' || SLOT.test(op)) refuse(`the operation ${op} in a JSON Patch`);
    const steps = parsePointer(path).map((step) => fill(step, true));
    const spots = steps.reduce(
      (found, step, at) => [...found, descend(found[at] ?? root, step, at === steps.length - 1)],
      [root],
    );
    const end = spots.at(-1) ?? root;
    // Below what an earlier operation wrote, the original no longer says what is there.
    const written = spots.findIndex((spot) => changed.some((each) => isSame(each, spot.path)));
    changed.push(end.path);
    if (op === 'remove') return [written < 0 ? remove(end) : operation(op, end.path)];
    if (op === 'copy' || op === 'move') return [operation(op, end.path, { from: fill(from ?? '').get })];
    const parents =
      op === 'add'
        ? spots
            .slice(1, written < 0 ? -1 : written)
            .map((spot, at) => makeIfAbsent(spot, isIndex(steps[at + 1]) ? [] : {}))
        : [];
    return [...parents, operation(op, end.path, { value: orNull(fill(value)) })];
  });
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

function isIndex(step: Value | undefined): boolean {
  return step !== undefined && (typeOf(step) === 'number' || /^(?:-|-?\d+)$/.test(String(knownValue(step))));
}

function descend({ value, path }: Spot, step: Value, isLast: boolean): Spot {
  const inner = below(path, step);
  if (!isIndex(step) || typeOf(value) === 'object') return { value: entry(value, step), path: inner };
  const known = knownValue(step);
  if (known === undefined)
    return { value: { ...itemsOf(value).item, get: select(value.get, step.get), present: TRUE }, path: inner };
  if (Number(known) < 0 && !isLast && !isFalse(value.present))
    refuse('a negative index within the path of a JSON Patch');
  return { value: itemAt(value, Number(known) || 0), path: inner };
}
