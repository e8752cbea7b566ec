// A mutate rule with a target, which changes a stored resource when another is written.
import { OPERATIONS } from '../../kube/admission.ts';
import { parseKindSelector } from '../../kube/kind-selector.ts';
import type { Mutate, MutateTarget } from '../../policy/types.ts';
import { hasVariables } from '../../rules/classic/variables/syntax.ts';
import type { JsonObject } from '../../values/json.ts';
import { hasWildcard } from '../../values/text/wildcard.ts';
import { and, isTrue, TRUE } from '../cel/logic.ts';
import { Printer } from '../cel/print.ts';
import { matchesGlob } from '../cel/text.ts';
import { type Cel, literal, name } from '../cel/tree.ts';
import { kyvernoPolicy, NO_AUTOGEN, settingsOf, type Written } from '../manifest.ts';
import { selects } from '../match/filter.ts';
import { select } from '../match/selection.ts';
import { spellText } from '../query/template.ts';
import { at, refuse } from '../refusal.ts';
import { translateConditions } from '../rule/conditions.ts';
import { withEntries } from '../rule/entries.ts';
import { type Environment, withName } from '../rule/environment.ts';
import { exemptionsOf } from '../rule/exceptions.ts';
import { openGate } from '../rule/gate.ts';
import { getResource, listResources, lookedUpKind } from '../rule/lookups.ts';
import { environmentOf, type Job, objectName, type Unit } from '../rule/unit.ts';
import { collect, fieldAt, itemsOf, where } from '../value/sequence.ts';
import { orElse, sure, type Value } from '../value/value.ts';
import { mutationFields } from './fields.ts';
import { translateMutation } from './mutation.ts';

export function translateExisting(unit: Unit, mutate: Mutate, target: MutateTarget, job: Job): Written {
  const path = [...unit.path, 'mutate', 'targets', 0];
  const { env: outer, reaches } = environmentOf(unit, OPERATIONS, job);
  const { constraints, conditions } = select(unit.rule, reaches, unit.path, outer);
  const { env, conditions: gate } = openGate(unit, outer);
  if (exemptionsOf(unit, job.exceptions, env).length > 0)
    refuse('an exception to a rule with targets, since a CEL exception is about the target and not the trigger');
  const { found, rule, selection } = at(path, () => findTargets(target, env));
  const subject = { ...sure(found), get: name('object') };
  const entered = withEntries(unit.rule.context, [...unit.path, 'context'], { ...outer, inTarget: true });
  const inner = withEntries(
    target.context,
    [...path, 'context'],
    withName(entered, 'target', () => subject),
  );
  const guard = translateConditions(target.preconditions, [...path, 'preconditions'], inner);
  const steps = translateMutation(mutate, { value: subject, path: literal('') }, [...unit.path, 'mutate'], inner);
  const spelt = new Printer(true);
  const asked = [...conditions, ...gate].filter(({ holds }) => !isTrue(holds));
  env.note('targets are found by an expression, which needs Thyra or a Kyverno later than 1.17');
  if (mutate.mutateExistingOnPolicyUpdate ?? unit.policy.spec.mutateExistingOnPolicyUpdate)
    env.note(
      'check that existing triggers are replayed when the policy changes: mutateExistingOnPolicyUpdate has no field of its own',
    );
  const policy = kyvernoPolicy('MutatingPolicy', unit.policy, objectName(unit.name), env.namespace, {
    ...settingsOf(unit.policy, { mutateExisting: { enabled: true } }, false),
    autogen: NO_AUTOGEN,
    matchConstraints: constraints,
    matchConditions: asked.map((each) => ({ name: each.name, expression: spelt.print(each.holds) })),
    targetMatchConstraints: { resourceRules: [rule], expression: spelt.print(selection) },
    ...mutationFields([steps.flat()], guard),
  });
  return { env, resources: [policy] };
}

function findTargets(target: MutateTarget, env: Environment): { found: Value; rule: JsonObject; selection: Cel } {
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

  if (isExact(itsName) && !selector && (!isNamespaced || isExact(namespace) || env.namespace)) {
    const found = getResource(matched.apiVersion, matched.resource, place, text(itsName), env);
    return { found, rule, selection: found.get };
  }
  const all = itemsOf(listResources(matched.apiVersion, matched.resource, place, env));
  const fits = (key: string, pattern: string): Cel =>
    pattern ? matchesGlob(orElse(fieldAt(all.item, ['metadata', key]), '').get, text(pattern)) : TRUE;
  const wanted = and(
    fits('name', itsName),
    isNamespaced && !isExact(namespace) ? fits('namespace', namespace) : TRUE,
    selector ? selects(selector, fieldAt(all.item, ['metadata', 'labels'])) : TRUE,
  );
  return { found: all.item, rule, selection: collect(where(all, wanted)).get };
}
