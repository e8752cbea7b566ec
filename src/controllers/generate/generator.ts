import { tolerate } from '../../cluster/api-error.ts';
import { typeKey } from '../../cluster/scan-types.ts';
import type { Session } from '../../cluster/session.ts';
import type { Result } from '../../engine/evaluation.ts';
import type { AdmissionRequest } from '../../kube/admission.ts';
import type { Resource } from '../../kube/resource.ts';
import { GenerateLabel, withLabels } from '../../rules/classic/generate/labels.ts';
import type { GeneratedResource } from '../../runtime/outcome.ts';
import { referenceTo } from '../events/event.ts';
import type { Host } from '../framework/host.ts';
import { outboxOf } from '../reports/outbox.ts';
import { digest } from '../framework/digest.ts';
import { isTerminating, refuseOutside, RuleFailure } from '../framework/failures.ts';
import { ruleKey, rulesOf, type WorkRule } from '../framework/rules.ts';
import { runRule } from '../framework/run-rule.ts';
import type { Downstream, Families } from './families.ts';
import type { LedgerEntry, Ledger } from './ledger.ts';
import {
  familyKey,
  familyOf,
  type Origin,
  ORIGIN_ANNOTATION,
  signOrigin,
  type Target,
  targetHashOf,
  targetKey,
} from './origin.ts';
import { changeKey, type Watches } from './watches.ts';
import { fingerprint, writeDownstream } from './write.ts';

/** One rule, one trigger, and the request between them. */
export interface Job extends WorkRule<'generate'> {
  readonly admission: AdmissionRequest;
  readonly trigger: Resource;
}

export interface GeneratorParts {
  readonly host: Host;
  readonly session: Session;
  readonly ledger: Ledger;
  readonly families: Families;
  readonly watches: Watches;
  /** Told of each own write, by `changeKey`, since the watch may have reported it as drift first. */
  readonly wrote: (family: string, change: string) => void;
}

/** Writes what a rule gives for a trigger, and removes what it no longer gives. For one term. */
export class Generator {
  readonly #parts: GeneratorParts;

  constructor(parts: GeneratorParts) {
    this.#parts = parts;
  }

  /** Whether the rule applied. With `onlyAdopt` it writes nothing unless an earlier run left something behind. */
  async generate(job: Job, onlyAdopt = false): Promise<boolean> {
    const { host } = this.#parts;
    const results = await runRule(host, job, job.admission);
    const generated = results.flatMap(({ outcome }) => outcome.generated ?? []);
    if (onlyAdopt && !(await this.#findsLeftover(job, generated))) return false;
    const wanted = new Set<string>();
    const failures: unknown[] = [];
    for (const each of generated) {
      try {
        const target = await this.#locate(each.resource);
        wanted.add(targetKey(target));
        await this.#write(job, target, each);
      } catch (error) {
        if (!isTerminating(error)) failures.push(error);
      }
    }
    const failed = results.find(({ outcome }) => outcome.status === 'error' || outcome.status === 'fail');
    if (failed && (await this.#removeSourceless(job))) return true;
    if (failed) throw new RuleFailure(failed.outcome.message);
    if (failures.length > 0) throw failures[0];
    outboxOf(host).add(job.trigger, results);
    if (!applied(results)) return this.#removeSourceless(job);
    const isGoverned = ({ origin }: Downstream): boolean => job.work.prunes === 'all' || origin.source !== undefined;
    await this.retract(
      job,
      job.trigger.metadata?.uid,
      (member) => isGoverned(member) && !wanted.has(targetKey(member.target)),
    );
    return true;
  }

  /** Deletes the members of a trigger's family. Those from before the rule was pointed elsewhere stay. */
  async retract(
    owner: WorkRule<'generate'>,
    triggerUid: string | undefined,
    chosen: (member: Downstream) => boolean = () => true,
  ): Promise<void> {
    const targetHash = targetHashOf(owner.work);
    // Requests with no UID, such as a call to exec, cannot be told apart.
    if (!owner.work.synchronize || !triggerUid) return;
    for (const member of this.#parts.families.membersOf(familyKey(ruleKey(owner), triggerUid))) {
      if (member.origin.targetHash === targetHash && chosen(member)) await this.delete(member);
    }
  }

  async delete({ target, uid, origin }: Downstream): Promise<void> {
    const { session, families } = this.#parts;
    session.signal.throwIfAborted();
    await tolerate(session.api.delete(target, { preconditions: { uid }, propagationPolicy: 'Background' }), 409);
    families.remove(targetKey(target));
    families.forgetIfEmpty(familyOf(origin));
  }

  /** Brings a synchronized rule's entry up to date, and gives it. */
  async enter(owner: WorkRule<'generate'>, change: Partial<LedgerEntry> = {}): Promise<LedgerEntry> {
    const { ledger } = this.#parts;
    const policy = referenceTo(owner.policy.document.value);
    const old = ledger.entries.get(ruleKey(owner));
    // Triggers that came between a policy and another of the same name were never generated for.
    const { since = Date.now(), adopted = false } = old && old.policy.uid === policy.uid ? old : {};
    const entry: LedgerEntry = {
      policy,
      rule: owner.rule.name,
      since,
      adopted,
      types: old?.types ?? [],
      removes: owner.work.deletesWithRule,
      ...change,
    };
    this.#parts.session.signal.throwIfAborted();
    await ledger.set(ruleKey(owner), entry);
    return entry;
  }

  async #locate(resource: Resource): Promise<Target> {
    const { apiVersion, kind, namespace, name } = referenceTo(resource);
    const {
      group,
      version,
      resource: plural,
      namespaced,
    } = await this.#parts.host.cluster.discovery.resolve(apiVersion, kind);
    if (!name) throw new RuleFailure(`a generated ${kind} has no name`);
    if (namespaced && !namespace) throw new RuleFailure(`the generated ${kind} ${name} has no namespace`);
    return { group, version, resource: plural, namespace: namespaced ? namespace : undefined, name };
  }

  async #write(job: Job, target: Target, generated: GeneratedResource): Promise<void> {
    const { host, session, ledger, families, watches, wrote } = this.#parts;
    refuseOutside(job.policy, target.namespace);
    if (job.policy.namespace && job.work.synchronize) await watches.ready([target]);
    const holder = rulesOf(host.policies(), 'generate').get(
      families.member(targetKey(target))?.origin.rule ?? '',
    )?.policy;
    if (job.policy.namespace && holder && !holder.namespace) {
      throw new RuleFailure(`${target.resource} ${target.name} is synchronized by the ${holder.kind} ${holder.name}`);
    }
    const origin = job.work.synchronize ? originOf(job, generated, ledger.key) : undefined;
    let desired = withTextLabels(generated.resource);
    if (origin) {
      // The type is stored first, so that a successor will find whatever this term writes.
      await this.#enterType(job, target);
      const annotations = {
        ...desired.metadata?.annotations,
        [ORIGIN_ANNOTATION]: signOrigin(ledger.key, target, origin),
      };
      desired = { ...desired, metadata: { ...desired.metadata, annotations } };
    }
    session.signal.throwIfAborted();
    const { stored, isNew } = await writeDownstream(
      session.api,
      job.work,
      target,
      desired,
      families.member(targetKey(target))?.settled,
    );
    if (isNew) this.#announce(job, stored);
    if (!origin || stored.metadata?.deletionTimestamp) return;
    families.put(target, origin, stored.metadata ?? {}, fingerprint(stored));
    wrote(familyOf(origin), changeKey(target, stored.metadata?.resourceVersion));
    if (generated.source) watches.followSources(target);
  }

  async #enterType(job: Job, target: Target): Promise<void> {
    const { type } = this.#parts.watches.start(target);
    const known = this.#parts.ledger.entries.get(ruleKey(job))?.types ?? [];
    await this.enter(job, { types: known.some((each) => typeKey(each) === typeKey(type)) ? known : [...known, type] });
  }

  /** A rule cannot run once its source has gone. Its clones then go too, and that is no failure. */
  async #removeSourceless(job: Job): Promise<boolean> {
    const { session, families } = this.#parts;
    const uid = job.trigger.metadata?.uid;
    const orphans = new Set<Downstream>();
    for (const member of families.membersOf(familyKey(ruleKey(job), uid))) {
      const [namespace, name] = member.origin.source?.split('/') ?? [];
      if (name && !(await session.api.get({ ...member.target, namespace, name }))) orphans.add(member);
    }
    await this.retract(job, uid, (member) => orphans.has(member));
    return orphans.size > 0;
  }

