// A mutate rule with targets, which changes stored resources when another one, the trigger, is written.
import { OPERATIONS } from '../../kube/admission.ts';
import { parseKindSelector } from '../../kube/kind-selector.ts';
import type { Mutate, MutateTarget } from '../../policy/types.ts';
import { ONLY_ON_TRIGGER } from '../../rules/cel/mutate/existing.ts';
import { filtersIn } from '../../rules/classic/match.ts';
import { hasVariables } from '../../rules/classic/variables/syntax.ts';
import type { JsonObject } from '../../values/json.ts';
import { hasWildcard } from '../../values/text/wildcard.ts';
import { and, binary, choose, FALSE, isTrue, TRUE } from '../cel/logic.ts';
import { CelPrinter } from '../cel/print.ts';
import { matchesGlob } from '../cel/text.ts';
import { call, type Cel, constantOf, contains, literal, name } from '../cel/tree.ts';
import { kyvernoPolicy, NO_AUTOGEN, settingsOf, type WrittenPolicy } from '../manifest.ts';
import { selects } from '../match/filter.ts';
import { translateSelection } from '../match/selection.ts';
import { spellText } from '../query/template.ts';
import { at, refuse } from '../refusal.ts';
import { translateConditions } from '../rule/conditions.ts';
import { withEntries } from '../rule/entries.ts';
import { type Environment, withName } from '../rule/environment.ts';
import { exemptionsOf, unlessExempt } from '../rule/exceptions.ts';
import { translatePreconditions } from '../rule/preconditions.ts';
import { getResource, listResources, lookedUpKind } from '../rule/lookups.ts';
import { environmentOf, type ConversionSettings, objectName, type Unit } from '../rule/unit.ts';
import { collect, fieldAt, itemsOf, where } from '../value/sequence.ts';
import { orElse, asPresent, type TranslatedValue } from '../value/value.ts';
import { asOnePatch, translateMutation } from './mutation.ts';
import { mutationFields, mutationOf } from './mutations.ts';

/** Writes one policy for each target, since each has a kind, a context and preconditions of its own. */
export function translateExisting(unit: Unit, mutate: Mutate, settings: ConversionSettings): WrittenPolicy[] {
  if (settings.target === 'native') refuse('a mutation of existing resources, which the API server does not carry out');
  // A deletion triggers a classic rule only if its match names that operation.
  const namesDeletion = filtersIn(unit.rule.match).some(({ resources }) => resources?.operations?.includes('DELETE'));
  const operations = OPERATIONS.filter((operation) => operation !== 'DELETE' || namesDeletion);
  const { env: outer, matchedKinds } = environmentOf(unit, operations, settings);
  const { constraints, conditions } = translateSelection(unit.rule, matchedKinds, unit.path, outer);
  const { env, conditions: preconditions } = translatePreconditions(unit, outer);
  // A classic exception is about the trigger and a CEL exception about the target, so it becomes a condition here.
  const exempt = exemptionsOf(unit, settings.exceptions, env).map(unlessExempt);
  const spelt = new CelPrinter(true);
  const matchConditions = [...conditions, ...preconditions, ...exempt]
    .filter(({ holds }) => !isTrue(holds))
    .map((each) => ({ name: each.name, expression: spelt.print(each.holds) }));
  const entered = withEntries(unit.rule.context, [...unit.path, 'context'], { ...outer, inTarget: true });
  const targets = mutate.targets ?? [];
  const { metadata, spec } = unit.policy;
  const onPolicyUpdate = mutate.mutateExistingOnPolicyUpdate ?? spec.mutateExistingOnPolicyUpdate;
  const annotations = { ...metadata?.annotations, ...(!onPolicyUpdate && { [ONLY_ON_TRIGGER]: 'true' }) };
  const evaluation = {
    mutateExisting: { enabled: true },
    ...(unit.rule.skipBackgroundRequests === false && { skipBackgroundRequests: false }),
  };
  return targets.map((target, index) => {
    const path = [...unit.path, 'mutate', 'targets', index];
    const { found, rule, selection } = at(path, () => findTargets(target, env));
    const subject = { ...asPresent(found), get: name('object') };
    const inner = withEntries(
      target.context,
      [...path, 'context'],
      withName(entered, 'target', () => subject),
    );
    const guard = translateConditions(target.preconditions, [...path, 'preconditions'], inner);
    const root = { value: subject, path: literal('') };
    const patch = asOnePatch(translateMutation(mutate, root, [...unit.path, 'mutate'], { ...inner, autogen: false }));
    const own = targets.length > 1 ? objectName(unit.name, String(index + 1)) : unit.name;
    const policy = kyvernoPolicy('MutatingPolicy', { metadata: { ...metadata, annotations } }, own, env.namespace, {
      ...settingsOf(unit.policy, evaluation, false),
      autogen: constraints.resourceRules?.some(({ resources }) => resources?.join() === 'pods')
        ? NO_AUTOGEN
        : undefined,
      matchConstraints: constraints,
      matchConditions,
      targetMatchConstraints: { resourceRules: [rule], expression: spelt.print(selection) },
      ...mutationFields(mutationOf({ ...patch, when: and(guard, patch.when) }, inner), inner),
    });
    return { env, resources: [policy] };
  });
}

function findTargets(
  target: MutateTarget,
  env: Environment,
): { found: TranslatedValue; rule: JsonObject; selection: Cel } {
  const { apiVersion = '', kind = '', namespace = '', name: itsName = '', selector } = target;
  const written = [apiVersion, kind].filter(Boolean).join('/');
  const matched = parseKindSelector(written).subresource ? undefined : lookedUpKind(written, env);
  if (!matched) refuse('a target whose kind is a variable, a subresource or of no known version');
  if (selector && hasVariables(JSON.stringify(selector))) refuse('a variable in the selector of a target');
  const text = (template: string): Cel => spellText(template, env);
  const isExact = (part: string): boolean => part !== '' && !hasWildcard(part.replaceAll(/\{\{.*\}\}/g, ''));
  const isNamespaced = matched.row?.namespaced ?? true;
  const place = isNamespaced && isExact(namespace) ? text(namespace) : literal('');
  const rule = {
    apiGroups: [matched.group],
    apiVersions: [matched.version],
    operations: ['*'],
    resources: [matched.resource],
  };

  const all = itemsOf(listResources(matched.apiVersion, matched.resource, place, env));
  const fits = (key: string, pattern: string): Cel =>
    pattern ? matchesGlob(orElse(fieldAt(all.item, ['metadata', key]), '').get, text(pattern)) : TRUE;
  // Kyverno takes a list of targets only in the form of an API server's reply.
  const listed = (wanted: Cel): Cel => ({ op: 'map', entries: [[literal('items'), collect(where(all, wanted)).get]] });
  if (isExact(itsName) && !selector && (!isNamespaced || isExact(namespace) || env.namespace)) {
    const found = getResource(matched.apiVersion, matched.resource, place, text(itsName), env);
    // A name that turns out empty stands for every resource of the kind.
    const mayBeEmpty = contains(text(itsName), (part) => constantOf(part) === '');
    const isEmpty = mayBeEmpty ? binary(text(itsName), '==', literal('')) : FALSE;
    return { found, rule, selection: choose(isEmpty, call('dyn', listed(TRUE)), found.get) };
  }
  const wanted = and(
    fits('name', itsName),
    isNamespaced && !isExact(namespace) ? fits('namespace', namespace) : TRUE,
    selector ? selects(selector, fieldAt(all.item, ['metadata', 'labels'])) : TRUE,
  );
  return { found: all.item, rule, selection: listed(wanted) };
}
