// A MutatingPolicy about Pods reaches their controllers by itself, which makes it much shorter than one that tells the
// kinds apart. Kyverno does that by rewriting the text of an expression, so only plain expressions may rely on it.
import { guessPlural } from '../../kube/plural.ts';
import { parseKindSelector } from '../../kube/kind-selector.ts';
import { POD_CONTROLLERS } from '../../kube/pod-controllers.ts';
import { type Cel, childrenOf, constantOf, contains, literal } from '../cel/tree.ts';
import type { NamedCondition } from '../match/selection.ts';
import type { Job, Unit } from '../rule/unit.ts';
import type { Mutation } from './mutations.ts';

function controllerKinds({ sources }: Unit): string[] {
  return sources.slice(1).flatMap(({ kinds = [] }) => kinds.map((text) => parseKindSelector(text).kind));
}

/** The value of `autogen.podControllers.controllers` that stands for the same controllers as the classic rule. */
export function controllersOf(unit: Unit): string[] {
  return controllerKinds(unit).map(guessPlural);
}

/** The rules as they were written for Pods. Undefined unless autogen can reach every controller that they reached. */
export function podsAlone(units: readonly Unit[], { kyvernoVersion }: Job): Unit[] | undefined {
  // Kyverno's autogen for the CEL kinds passes over ReplicationControllers without a word.
  const isReached = (kind: string): boolean =>
    POD_CONTROLLERS.has(kind) && (!kyvernoVersion || kind !== 'ReplicationController');
  if (!units.every((unit) => unit.sources.length > 1 && controllerKinds(unit).every(isReached))) return undefined;
  return units.map((unit) => ({
    ...unit,
    rule: unit.policy.spec.rules?.[Number(unit.path.at(-1))] ?? unit.rule,
    sources: unit.sources.slice(0, 1),
  }));
}

/** The mutation in a form that every Kyverno moves to a Pod template correctly. Undefined if there is none. */
export function forAutogen(mutation: Mutation, conditions: readonly NamedCondition[]): Mutation | undefined {
  const { expression } = mutation;
  const all = [expression, ...conditions.map(({ holds }) => holds)];
  if (expression.op !== 'map' || expression.type !== 'Object' || !all.every(isMovable)) return undefined;
  // Kyverno 1.17 does not rename the type `Object.metadata`, and a map needs no name.
  const entries = expression.entries.map(
    ([key, value]) => [key, key.op === 'name' && key.text === 'metadata' ? asMap(value) : value] as const,
  );
  const isTyped = (part: Cel): boolean => part.op === 'map' && Boolean(part.type?.startsWith('Object.metadata'));
  if (entries.some(([, value]) => contains(value, isTyped))) return undefined;
  return { ...mutation, expression: { ...expression, entries } };
}

function asMap(struct: Cel): Cel {
  if (struct.op !== 'map') return struct;
  const entries = struct.entries.map(([key, value]) => [key.op === 'name' ? literal(key.text) : key, value] as const);
  return { op: 'map', entries };
}

function isMovable(cel: Cel): boolean {
  const path = pathOf(cel);
  if (path === 'object.spec' || path === 'object.metadata.namespace' || path === 'request.operation') return true;
  if (cel.op === 'variable' || cel.op === 'source') return false;
  if (cel.op === 'name') return !['object', 'oldObject', 'request', 'namespaceObject'].includes(cel.text);
  // The rewriting does not know a text from code.
  if (cel.op === 'literal') return typeof cel.value !== 'string' || !/bject\.|[{}]/.test(cel.value);
  return childrenOf(cel).every(isMovable);
}

function pathOf(cel: Cel): string | undefined {
  if (cel.op === 'name') return cel.text;
  return cel.op === 'select' && !cel.optional ? `${pathOf(cel.target)}.${String(constantOf(cel.key))}` : undefined;
}
