import type { Session } from '../../cluster/session.ts';
import { compile } from '../../engine/compile.ts';
import type { Resource } from '../../kube/resource.ts';
import { GenerateLabel } from '../../rules/classic/generate/labels.ts';
import type { Rule } from '../../runtime/rule.ts';
import type { Host } from '../framework/host.ts';
import { type PolicyRule, ruleKey, rulesOf, type WorkRule } from '../framework/rules.ts';
import { walkTargets } from '../framework/walk.ts';
import type { LedgerEntry } from './ledger.ts';
import { familyKey, targetKey } from './origin.ts';
import type { Synchronizer } from './synchronizer.ts';

// The API server's clock stamps a trigger, and this server's stamps a rule.
const MAX_CLOCK_SKEW_MS = 5000;

/** Brings the cluster in line with one rule as it stands now, or with its absence. */
export async function reconcileRule(host: Host, session: Session, sync: Synchronizer, key: string): Promise<void> {
  const owner = rulesOf(host.policies(), 'generate').get(key);
  const stored = sync.ledger.entries.get(key);
  if (!owner)
    return stored && (await isDeleted(host, stored)) && !session.signal.aborted ? forget(sync, key, stored) : undefined;
  const { synchronize, generateExisting } = owner.work;
  if (!synchronize) {
    if (stored) await forget(sync, key, { ...stored, removes: 'nothing' });
    return generateExisting ? passOverTriggers(host, session, sync, owner, undefined) : undefined;
  }
  const entry = await sync.generator.enter(owner);
  await sync.watches.ready(entry.types);
  for (const family of sync.families.ofRule(key)) sync.request(family);
  // Who created a stored trigger is not known, so a rule that cares is not run again without being asked.
  if (generateExisting || !owner.reads.requester) await passOverTriggers(host, session, sync, owner, entry);
  await sync.generator.enter(owner, { adopted: true });
}

function passOverTriggers(
  host: Host,
  session: Session,
  sync: Synchronizer,
  owner: WorkRule<'generate'>,
  entry: LedgerEntry | undefined,
): Promise<void> {
  const { generateExisting } = owner.work;
  return walkTargets(host, session, owner, (admission, trigger) => {
    const family = familyKey(ruleKey(owner), trigger.metadata?.uid);
    return sync.inTurn(family, async () => {
      const generatedBy = trigger.metadata?.labels?.[GenerateLabel.policyName];
      if (sync.families.family(family) || generatedBy === owner.policy.name) return;
      const wasSkipped = generatedBy !== undefined && owner.work.skipBackgroundRequests;
      const isOwed = generateExisting || (!wasSkipped && wasAdmittedSince(owner, trigger, entry));
      if (isOwed || !entry?.adopted) await sync.generator.generate({ ...owner, admission, trigger }, !isOwed);
    });
  });
}

/** Such a trigger has no family only if its resources were deleted while no leader was watching. */
function wasAdmittedSince({ policy, rule }: PolicyRule, trigger: Resource, entry: LedgerEntry | undefined): boolean {
  const onCreate = policy.admission && rule.targets.some((target) => target.operations.includes('CREATE'));
  return (
    onCreate && Date.parse(trigger.metadata?.creationTimestamp ?? '') > (entry?.since ?? Infinity) + MAX_CLOCK_SKEW_MS
  );
}

// A rule that does not compile has no work either, and must not take its resources with it.
async function isDeleted({ cluster }: Host, { policy, rule }: LedgerEntry): Promise<boolean> {
  const value = await cluster.read(policy);
  if (!value) return true;
  const [stored] = compile([{ value }]).policies;
  const isTheRule = ({ name, phase, broken }: Rule): boolean =>
    broken !== undefined || (phase === 'generate' && (rule === '' || name === rule));
  return stored !== undefined && !stored.rules.some(isTheRule);
}

async function forget(sync: Synchronizer, key: string, { types, removes }: LedgerEntry): Promise<void> {
  const { families, watches, ledger, generator } = sync;
  if (removes !== 'nothing') await watches.ready(types);
  for (const family of families.ofRule(key)) {
    for (const member of families.membersOf(family)) {
      if (removes === 'all' || (removes === 'data' && member.origin.source === undefined))
        await generator.delete(member);
      else families.remove(targetKey(member.target));
    }
    families.forgetIfEmpty(family);
  }
  await ledger.set(key, undefined);
  watches.keepOnly([...ledger.entries.values()].flatMap((entry) => entry.types));
}
