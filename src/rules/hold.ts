// A namespaced policy runs with the server's rights. Until someone who holds those rights has approved it, the server
// marks it, and each rule that would use them is an error. The policy's other rules run as written.
import type { Resource } from '../kube/resource.ts';
import type { Outcome } from '../runtime/outcome.ts';
import type { Policy, Rule, Target } from '../runtime/rule.ts';
import { literalName } from '../values/text/wildcard.ts';
import type { KindCompiler } from './kind-compiler.ts';
import { unlessSkipped } from './unless-skipped.ts';

/** The server sets this only in its own copy of a policy, which is all that another thread gets to compile. */
const UNAPPROVED = 'thyra.io/unapproved';
/** With this value the policy is approved, except to log in with the pull Secrets of the resources that it judges. */
const PULL_SECRETS = 'pull-secrets';

/**
 * To mutate a request takes no right of the server's, and to hold such a rule would deny the writes that it matches. It
 * is held only for the kinds that grant or limit rights, where it could bend an administrator's write.
 */
const ABOUT_RIGHTS = /^(?:secret|role|resourcequota|limitrange)|polic/i;

const HELD: Outcome = {
  status: 'error',
  message: "the rule waits for an administrator's approval, as the policy's status explains",
};

export function withApproval(value: Resource, isApproved: boolean, coversPullSecrets = true): Resource {
  const mark = !isApproved ? 'true' : coversPullSecrets ? undefined : PULL_SECRETS;
  if (mark === markOf(value)) return value;
  const { [UNAPPROVED]: _, ...annotations } = value.metadata?.annotations ?? {};
  if (mark) annotations[UNAPPROVED] = mark;
  return { ...value, metadata: { ...value.metadata, annotations } };
}

/** Whether a policy can do more than judge the requests and resources of its namespace. */
export function needsApproval({ namespace, rules }: Policy): boolean {
  return !!namespace && rules.some(usesRights);
}

export function isHeld(policy: Policy): boolean {
  const mark = markOf(policy.document.value);
  return mark !== undefined && mark !== PULL_SECRETS && needsApproval(policy);
}

export function usesPullSecrets({ rules }: Policy): boolean {
  return rules.some(({ reads }) => reads.pullSecrets);
}

/** A resource may name any Secret of its namespace. A rule that may not use those still runs, as public images need none. */
export function mayUsePullSecrets({ namespace, document }: Policy): boolean {
  return !namespace || markOf(document.value) === undefined;
}

/** Gives a compiler that also holds the rules of a marked policy. */
export function holding(compiler: KindCompiler): KindCompiler {
  return {
    ...compiler,
    compile(...inputs) {
      const compiled = compiler.compile(...inputs);
      const { policy } = compiled;
      if (!policy || !isHeld(policy)) return compiled;
      return { policy: { ...policy, rules: policy.rules.map((rule) => (usesRights(rule) ? held(rule) : rule)) } };
    },
  };
}

export function mayBeSecret(target: Target): boolean {
  return mayBe(/^secret/i, target);
}

function mayBe(names: RegExp, { kind, resource }: Target): boolean {
  const name = literalName(kind) ?? literalName(resource);
  return name === undefined || names.test(name);
}

function markOf({ metadata }: Resource): string | undefined {
  return metadata?.annotations?.[UNAPPROVED];
}

function usesRights(rule: Rule): boolean {
  const mutatesRights = rule.phase === 'mutate' && rule.targets.some((target) => mayBe(ABOUT_RIGHTS, target));
  return !!rule.work || mutatesRights || readsGuarded(rule);
}

function readsGuarded({ reads, targets }: Rule): boolean {
  return (
    reads.lookups.length > 0 || reads.services.has('authorizer') || (reads.secretData && targets.some(mayBeSecret))
  );
}

/** The rule keeps its `work`, so its triggers are recorded and wait. */
function held(rule: Rule): Rule {
  if (!readsGuarded(rule)) return { ...rule, shortcut: undefined, run: unlessSkipped(rule, HELD) };
  // Whether such a rule skips would already tell its author something of what it read.
  return {
    ...rule,
    precheck: undefined,
    properties: undefined,
    shortcut: undefined,
    appliesExceptions: false,
    run: () => HELD,
  };
}
