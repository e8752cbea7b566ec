// A CleanupPolicy or ClusterCleanupPolicy. Its one rule says whether a stored resource is to be deleted, and the cleanup
// controller asks it on the policy's schedule.
import { OPERATIONS } from '../../../kube/admission.ts';
import type { CleanupPolicy } from '../../../policy/types.ts';
import { compileConditions } from '../conditions/conditions.ts';
import type { Outcome } from '../../../runtime/outcome.ts';
import type { Policy } from '../../../runtime/rule.ts';
import type { SourceLocation } from '../../../runtime/source-location.ts';
import { compileBuiltIns } from '../variables/built-ins.ts';
import { compileEntries } from '../variables/entries.ts';
import { NO_ACTIONS } from '../action.ts';
import { checkMatch } from '../checks.ts';
import { compileMatch, filtersOf, targetsOf } from '../match.ts';
import type { KindCompiler } from '../../kind-compiler.ts';
import { compileSchedule } from '../../schedule.ts';

export const cleanupPolicyCompiler: KindCompiler = {
  group: 'kyverno.io',
  kinds: ['ClusterCleanupPolicy', 'CleanupPolicy'],
  compile: (value, location) => ({ policy: compilePolicy(value as CleanupPolicy, location) }),
};

const DELETED: Outcome = { status: 'pass', message: 'resource matched for deletion', deletes: true };
const KEPT: Outcome = { status: 'skip', message: 'conditions not met', deletes: false };

function compilePolicy({ kind = '', metadata, spec }: CleanupPolicy, location: SourceLocation): Policy {
  const at = location.at('spec');
  for (const field of ['match', 'exclude'] as const) {
    const block = spec[field];
    if (block) checkResourcesOnly(block, at.at(field));
  }
  for (const [index, entry] of (spec.context ?? []).entries()) {
    const source = (['configMap', 'imageRegistry'] as const).find((name) => entry[name]);
    if (source) at.at('context', index, source).refuse(`${source} is not allowed in a cleanup policy`, 'use apiCall');
  }
  // The variable `target` is the whole resource.
  location.reads.ofRequest(['object']);
  const builtIns = compileBuiltIns(at);
  const enter = compileEntries(spec.context, at.at('context'));
  const { any, all } = spec.conditions ?? {};
  const hold = compileConditions({ any: any?.length ? any : undefined, all }, at.at('conditions'));
  return {
    kind,
    name: metadata?.name ?? '',
    namespace: kind === 'CleanupPolicy' ? metadata?.namespace || 'default' : undefined,
    document: location.compilation.document,
    language: 'classic',
    admission: false,
    background: true,
    failurePolicy: 'Fail',
    webhook: {},
    rules: [
      {
        name: '',
        phase: 'cleanup',
        path: at.path,
        reads: location.reads,
        work: {
          type: 'cleanup',
          schedule: compileSchedule(spec.schedule, at.at('schedule')),
          propagationPolicy: spec.deletionPropagationPolicy,
          wording: ['clean up', 'cleaned up'],
        },
        targets: targetsOf(spec.match, OPERATIONS).filter(({ subresource }) => !subresource),
        matches: compileMatch(spec, at),
        actions: () => NO_ACTIONS,
        run: (scope) => (hold(enter(builtIns(scope).with('target', scope.resource))).held ? DELETED : KEPT),
      },
    ],
  };
}

// Nobody requests a cleanup, so a filter on the requester would match everything.
function checkResourcesOnly(block: CleanupPolicy['spec']['match'], location: SourceLocation): void {
  checkMatch(block, location);
  for (const { filter, location: at } of filtersOf(block, location)) {
    if (filter.subjects?.length || filter.roles?.length || filter.clusterRoles?.length) {
      at.error('Usage of user info is forbidden');
    }
  }
}
