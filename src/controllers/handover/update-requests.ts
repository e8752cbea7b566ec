// Carries out the UpdateRequests that Kyverno's admission controller has queued, once its background controller has
// stopped. Each becomes a pending record of Thyra's own, and is then deleted.
import { Cache } from '../../cluster/cache.ts';
import { storedRequest } from '../../cluster/scan-types.ts';
import type { Session } from '../../cluster/session.ts';
import { pause } from '../../cluster/timing.ts';
import type { AdmissionRequest } from '../../kube/admission.ts';
import type { Resource } from '../../kube/resource.ts';
import { GenerateLabel } from '../../rules/classic/generate/labels.ts';
import { objectAt, objectsAt, valueAt } from '../../values/json.ts';
import type { Host } from '../framework/host.ts';
import { ownUser } from '../framework/own-writes.ts';
import { GROUP_LABEL, UPDATE_REQUESTS, WORK_LABEL, type TriggeredRule } from '../framework/pending/record.ts';
import { headerOf, recordConfirmed } from '../framework/pending/store.ts';
import { measuredQueue, sessionOf } from '../framework/queues.ts';
import { servedType } from '../framework/rights.ts';
import { rulesOf } from '../framework/rules.ts';
import { runRule } from '../framework/run-rule.ts';

/** The API server gives a request a minute. Kyverno queues work before it knows whether the request goes through. */
const MAX_REQUEST_MS = 65_000;
const MAX_RECORD_MS = 5000;
const RECORD_POLL_MS = 250;

type Reference = { apiVersion?: string; kind?: string; namespace?: string; name?: string; uid?: string };

/** One rule's part of an UpdateRequest. */
type Item = { rule?: string; trigger?: Reference; deleteDownstream?: boolean };

export function isKyvernosPendingWork(request: Resource): boolean {
  const state = String(valueAt(request, ['status', 'state']));
  const isOurs = request.metadata?.labels?.[WORK_LABEL] !== undefined;
  return !isOurs && typeof valueAt(request, ['spec', 'policy']) === 'string' && !['Completed', 'Skip'].includes(state);
}

export function carryOutUpdateRequests(host: Host, namespace: string): void {
  host.whileLeader((signal) => {
    const session = sessionOf(host, signal);
    const collection = { ...UPDATE_REQUESTS, namespace, labelSelector: `!${WORK_LABEL}` };
    const queue = measuredQueue(host, signal, {
      name: 'handover',
      concurrency: 16,
      async work(name) {
        const request = await session.api.get({ ...UPDATE_REQUESTS, namespace, name });
        if (!request || !isKyvernosPendingWork(request)) return;
        await carryOut(host, session, request);
        await session.api.delete({ ...UPDATE_REQUESTS, namespace, name });
      },
    });
    void new Cache(
      session,
      { ...collection, metadataOnly: true },
      {
        project: ({ metadata }) => metadata?.name,
        onChange: (_, name) => name && queue.add(name),
      },
    ).ready;
  });
}

async function carryOut(host: Host, session: Session, request: Resource): Promise<void> {
  const spec = objectAt(request, 'spec');
  const set = host.policies();
  const policies = set.policies.filter(
    ({ namespace, name }) => spec.policy === (namespace ? `${namespace}/${name}` : name),
  );
  if (policies.some(({ rules }) => rules.some(({ broken }) => broken)))
    throw new Error(`the policy ${String(spec.policy)} is invalid`);
  const owners = [...rulesOf(set, 'generate').values(), ...rulesOf(set, 'mutateExisting').values()].filter(
    ({ policy, work }) => policies.includes(policy) && work.requestType === (spec.requestType ?? 'generate'),
  );
  const listed = objectsAt(spec, 'ruleContext') as Item[];
  const items =
    listed.length > 0
      ? listed
      : [{ rule: spec.rule, trigger: spec.resource, deleteDownstream: spec.deleteDownstream } as Item];
  for (const item of items) {
    const named = owners.filter(({ rule }) => !rule.name || !item.rule || rule.name === item.rule);
    for (const owner of named) await carryOutItem(host, session, request, owner, item);
    if (named.length === 0 && item.deleteDownstream) await deleteListed(host, request);
  }
}

