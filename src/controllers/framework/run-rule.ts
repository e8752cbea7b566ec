import { evaluate } from '../../engine/evaluate.ts';
import type { Result } from '../../engine/evaluation.ts';
import type { AdmissionRequest } from '../../kube/admission.ts';
import { takeTurn } from '../../pacing/pause.ts';
import type { Ports } from '../../runtime/ports.ts';
import type { PolicyIdentity } from '../../runtime/request.ts';
import { type Host, oncePerServer } from './host.ts';
import { policyKey, type PolicyRule } from './rules.ts';

/** Runs one rule, or all of a policy's rules of that phase where only the first that applies counts. */
export async function runRule(
  host: Host,
  { policy, rule }: PolicyRule,
  admission: AdmissionRequest,
  trigger?: 'background',
): Promise<Result[]> {
  const key = policyKey(policy);
  const only = (other: PolicyIdentity, name: string): boolean =>
    (name === rule.name || policy.stopAtFirst === true) && policyKey(other) === key;
  await takeTurn();
  const { results } = await evaluate(
    host.policies(),
    { admission, phases: [rule.phase], only, trigger },
    freshPorts(host),
  );
  const own = results.filter((result) => result.rule.name === rule.name);
  host.recordScan(admission, { results: own, patched: undefined, traces: [] }, false);
  return own;
}

// What is copied or changed must not come from a cache, which may trail the event that caused the work.
const freshPorts = oncePerServer(({ ports, cluster }): Ports => ({
  ...ports,
  getResource: (ref) => (ref.kind === 'Namespace' ? ports.getResource(ref) : cluster.read(ref)),
}));
