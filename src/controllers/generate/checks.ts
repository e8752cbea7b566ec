import type { Resource } from '../../kube/resource.ts';
import type { Policy } from '../../runtime/rule.ts';
import type { JsonObject } from '../../values/json.ts';
import type { Candidate, Host, Objections } from '../framework/host.ts';
import { literal, missingRights, namedType, type Need } from '../framework/access.ts';
import { digest } from '../framework/digest.ts';
import { objectAt, objectsAt } from '../framework/policy-text.ts';
import { targetHashOf } from './behavior.ts';

const STALE_TARGETS =
  'no synchronization will be performed to the old target resource upon policy updates: ' +
  'changes in the generate rule pattern could result in stale targets';
const IMMUTABLE = 'changes of immutable fields of a rule spec in a generate rule is disallowed';

/** What a CEL policy generates is known only when it runs, so these are about classic rules. */
export async function checkGenerate(host: Host, { policy, previous }: Candidate): Promise<Objections> {
  const rules = generateRules(policy.document.value);
  const { errors = [], warnings } = checkChange(generateRules(previous), rules);
  const needs = rules.flatMap((rule) => needsOf(host, policy, objectAt(rule, 'generate')));
  return { errors: [...errors, ...(await missingRights(host, needs))], warnings };
}

function generateRules(policy: Resource | undefined): JsonObject[] {
  return objectsAt(policy, 'spec', 'rules').filter((rule) => Object.keys(objectAt(rule, 'generate')).length > 0);
}

/** What a rule is called and what it matches tie it to what it has generated. */
function checkChange(before: readonly JsonObject[], after: readonly JsonObject[]): Objections {
  const loses = (identify: (rule: JsonObject) => string): boolean => {
    const kept = new Set(after.map(identify));
    return before.some((rule) => !kept.has(identify(rule)));
  };
  // A rule that is merely removed changes nothing about the rest.
  if (after.length < before.length) return {};
  if (loses((rule) => targetHashOf(objectAt(rule, 'generate')))) return { warnings: [STALE_TARGETS] };
  const isSynchronized = before.some((rule) => objectAt(rule, 'generate').synchronize === true);
  const identity = ({ match, skipBackgroundRequests = true, ...rest }: JsonObject): string =>
    digest([{ ...rest, generate: null }, skipBackgroundRequests, isSynchronized ? match : null]);
  return loses(identity) ? { errors: [IMMUTABLE] } : {};
}

function needsOf(host: Host, policy: Policy, generate: JsonObject): Need[] {
  const verbs = generate.synchronize === true ? ['get', 'create', 'update', 'delete'] : ['get', 'create'];
  if (objectAt(policy.document.value, 'spec').useServerSideApply === true) verbs.push('patch');
  const patterns = generate.foreach ? objectsAt(generate, 'foreach') : [generate];
  return patterns.flatMap((pattern) => {
    const listed = (objectAt(pattern, 'cloneList').kinds ?? []) as string[];
    const types =
      listed.length > 0
        ? listed.flatMap((kind) => namedType(host, kind.split('/').slice(0, -1).join('/'), kind.split('/').at(-1)))
        : namedType(host, pattern.apiVersion, pattern.kind);
    const namespace = policy.namespace ?? literal(pattern.namespace);
    return types.flatMap(({ type }) => [
      { type, verbs, namespace },
      ...(generate.synchronize === true ? [{ type, verbs: ['list', 'watch'] }] : []),
    ]);
  });
}
