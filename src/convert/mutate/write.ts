// The rules of a policy that change the resource under admission. They become one policy, whose mutations run in the
// order of the rules, because nothing orders separate policies.
import { OPERATIONS } from '../../kube/admission.ts';
import type { Resource } from '../../kube/resource.ts';
import type { MatchResources, MutateForeach } from '../../policy/types.ts';
import { deepEqual, type Json, type JsonObject } from '../../values/json.ts';
import { formatPointer } from '../../values/json/pointer.ts';
import { and, conjunctsOf, not, TRUE } from '../cel/logic.ts';
import { type Cel, contains, isSame, literal, named, reads } from '../cel/tree.ts';
import {
  failurePolicyOf,
  kyvernoPolicy,
  NO_AUTOGEN,
  settingsOf,
  splitConditions,
  writeExceptions,
  type WrittenPolicy,
} from '../manifest.ts';
import { translateBlock } from '../match/filter.ts';
import {
  type NamedCondition,
  type MatchedKinds,
  resourceRules,
  translateSelection,
  withoutNamespaceSelector,
} from '../match/selection.ts';
import { writeMutatingAdmissionPolicy } from '../native/write.ts';
import { at, attempt, refuse } from '../refusal.ts';
import { withEntries } from '../rule/entries.ts';
import type { Environment } from '../rule/environment.ts';
import { type Exemption, exemptionsOf, unlessExempt } from '../rule/exceptions.ts';
import { translatePreconditions } from '../rule/preconditions.ts';
import { byTemplate, subjectOf } from '../rule/request.ts';
import { environmentOf, type ConversionSettings, type Unit } from '../rule/unit.ts';
import { controllersOf, forAutogen, podsAlone } from './autogen.ts';
import { asOnePatch, translateMutation } from './mutation.ts';
import { mayRefuseConfiguration, type MutationEntry, mutationFields, mutationOf } from './mutations.ts';
import type { Patch } from './patch.ts';

interface TranslatedRule {
  readonly unit: Unit;
  readonly env: Environment;
  readonly matchedKinds: readonly MatchedKinds[];
  readonly constraints: MatchResources;
  readonly selection: readonly NamedCondition[];
  readonly preconditions: readonly NamedCondition[];
  readonly exemptions: readonly Exemption[];
  readonly patches: readonly Patch[];
}

interface Draft {
  readonly constraints: MatchResources;
  readonly conditions: readonly NamedCondition[];
  readonly mutations: readonly MutationEntry[];
  /** The exceptions that lift every rule. The others are part of the mutations. */
  readonly exemptions: readonly Exemption[];
}

/** Returns one entry for each unit, and all of them hold the same resources. */
export function translateMutations(
  units: readonly Unit[],
  name: string,
  settings: ConversionSettings,
): WrittenPolicy[] {
  const rules = translateRules(units, settings);
  const [first] = rules;
  if (!first) return [];
  const { unit, env } = first;
  const draft = draftOf(rules);
  const fieldsOf = ({ constraints, conditions, mutations }: Draft): JsonObject => ({
    matchConstraints: withoutEphemeral(constraints, units) as JsonObject,
    matchConditions: splitConditions(conditions).matchConditions,
    ...mutationFields(mutations, env),
  });
  let resources: Resource[];
  if (settings.target === 'native') {
    resources = writeMutatingAdmissionPolicy({ ...unit, name }, env, fieldsOf(draft));
  } else {
    const hasInlined = rules.some(({ exemptions }) => exemptions.length > draft.exemptions.length);
    const short = hasInlined ? undefined : forPodsAlone(units, { ...settings, exceptions: [] });
    const spec = fieldsOf(short ?? draft);
    const isAboutPods = (spec['matchConstraints'] as MatchResources).resourceRules?.every(
      ({ resources: names }) => names?.join() === 'pods',
    );
    const policy = kyvernoPolicy('MutatingPolicy', unit.policy, name, env.namespace, {
      failurePolicy: failurePolicyOf(unit.policy),
      ...settingsOf(unit.policy, {}, false),
      autogen: short ? { podControllers: { controllers: controllersOf(unit) } } : isAboutPods ? NO_AUTOGEN : undefined,
      ...spec,
    });
    resources = [policy, ...writeExceptions(draft.exemptions, policy, unit)];
  }
  return rules.map((rule) => ({ env: rule.env, resources }));
}