  async #findsLeftover({ policy, trigger }: Job, generated: readonly GeneratedResource[]): Promise<boolean> {
    for (const { resource } of generated) {
      const labels = (await this.#parts.session.api.get(await this.#locate(resource)))?.metadata?.labels;
      if (
        labels?.[GenerateLabel.policyName] === policy.name &&
        labels[GenerateLabel.triggerUid] === trigger.metadata?.uid
      )
        return true;
    }
    return false;
  }

  #announce({ policy, rule }: Job, stored: Resource): void {
    const { host } = this.#parts;
    const made = referenceTo(stored);
    const about = { source: 'generate', reason: 'PolicyApplied' } as const;
    const message = `Created ${made.kind} ${made.name} as a result of applying policy ${policy.name}/${rule.name}`;
    host.emit({ ...about, action: 'None', regarding: made, message });
    host.emit({
      ...about,
      action: 'Resource Generated',
      regarding: referenceTo(policy.document.value),
      related: made,
      message: 'resource generated',
    });
  }
}

// A variable such as `{{ elementIndex }}` keeps its type, and the API server takes only text.
function withTextLabels(resource: Resource): Resource {
  const labels = Object.entries(resource.metadata?.labels ?? {}).map(([key, value]) => [key, String(value)]);
  return withLabels(resource, Object.fromEntries(labels));
}

export function applied(results: readonly Result[]): boolean {
  return results.some(({ outcome }) => outcome.status === 'pass' && (outcome.generated || !outcome.exceptions?.length));
}

function originOf(job: Job, { resource, source }: GeneratedResource, key: Buffer): Origin {
  const { operation, subResource, userInfo } = job.admission;
  return {
    rule: ruleKey(job),
    trigger: referenceTo(job.trigger),
    operation: !subResource && (operation === 'CREATE' || operation === 'UPDATE') ? operation : undefined,
    user: job.reads.requester ? { username: userInfo.username, uid: userInfo.uid, groups: userInfo.groups } : undefined,
    source: source && `${source.metadata?.namespace ?? ''}/${source.metadata?.name}`,
    targetHash: targetHashOf(job.work),
    // Without the key, a Secret's data could be guessed from its annotation.
    content: digest([key.toString('base64'), resource]),
  };
}
