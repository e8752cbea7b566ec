import { POD_CONTROLLERS } from '../../kube/pod-controllers.ts';
import { parseApiVersion } from '../../kube/resource.ts';
import { mayBeSecret } from '../../rules/hold.ts';
import type { Rule, Target } from '../../runtime/rule.ts';
import type { Right } from '../../runtime/work.ts';
import { literalName } from '../../values/text/wildcard.ts';

/** The rights that the author of a namespaced policy must hold for one of its rules. */
export function rightsOf({ phase, work, reads, targets: all, autogen }: Rule): Right[] {
  // A built-in Pod controller shows no more than its Pods do, but a policy may name any kind as a controller.
  const targets = autogen ? all.filter((target) => !isBuiltInController(target)) : all;
  if (autogen && targets.length === 0) return [];
  const matched = (chosen: readonly Target[], ...verbs: string[]): Right[] =>
    chosen.map((target) => ({ ...typeOf(target), verbs }));
  return [
    ...reads.lookups.map(({ verb, ...lookup }) => ({ ...lookup, verbs: [verb] })),
    ...(reads.services.has('authorizer')
      ? [{ group: 'authorization.k8s.io', resource: 'localsubjectaccessreviews', verbs: ['create'] }]
      : []),
    ...(work?.type === 'cleanup' ? matched(targets, 'list', 'delete') : (work?.writes ?? [])),
    // A mutation changes other people's writes, the server's among them.
    ...(phase === 'mutate' ? targets.map(rightToMutate) : []),
    // Work and expressions can copy a matched object to where the author reads it. A pattern can guess at a Secret.
    ...(work?.type === 'cleanup' ? [] : matched(work || reads.object ? targets : targets.filter(mayBeSecret), 'get')),
  ];
}

function isBuiltInController({ group, kind, resource }: Target): boolean {
  return [...POD_CONTROLLERS].some(([name, { apiVersion }]) => {
    const own = parseApiVersion(apiVersion).group;
    // A classic rule cannot name the core group.
    return (kind === name || resource === `${name.toLowerCase()}s`) && (group === own || (!own && group === '*'));
  });
}

/** To change an `exec` is to run a command, so a subresource takes its own right. */
function rightToMutate(target: Target): Right {
  // A classic rule about Pods is sent their ephemeral containers without asking for them.
  const isOwn = target.subresource !== '' && target.subresource !== 'ephemeralcontainers';
  return {
    ...typeOf(target),
    ...(isOwn && { subresource: literalName(target.subresource) ?? '*' }),
    verbs: ['update'],
  };
}

function typeOf({ group, kind, resource }: Target): Omit<Right, 'verbs'> {
  return { group: literalName(group), kind: literalName(kind), resource: literalName(resource) };
}