/**
 * Gives the policy as it is written for Pods, if the autogen of MutatingPolicies can be left to reach the controllers.
 */
function forPodsAlone(units: readonly Unit[], settings: ConversionSettings): Draft | undefined {
  const alone = podsAlone(units, settings);
  const draft = alone && attempt(() => draftOf(translateRules(alone, settings)));
  if (!draft || withoutEphemeral(draft.constraints, units).resourceRules?.[0]?.resources?.length !== 1)
    return undefined;
  const mutations = draft.mutations.flatMap((mutation) => forAutogen(mutation, draft.conditions) ?? []);
  const isSafe = draft.constraints.resourceRules?.length === 1 && mutations.length === draft.mutations.length;
  return isSafe ? { ...draft, mutations } : undefined;
}

function translateRules(units: readonly Unit[], settings: ConversionSettings): TranslatedRule[] {
  const rules: TranslatedRule[] = [];
  for (const unit of units) rules.push(at(unit.path, () => translateRule(unit, rules, settings)));
  return rules;
}

function translateRule(unit: Unit, earlier: readonly TranslatedRule[], settings: ConversionSettings): TranslatedRule {
  const { env: widest, matchedKinds } = environmentOf(unit, ['CREATE', 'UPDATE'], settings);
  const operations = widest.operations.filter((operation) => operation !== 'DELETE');
  if (operations.length === 0) refuse('a mutation that no request can meet', [...unit.path, 'match']);
  const kindsOf = ({ matched }: Environment): string =>
    matched.map(({ kind, subresource }) => kind + subresource).join();
  // Rules about the same kinds record what they read together, so that the self-check makes them meet.
  const { readings } = earlier.find(({ env }) => kindsOf(env) === kindsOf(widest))?.env ?? widest;
  const fromObject = widest.matched.every(({ subresource }) => !subresource);
  const outer = { ...widest, readings, operations, fromObject, isMutation: true };
  const { constraints, conditions: selection } = translateSelection(unit.rule, matchedKinds, unit.path, outer);
  const { env, conditions: preconditions } = translatePreconditions(unit, outer);
  const path = env.autogen
    ? named(
        'podPath',
        byTemplate(env, (steps) => literal(formatPointer(steps))),
      )
    : literal('');
  const root = { value: subjectOf(env), path };
  const patches = translateMutation(unit.rule.mutate ?? {}, root, [...unit.path, 'mutate'], env);
  const exemptions = exemptionsOf(unit, settings.exceptions, env);
  return { unit, env, matchedKinds, constraints, selection, preconditions, exemptions, patches };
}

function draftOf(rules: readonly TranslatedRule[]): Draft {
  const [first] = rules;
  if (!first) return { constraints: {}, conditions: [], mutations: [], exemptions: [] };
  const liftsAll = ({ exception, holds }: Exemption): boolean =>
    rules.every(({ exemptions }) =>
      exemptions.some((other) => deepEqual(other.exception as Json, exception as Json) && isSame(other.holds, holds)),
    );
  const exemptions = first.env.target === 'cel' ? first.exemptions.filter(liftsAll) : [];
  const inlinedExceptions = (rule: TranslatedRule): NamedCondition[] =>
    rule.exemptions.filter((each) => first.env.target !== 'cel' || !liftsAll(each)).map(unlessExempt);

  if (rules.length === 1) {
    // The conditions of a sole patch are those of the policy.
    const [patch, ...others] = first.patches;
    const isSole = patch !== undefined && others.length === 0;
    const own = isSole ? [{ name: 'patch-conditions', holds: patch.when }] : [];
    const conditions = [...first.selection, ...first.preconditions, ...inlinedExceptions(first), ...own];
    const rule = isSole ? { ...first, patches: [{ ...patch, when: TRUE }] } : first;
    const mutations = mutationsOf(rule, splitConditions(conditions).guard);
    return { constraints: first.constraints, conditions, mutations, exemptions };
  }

  const { constraints, selections } = selectAll(rules, first);
  const guards = rules.map((rule, index) =>
    conjunctsOf(
      and(selections[index] ?? TRUE, ...[...rule.preconditions, ...inlinedExceptions(rule)].map(({ holds }) => holds)),
    ),
  );
  // A condition that every rule has is asked once, unless an earlier rule could change its answer.
  const common = (guards[0] ?? []).filter(
    (part) => isSettled(part) && guards.every((parts) => parts.some((other) => isSame(other, part))),
  );
  const mutations = rules.flatMap((rule, index) =>
    mutationsOf(rule, and(...(guards[index] ?? []).filter((part) => !common.some((other) => isSame(other, part))))),
  );
  return { constraints, conditions: [{ name: 'match', holds: and(...common) }], mutations, exemptions };
}

