import type { Rule } from '../../runtime/rule.ts';
import { formatJson } from '../../values/json/text.ts';
import { type JsonObject, valueAt } from '../../values/json.ts';
import { digest } from '../framework/digest.ts';
import { objectAt, specOf, textOf } from '../framework/policy-text.ts';
import type { PolicyRule } from '../framework/rules.ts';

/** What a generate rule asks of the controller, in either language. */
export interface Behavior {
  readonly synchronize: boolean;
  readonly generateExisting: boolean;
  readonly orphan: boolean;
  readonly serverSideApply: boolean;
  /** Whether each trigger applies the resource again, even without `synchronize`. */
  readonly reapplies: boolean;
  /** Whether it clones whatever a list gives, so that a new source concerns it too. */
  readonly listsSources: boolean;
  /** Whether it may depend on who made the request, or on their roles. */
  readonly usesRequester: boolean;
  /** Changes when a classic rule is pointed at other targets or sources. */
  readonly targetHash: string;
}

const REQUESTER_VARIABLE = /userInfo|(?<![.\w"])serviceAccountName|request\.(?:clusterR|r)oles|authorizer/;
const REQUESTER_MATCH = /"(?:subjects|roles|clusterRoles)":\[[{"]/;
const behaviors = new WeakMap<Rule, Behavior>();

export function behaviorOf(owner: PolicyRule): Behavior {
  let behavior = behaviors.get(owner.rule);
  if (!behavior) {
    behavior = owner.policy.language === 'classic' ? classic(owner) : cel(owner);
    behaviors.set(owner.rule, behavior);
  }
  return behavior;
}

function classic(owner: PolicyRule): Behavior {
  const spec = specOf(owner.policy);
  const rule = textOf(owner);
  const generate = objectAt(rule, 'generate');
  return {
    synchronize: generate.synchronize === true,
    generateExisting: (generate.generateExisting ?? spec.generateExisting) === true,
    orphan: generate.orphanDownstreamOnPolicyDelete === true,
    serverSideApply: spec.useServerSideApply === true,
    reapplies: false,
    listsSources: formatJson(generate).includes('"cloneList":{"'),
    usesRequester:
      REQUESTER_VARIABLE.test(formatJson(rule)) || REQUESTER_MATCH.test(formatJson([rule.match, rule.exclude])),
    targetHash: targetHashOf(generate),
  };
}

export function targetHashOf({ apiVersion, kind, namespace, name, clone, cloneList }: JsonObject): string {
  const given = (part: unknown): unknown => (part && formatJson(part) !== '{}' ? part : null);
  return digest([apiVersion, kind, namespace, name, clone, cloneList].map(given)).slice(0, 8);
}

function cel({ policy }: PolicyRule): Behavior {
  const spec = specOf(policy);
  const isOn = (name: string): boolean => valueAt(spec, ['evaluation', name, 'enabled']) === true;
  const text = formatJson(spec);
  return {
    synchronize: isOn('synchronize'),
    generateExisting: isOn('generateExisting'),
    orphan: isOn('orphanDownstreamOnPolicyDelete'),
    serverSideApply: spec.useServerSideApply === true,
    reapplies: spec.useServerSideApply === true,
    listsSources: /resource\.list\(/i.test(text),
    usesRequester: REQUESTER_VARIABLE.test(text),
    targetHash: '',
  };
}
