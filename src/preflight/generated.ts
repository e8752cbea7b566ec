import pLimit from 'p-limit';
import { tolerate } from '../cluster/api-error.ts';
import { storedRequest } from '../cluster/scan-types.ts';
import { rulesOf, type WorkRule } from '../controllers/framework/rules.ts';
import { hidesFrom } from '../controllers/settings/settings.ts';
import { evaluate } from '../engine/evaluate.ts';
import type { ApiResource } from '../kube/discovery.ts';
import type { Resource } from '../kube/resource.ts';
import { GenerateLabel } from '../rules/classic/generate/labels.ts';
import type { PolicyIdentity } from '../runtime/request.ts';
import { groupBy } from '../values/group-by.ts';
import { someOf } from '../values/text/some-of.ts';
import { listServed, nameOf, storedTypes, type Hazard, type Inspection } from './inspection.ts';

const CONCURRENCY = 8;

type Obstacle = Pick<Hazard, 'problem' | 'remedy'>;
type Labels = Record<string, string>;

/** Finds the resources that Kyverno keeps synchronized, and that Thyra would not take over. */
export async function checkAdoption(inspection: Inspection): Promise<Hazard[]> {
  const { cluster, set } = inspection;
  const rules = [...rulesOf(set, 'generate').values()].filter(({ work }) => work.synchronize);
  if (rules.length === 0) return [];
  const limit = pLimit(CONCURRENCY);
  const lists = storedTypes(cluster).map(async (type) => {
    const collection = { ...type, metadataOnly: true, labelSelector: GenerateLabel.policyName };
    // An extension API server that is down holds nothing that a rule generated.
    const found = (await limit(() => tolerate(listServed(cluster, collection), 503))) ?? [];
    return found.map((resource) => ({ ...resource, kind: type.kind }));
  });
  const triggers = new Triggers(inspection);
  const checks = (await Promise.all(lists)).flat().map((resource) =>
    limit(async () => {
      const owner = rules.find((rule) => isGeneratedBy(rule, resource.metadata?.labels ?? {}));
      const obstacle = owner && (await obstacleTo(inspection, owner, resource, triggers));
      return obstacle ? [{ ...obstacle, policy: nameOf(owner.policy.document.value), name: nameOf(resource) }] : [];
    }),
  );
  const stranded = groupBy((await Promise.all(checks)).flat(), ({ policy, problem }) => policy + problem);
  return [...stranded.values()].map((alike) => {
    const { policy, problem, remedy } = alike[0]!;
    const names = someOf(
      alike.map(({ name }) => name),
      20,
    );
    return {
      check: 'generated',
      subject: policy,
      problem: `${names} will no longer be synchronized: ${problem}.`,
      remedy,
    };
  });
}

function isGeneratedBy({ policy, rule }: WorkRule, labels: Labels): boolean {
  return (
    labels[GenerateLabel.policyName] === policy.name &&
    (labels[GenerateLabel.policyNamespace] ?? '') === (policy.namespace ?? '') &&
    (rule.name === '' || (labels[GenerateLabel.ruleName] ?? rule.name) === rule.name)
  );
}

/** Thyra adopts a resource if the rule, run on the trigger that its labels name, gives that very resource. */
async function obstacleTo(
  { set, ports, settings }: Inspection,
  { policy, rule, reads }: WorkRule,
  resource: Resource,
  triggers: Triggers,
): Promise<Obstacle | undefined> {
  const labels = resource.metadata?.labels ?? {};
  const remove = 'Delete it if it is no longer wanted, or remove its generate.kyverno.io labels to keep it as it is.';
  const touch = 'After the switch, update the trigger, for example by an annotation. Pass the policy to --accept.';
  if (!labels[GenerateLabel.triggerUid]) {
    return {
      problem: `it lacks the label ${GenerateLabel.triggerUid}`,
      remedy: "Set that label to its trigger's UID.",
    };
  }
  const found = await triggers.namedBy(labels);
  if (!found) return { problem: 'its trigger no longer exists', remedy: remove };
  if (reads.requester)
    return { problem: 'the rule depends on who wrote the trigger, which is not stored', remedy: touch };
  const { type, trigger } = found;
  if (hidesFrom(settings, rule, type, trigger.metadata?.namespace, trigger.metadata?.name)) {
    return { problem: 'resourceFilters leave out its trigger', remedy: `Narrow the filter. ${remove}` };
  }
  const operation = rule.targets.some(({ operations }) => operations.includes('CREATE')) ? 'CREATE' : 'UPDATE';
  const only = (other: PolicyIdentity, name: string): boolean => other === policy && name === rule.name;
  const { results } = await evaluate(
    set,
    { admission: storedRequest(type, trigger, operation), phases: ['generate'], only },
    ports,
  );
  const failure = results.find(({ outcome }) => outcome.status === 'error' || outcome.status === 'fail');
  if (failure)
    return {
      problem: `the rule fails on its trigger (${failure.outcome.message})`,
      remedy: 'Mend the rule or its source.',
    };
  const given = results.flatMap(({ outcome }) => outcome.generated ?? []).map((each) => each.resource);
  const isIt = ({ kind, metadata }: Resource): boolean =>
    kind === resource.kind &&
    metadata?.name === resource.metadata?.name &&
    (!resource.metadata?.namespace || metadata?.namespace === resource.metadata.namespace);
  return given.some(isIt) ? undefined : { problem: 'the rule no longer gives it for its trigger', remedy: remove };
}

/** Labels name a trigger only by its UID, so each kind is listed once to find the name. */
class Triggers {
  readonly #inspection: Inspection;
  readonly #byType = new Map<ApiResource, Promise<Map<string | undefined, Resource>>>();

  constructor(inspection: Inspection) {
    this.#inspection = inspection;
  }

  async namedBy(labels: Labels): Promise<{ type: ApiResource; trigger: Resource } | undefined> {
    const { cluster } = this.#inspection;
    const type = cluster.discovery.current.findKind({
      group: labels[GenerateLabel.triggerGroup],
      kind: labels[GenerateLabel.triggerKind] ?? '',
    });
    if (!type) return undefined;
    if (!this.#byType.has(type)) {
      const listing = listServed(cluster, { ...type, metadataOnly: true });
      this.#byType.set(
        type,
        listing.then((all) => new Map(all.map((each) => [each.metadata?.uid, each]))),
      );
    }
    const { namespace, name } = (await this.#byType.get(type))?.get(labels[GenerateLabel.triggerUid])?.metadata ?? {};
    const trigger = name && (await cluster.api.get({ ...type, namespace, name }));
    return trigger ? { type, trigger } : undefined;
  }
}
