// This folder compiles classic `mutate` rules. A `patchStrategicMerge` first has its anchors resolved against the
// resource (`overlay.ts`), and is then merged in (`merge.ts`). `patchesJson6902` and `foreach` are in `mutation.ts`.
import { OPERATIONS } from '../../../kube/admission.ts';
import type { Resource } from '../../../kube/resource.ts';
import type { Mutate, MutateTarget } from '../../../policy/types.ts';
import { mapConcurrently } from '../../../runtime/lookups.ts';
import type { Outcome } from '../../../runtime/outcome.ts';
import type { SourceLocation } from '../../../runtime/source-location.ts';
import type { MutateExistingWork } from '../../../runtime/work.ts';
import type { Context } from '../variables/context.ts';
import { fixed, fixedType } from '../variables/reads.ts';
import { EvaluationError } from '../../../values/errors.ts';
import type { JsonObject } from '../../../values/json.ts';
import { NO_ACTIONS } from '../action.ts';
import { compilePreconditions } from '../preconditions.ts';
import { namesOperation } from '../match.ts';
import type { RuleBody, RuleType } from '../rule-type.ts';
import { compileMutation, type CompiledMutation } from './mutation.ts';
import { compileTargetLookup } from './targets.ts';

const UNCHANGED: Outcome = { status: 'skip', message: 'no patches applied' };

export const mutateRule: RuleType = ({ mutate, match, skipBackgroundRequests = true }, { spec }, location) => {
  if (!mutate) return [];
  if (!mutate.targets?.length) return [ofRequest(mutate, location.at('mutate'))];
  const work: MutateExistingWork = {
    type: 'mutateExisting',
    requestType: 'mutate',
    runsOnDelete: namesOperation(match, location, 'DELETE'),
    skipBackgroundRequests,
    writes: mutate.targets.map(({ apiVersion, kind, namespace, name }) => ({
      ...fixedType([apiVersion, kind].filter(Boolean).join('/')),
      namespace: fixed(namespace),
      name: fixed(name),
      verbs: ['get', 'update'],
    })),
    onPolicyUpdate: mutate.mutateExistingOnPolicyUpdate ?? spec.mutateExistingOnPolicyUpdate ?? false,
    subject: 'trigger',
  };
  return [{ ...ofExisting(mutate, mutate.targets, location.at('mutate')), work }];
};

function ofRequest(mutate: Mutate, location: SourceLocation): RuleBody {
  const mutation = compileMutation(mutate, location, (context, object) =>
    context.with('request', { ...(context.get('request') as JsonObject), object }),
  );
  return {
    phase: 'mutate',
    operations: ['CREATE', 'UPDATE', 'CONNECT'],
    actions: () => NO_ACTIONS,
    run: (context) => {
      const { resource } = context.scope;
      const patched = mutation(context, resource);
      return patched === resource ? UNCHANGED : { status: 'pass', message: mutated(patched), patched };
    },
  };
}

function ofExisting(mutate: Mutate, targets: readonly MutateTarget[], location: SourceLocation): RuleBody {
  const mutation = compileMutation(mutate, location, (context, target) => context.with('target', target));
  const runs = targets.map((target, index) => compileTarget(target, location.at('targets', index), mutation));
  return {
    phase: 'mutateExisting',
    operations: OPERATIONS,
    actions: () => NO_ACTIONS,
    run: (context) => mapConcurrently(runs, (run) => catchingErrors(() => run(context))).flat(),
  };
}

function compileTarget(
  spec: MutateTarget,
  location: SourceLocation,
  mutation: CompiledMutation,
): (context: Context) => Outcome[] {
  const lookUp = compileTargetLookup(spec, location);
  const preconditions = compilePreconditions(spec, location);
  return (outer) =>
    mapConcurrently(lookUp(outer), ({ resource: before, subresource, storedAs }) =>
      catchingErrors((): Outcome[] => {
        const context = preconditions.enter(outer.with('target', before));
        const skip = preconditions.check(context);
        const after = skip ? before : mutation(context, before);
        const target = { before, after, subresource, storedAs };
        return [
          after === before ? { ...(skip ?? UNCHANGED), target } : { status: 'pass', message: mutated(after), target },
        ];
      }),
    ).flat();
}

/** One target's error does not keep the others from being mutated. */
function catchingErrors(work: () => Outcome[]): Outcome[] {
  try {
    return work();
  } catch (error) {
    if (error instanceof EvaluationError) return [{ status: 'error', message: error.message }];
    throw error;
  }
}

function mutated({ kind, metadata }: Resource): string {
  return `mutated ${kind}/${metadata?.name ?? ''}${metadata?.namespace ? ` in namespace ${metadata.namespace}` : ''}`;
}