async function carryOutItem(
  host: Host,
  session: Session,
  request: Resource,
  owner: TriggeredRule,
  item: Item,
): Promise<void> {
  const context = objectAt(request, 'spec', 'context');
  const review = valueAt(context, ['admissionRequestInfo', 'admissionRequest']) as AdmissionRequest | undefined;
  if (owner.work.skipBackgroundRequests && review && review.userInfo.username === (await ownUser(host))) return;
  const reviewed = review?.object ?? review?.oldObject ?? {};
  const ofReview = { apiVersion: reviewed.apiVersion, kind: reviewed.kind, ...reviewed.metadata };
  const { apiVersion, kind = '', namespace, name = '', uid }: Reference = item.trigger?.name ? item.trigger : ofReview;
  if (!name) return review?.subResource ? takeOver(host, session, owner, review) : undefined;
  const type = await host.cluster.discovery.resolve(apiVersion, kind);
  const stored = await session.api.get({ ...type, namespace: type.namespaced ? namespace : undefined, name });
  const live = !uid || stored?.metadata?.uid === uid ? stored : undefined;

  // A request that synchronizes names the trigger, while its review is about the source or the generated resource.
  const cause = kind === ofReview.kind && name === ofReview.name ? review : undefined;
  if (cause && !wentThrough(cause, live)) {
    const age = Date.now() - Date.parse(request.metadata?.creationTimestamp ?? '');
    if (age < MAX_REQUEST_MS) throw new Error('the request that caused this work is not stored yet');
    return;
  }
  const isDeletion = cause?.operation === 'DELETE';
  const userInfo = objectAt(context, 'userInfo', 'userInfo');
  const admission = isDeletion
    ? cause
    : live &&
      (cause
        ? { ...cause, object: live }
        : { ...storedRequest(type, live), uid: request.metadata?.uid ?? '', userInfo });
  if (!item.deleteDownstream) return admission && takeOver(host, session, owner, admission);
  const results = admission && !isDeletion ? await runRule(host, owner, admission) : [];
  if (uid && !results.some(({ outcome }) => outcome.generated?.length))
    await deleteDownstream(host, session, owner, uid);
}

/**
 * Kyverno's request stays until the record that replaces it is done, so that work which is handed back in between is
 * not lost. A record that fails is retried by Thyra, and waited for only briefly.
 */
async function takeOver(
  host: Host,
  { api, signal }: Session,
  owner: TriggeredRule,
  admission: AdmissionRequest,
): Promise<void> {
  await recordConfirmed(host, owner, admission);
  const labelSelector = `${GROUP_LABEL}=${headerOf(host, owner, admission).group}`;
  const records = { ...UPDATE_REQUESTS, namespace: host.namespace, labelSelector, metadataOnly: true };
  for (let waited = 0; waited < MAX_RECORD_MS && (await api.list(records)).length > 0; waited += RECORD_POLL_MS) {
    await pause(RECORD_POLL_MS, signal);
    signal.throwIfAborted();
  }
}

function wentThrough({ operation, oldObject }: AdmissionRequest, live: Resource | undefined): boolean {
  if (operation === 'DELETE') return !live || live.metadata?.deletionTimestamp !== undefined;
  return live !== undefined && live.metadata?.resourceVersion !== oldObject?.metadata?.resourceVersion;
}

/** Thyra cannot adopt what has lost its trigger, so it deletes by Kyverno's labels, as Kyverno had decided to. */
async function deleteDownstream(
  host: Host,
  { api }: Session,
  { policy, rule, work }: TriggeredRule,
  triggerUid: string,
): Promise<void> {
  const labelSelector = [
    `${GenerateLabel.policyName}=${policy.name}`,
    `${GenerateLabel.triggerUid}=${triggerUid}`,
    ...(rule.name ? [`${GenerateLabel.ruleName}=${rule.name}`] : []),
  ].join();
  for (const type of new Set(work.writes.flatMap((right) => servedType(right, host.cluster.discovery.current) ?? []))) {
    for (const { metadata = {} } of await api.list({
      ...type,
      namespace: policy.namespace,
      labelSelector,
      metadataOnly: true,
    })) {
      const { namespace, name = '', uid = '' } = metadata;
      await api.delete({ ...type, namespace, name }, { preconditions: { uid } });
    }
  }
}

/** When a policy or rule is deleted, Kyverno lists in the request's status what is to go with it. */
async function deleteListed({ cluster }: Host, request: Resource): Promise<void> {
  const policyName = String(valueAt(request, ['spec', 'policy']))
    .split('/')
    .at(-1);
  for (const reference of objectsAt(request, 'status', 'generatedResources') as Reference[]) {
    const address = { ...(await cluster.locate(reference)), name: reference.name ?? '' };
    const { labels, uid = '' } = (await cluster.api.get(address))?.metadata ?? {};
    if (labels?.[GenerateLabel.policyName] === policyName)
      await cluster.api.delete(address, { preconditions: { uid } });
  }
}