/** Constraints that take in what any of the rules matches, and for each rule the condition that narrows them. */
function selectAll(
  rules: readonly TranslatedRule[],
  first: TranslatedRule,
): { constraints: MatchResources; selections: Cel[] } {
  const matchedKinds = rules.flatMap((rule) => rule.matchedKinds);
  const matched = matchedKinds.flatMap((each) => each.matched);
  const operations = OPERATIONS.filter((each) => rules.some(({ env }) => env.operations.includes(each)));
  const fromObject = rules.every(({ env }) => env.fromObject);
  const { namespaceSelector } = first.constraints;
  const isShared = rules.every((rule) =>
    deepEqual(rule.constraints.namespaceSelector as Json, namespaceSelector as Json),
  );
  const selections = rules.map(({ unit: { rule, path }, env }) =>
    at(path, () => {
      const wide = { ...env, matched, operations, fromObject };
      const match = isShared && namespaceSelector ? withoutNamespaceSelector(rule.match) : rule.match;
      return and(translateBlock(match, wide, true), not(translateBlock(rule.exclude, wide)));
    }),
  );
  const constraints = {
    resourceRules: resourceRules(matchedKinds, { ...first.env, matched, operations }),
    ...(isShared && namespaceSelector && { namespaceSelector }),
  };
  return { constraints, selections };
}

/** Whether the condition can be a match condition, which is evaluated once, before any mutation changes the object. */
function isSettled(condition: Cel): boolean {
  const isMutable = (part: Cel): boolean =>
    part.op === 'variable' || (part.op === 'literal' && ['spec', 'labels', 'annotations'].includes(String(part.value)));
  return !reads(condition, 'namespaceObject') && !contains(condition, isMutable) && !readsBody(condition);
}

/** Whether the condition reads any field of the object other than its kind and metadata. */
function readsBody(condition: Cel): boolean {
  return contains(
    condition,
    (part) =>
      part.op === 'source' ||
      (part.op === 'select' &&
        part.target.op === 'name' &&
        part.target.text === 'object' &&
        !(part.key.op === 'literal' && ['metadata', 'kind'].includes(String(part.key.value)))),
  );
}

function mutationsOf({ unit, env, patches }: TranslatedRule, guard: Cel): MutationEntry[] {
  // The guard and the context entries are about the resource as the rule found it, which only its first mutation sees.
  const readsObject =
    reads(guard, 'object') ||
    (unit.rule.context ?? []).some(({ name }) => {
      const value = attempt(() => withEntries(unit.rule.context, unit.path, env).names.get(name)?.());
      return value !== undefined && [value.present, value.get].some((part) => reads(part, 'object'));
    });
  return (
    readsObject
      ? [asOnePatch(patches)]
      : patches.flatMap((patch) => (mayRefuseConfiguration(env) ? patch : (patch.steps ?? patch)))
  ).flatMap((patch) => mutationOf({ ...patch, when: and(guard, patch.when) }, env));
}

/** The API server keeps only changes to ephemeral containers from a request for that subresource. */
function withoutEphemeral(constraints: MatchResources, units: readonly Unit[]): MatchResources {
  const writesThem = ({ foreach = [], patchStrategicMerge = null, patchesJson6902 }: MutateForeach): boolean =>
    /ephemeralcontainers/i.test(JSON.stringify([patchStrategicMerge, patchesJson6902])) || foreach.some(writesThem);
  const asksForThem = ({ rule }: Unit): boolean => /ephemeralcontainers/i.test(JSON.stringify(rule.match));
  if (units.some((unit) => asksForThem(unit) || writesThem(unit.rule.mutate ?? {}))) return constraints;
  const rules = constraints.resourceRules?.map((rule) => ({
    ...rule,
    resources: rule.resources?.filter((resource) => resource !== 'pods/ephemeralcontainers'),
  }));
  return { ...constraints, resourceRules: rules };
}
