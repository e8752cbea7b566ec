// A MutatingPolicy about Pods reaches their controllers by itself, which makes it much shorter than one that tells the
// kinds apart. Kyverno does that by rewriting the text of an expression, so only plain expressions may rely on it.
import { guessPlural } from '../../kube/plural.ts';
import { parseKindSelector } from '../../kube/kind-selector.ts';
import { POD_CONTROLLERS } from '../../kube/pod-controllers.ts';
import { and, not } from '../cel/logic.ts';
import { type Cel, childrenOf, constantOf } from '../cel/tree.ts';
import type { NamedCondition } from '../match/selection.ts';
import type { ConversionSettings, Unit } from '../rule/unit.ts';
import type { MutationEntry } from './mutations.ts';

function controllerKinds({ sources }: Unit): string[] {
  return sources.slice(1).flatMap(({ kinds = [] }) => kinds.map((text) => parseKindSelector(text).kind));
}

/** Gives the value of `autogen.podControllers.controllers` that stands for the same controllers as the classic rule. */
export function controllersOf(unit: Unit): string[] {
  return controllerKinds(unit).map(guessPlural);
}

/**
 * Gives the rules as they were written for Pods. It gives undefined unless autogen can reach every controller that they
 * reached.
 */
export function podsAlone(units: readonly Unit[], { kyvernoVersion }: ConversionSettings): Unit[] | undefined {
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

/**
 * Gives the mutation in a form that every Kyverno moves to a Pod template correctly. It gives undefined if there is
 * none.
 */
export function forAutogen(mutation: MutationEntry, conditions: readonly NamedCondition[]): MutationEntry | undefined {
  const expression = asOneObject(mutation.expression);
  // Kyverno 1.17 does not rename the type `Object.metadata`, so only a change to the spec can be moved.
  const changesSpec =
    expression.op === 'map' &&
    expression.type === 'Object' &&
    expression.entries.every(([key]) => key.op === 'name' && key.text === 'spec');
  const isSafe = changesSpec && [expression, ...conditions.map(({ holds }) => holds)].every(isMovable);
  return isSafe ? { ...mutation, expression } : undefined;
}

/** Kyverno moves only an `Object{...}` that is the whole expression, so a condition around one goes into its fields. */
function asOneObject(cel: Cel): Cel {
  if (cel.op !== '?:') return cel;
  const isEmpty = cel.yes.op === 'map' && cel.yes.entries.length === 0;
  const [test, object] = isEmpty ? [not(cel.test), cel.no] : [cel.test, cel.yes];
  if (object.op !== 'map') return cel;
  const entries = object.entries.map(([key, value]): [Cel, Cel] => [
    key,
    value.op === 'when' ? { ...value, test: and(test, value.test) } : { op: 'when', test, operand: value },
  ]);
  return { ...object, entries };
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
