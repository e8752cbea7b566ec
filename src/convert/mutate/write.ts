import type { Mutate } from '../../policy/types.ts';
import { formatPointer } from '../../values/json/pointer.ts';
import { isTrue } from '../cel/logic.ts';
import { literal, named } from '../cel/tree.ts';
import {
  failurePolicyOf,
  kyvernoPolicy,
  NO_AUTOGEN,
  settingsOf,
  splitConditions,
  writeExceptions,
  type Written,
} from '../manifest.ts';
import { select } from '../match/selection.ts';
import { refuse } from '../refusal.ts';
import { exemptionsOf } from '../rule/exceptions.ts';
import { openGate } from '../rule/gate.ts';
import { byTemplate, subjectOf } from '../rule/request.ts';
import { environmentOf, type Job, type Unit } from '../rule/unit.ts';
import { translateExisting } from './existing.ts';
import { mutationFields } from './fields.ts';
import { translateMutation } from './mutation.ts';

export function translateMutate(unit: Unit, mutate: Mutate, job: Job): Written {
  const [target, ...others] = mutate.targets ?? [];
  if (others.length > 0) refuse('several targets in one rule', [...unit.path, 'mutate', 'targets']);
  return target ? translateExisting(unit, mutate, target, job) : ofRequest(unit, mutate, job);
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
    ...mutationFields(unit.rule.context?.length || !isTrue(guard) ? [steps.flat()] : steps, guard),
  });
  return { env, resources: [policy, ...writeExceptions(exemptionsOf(unit, job.exceptions, env), policy, unit)] };
}
