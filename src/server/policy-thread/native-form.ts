// To translate a policy and check the result can take seconds. It has a thread of its own, so no review waits behind it.
import type { NativeSources } from '../../convert/native/translate.ts';
import { refuse } from '../../convert/refusal.ts';
import { documentsOf } from '../../engine/pacer.ts';
import type { Resource } from '../../kube/resource.ts';
import { formatLongJson, parseLongJson } from '../../pacing/slices.ts';
import { PolicyThread } from './policy-thread.ts';

const thread = new PolicyThread();

/** As `translateToNative`. */
export async function translateElsewhere({ policy, exceptions, discovery }: NativeSources): Promise<Resource[]> {
  const documents = await formatLongJson(documentsOf([policy], exceptions));
  const options = { parties: [policy.name], ports: { discovery: () => discovery }, isPatient: true };
  const result = await thread.run({ type: 'native', documents }, options);
  return 'refusal' in result ? refuse(result.refusal) : ((await parseLongJson(result.resources)) as Resource[]);
}
