import { OPERATIONS } from '../../kube/admission.ts';
import { parseKindSelector } from '../../kube/kind-selector.ts';
import { formatApiVersion } from '../../kube/resource.ts';
import type { Mutate, MutateTarget } from '../../policy/types.ts';
import { hasVariables } from '../../runtime/variables/syntax.ts';
import type { JsonObject, JsonPath } from '../../values/json.ts';
import { formatPointer } from '../../values/pointer.ts';
import { hasWildcard } from '../../values/wildcard.ts';
import { and, choose, isTrue, not, TRUE } from '../cel/logic.ts';
import { Printer } from '../cel/print.ts';
import { matchesGlob } from '../cel/text.ts';
import { type Cel, childrenOf, literal, name, named, reads } from '../cel/tree.ts';
import {
  failurePolicyOf,
  kyvernoPolicy,
  NO_AUTOGEN,
  present,
  settingsOf,
  splitConditions,
  writeExceptions,
} from '../manifest.ts';
import { selects } from '../match/filter.ts';
import { resolveKind } from '../match/kinds.ts';
import { select } from '../match/selection.ts';
import { spellValue, translateText } from '../query/template.ts';
import { at, refuse } from '../refusal.ts';
import { translateConditions } from '../rule/conditions.ts';
import { withEntries } from '../rule/entries.ts';
import { type Environment, withName } from '../rule/environment.ts';
import { exemptionsOf } from '../rule/exceptions.ts';
import { openGate } from '../rule/gate.ts';
import { getResource, listResources } from '../rule/lookups.ts';
import { byTemplate, subjectOf } from '../rule/request.ts';
import { environmentOf, type Job, objectName, type Unit } from '../rule/unit.ts';
import type { Translation } from '../translate.ts';
import { collect, fieldAt, itemsOf, where } from '../value/sequence.ts';
import { orElse, sure, type Value } from '../value/value.ts';
import { type Edit, joinEdits } from './edits.ts';
import { translateMutation } from './mutation.ts';

type Written = Omit<Translation, 'rules'>;

export function translateMutate(unit: Unit, mutate: Mutate, job: Job): Written[] {
  const { targets = [] } = mutate;
  if (targets.length === 0) return [ofRequest(unit, mutate, job)];
  if (targets.length > 1) refuse('several targets in one rule', [...unit.path, 'mutate', 'targets']);
  return targets.map((target, index) =>
    ofExisting(unit, mutate, target, [...unit.path, 'mutate', 'targets', index], job),
  );
}

function ofRequest(unit: Unit, mutate: Mutate, job: Job): Written {
  const { env: widest, reaches } = environmentOf(unit, ['CREATE', 'UPDATE'], job);
  const operations = widest.operations.filter((operation) => operation !== 'DELETE');
  if (operations.length === 0) refuse('a mutation that no request can meet', [...unit.path, 'match']);
  const outer = { ...widest, operations, fromObject: widest.matched.every(({ subresource }) => !subresource) };
  const { constraints, conditions } = select(unit.rule, reaches, unit.path, outer);
  const { env, conditions: gate } = openGate(unit, outer);
  const path = env.autogen
    ? named(
        'podPath',
        byTemplate(env, (steps) => literal(formatPointer(steps))),
      )
    : literal('');
  const steps = translateMutation(mutate, { value: subjectOf(env), path }, [...unit.path, 'mutate'], env);
  const { matchConditions, guard } = splitConditions([...conditions, ...gate]);
  const policy = kyvernoPolicy('MutatingPolicy', unit.policy, unit.name, env.namespace, {
    failurePolicy: failurePolicyOf(unit.policy),
    ...settingsOf(unit.policy, {}, false),
    autogen: constraints.resourceRules?.some(({ resources }) => resources?.join() === 'pods') ? NO_AUTOGEN : undefined,
    matchConstraints: constraints,
    matchConditions,
    // Kyverno works variables out again for each mutation, so those that must see the original allow only one.
    ...mutationFields(unit.rule.context?.length || !isTrue(guard) ? [steps.flat()] : steps, guard, env),
  });
  return { env, resources: [policy, ...writeExceptions(exemptionsOf(unit, job.exceptions, env), policy, unit)] };
}

function mutationFields(steps: readonly Edit[][], guard: Cel, env: Environment): JsonObject {
  // Kyverno 1.17 gives the variables of a mutation no request, and Thyra works each out only once.
  const printer = new Printer(
    (variable) => steps.length > 1 || reads(variable, 'request') || reads(variable, 'namespaceObject'),
  );
  const looksUp = (cel: Cel): boolean =>
    cel.op === 'name'
      ? ['resource', 'image', 'http', 'globalContext'].includes(cel.text)
      : (cel.op !== 'variable' || reads(cel, 'request')) && childrenOf(cel).some(looksUp);
  const mutations = steps.map((edits) => {
    const patches = choose(guard, joinEdits(edits), literal([]));
    if (patches.op === 'literal') refuse('a mutation that never changes anything');
    if (looksUp(patches)) env.note('a mutation makes a lookup outside its variables, which Kyverno 1.17 cannot run');
    return { patchType: 'JSONPatch', jsonPatch: { expression: printer.print(patches) } };
  });
  return present({ variables: printer.variables, mutations });
}

function ofExisting(unit: Unit, mutate: Mutate, target: MutateTarget, path: JsonPath, job: Job): Written {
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
    ...mutationFields([steps.flat()], guard, inner),
  });
  return { env, resources: [policy] };
}

function findTargets(target: MutateTarget, env: Environment): { found: Value; rule: JsonObject; selection: Cel } {
  const { apiVersion = '', kind = '', namespace = '', name: itsName = '', selector } = target;
  const written = [apiVersion, kind].filter(Boolean).join('/');
  const [matched] = resolveKind(written, env.catalog);
  if (!matched || hasVariables(written) || matched.version === '*' || parseKindSelector(written).subresource)
    refuse('a target whose kind is a variable, a subresource or of no known version');
  if (selector && hasVariables(JSON.stringify(selector))) refuse('a variable in the selector of a target');
  const version = formatApiVersion({ ...matched, group: matched.group === '*' ? '' : matched.group });
  env.readings.kinds.set(`${version} ${matched.resource}`, matched.kind);
  const text = (template: string): Cel => spellValue(translateText(template, env), env);
  const isExact = (part: string): boolean => part !== '' && !hasWildcard(part.replaceAll(/\{\{.*\}\}/g, ''));
  const isNamespaced = matched.row?.namespaced ?? true;
  const place = isNamespaced && isExact(namespace) ? text(namespace) : literal('');
  const rule = {
    apiGroups: [matched.group === '*' ? '' : matched.group],
    apiVersions: [matched.version],
    operations: ['*'],
    resources: [matched.resource],
  };

  if (isExact(itsName) && !selector && (!isNamespaced || isExact(namespace) || env.namespace)) {
    const found = getResource(version, matched.resource, place, text(itsName), env);
    return { found, rule, selection: found.get };
  }
  const all = itemsOf(listResources(version, matched.resource, place, env));
  const fits = (key: string, pattern: string): Cel =>
    pattern ? matchesGlob(orElse(fieldAt(all.item, ['metadata', key]), '').get, text(pattern)) : TRUE;
  const wanted = and(
    fits('name', itsName),
    choose(not(literal(isNamespaced && !isExact(namespace))), TRUE, fits('namespace', namespace)),
    selector ? selects(selector, fieldAt(all.item, ['metadata', 'labels'])) : TRUE,
  );
  return { found: all.item, rule, selection: collect(where(all, wanted)).get };
}
