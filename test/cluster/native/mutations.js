// Compares what a real API server does under converted MutatingAdmissionPolicies with what the originals do in Thyra.
import { isDeepStrictEqual } from 'node:util';
import { eventually } from '../eventually.js';

const LABEL = 'trial';

const labelled = (resource, trial) => ({
  ...resource,
  metadata: { ...resource.metadata, labels: { ...resource.metadata.labels, [LABEL]: trial } },
});

/** Each policy gets names of its own, and sees only the resources that carry its label. */
function confined(resources, trial) {
  return resources.map(({ metadata, spec, ...type }) => ({
    ...type,
    metadata: { name: `${trial}-${metadata.name}` },
    spec: type.kind.endsWith('Binding')
      ? {
          ...spec,
          policyName: `${trial}-${spec.policyName}`,
          matchResources: { objectSelector: { matchLabels: { [LABEL]: trial } } },
        }
      : spec,
  }));
}

const SENTINEL = [
  {
    kind: 'MutatingAdmissionPolicy',
    spec: {
      reinvocationPolicy: 'Never',
      matchConstraints: {
        resourceRules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['configmaps'] }],
      },
      mutations: [{ patchType: 'ApplyConfiguration', applyConfiguration: { expression: 'Object{immutable: true}' } }],
    },
  },
  { kind: 'MutatingAdmissionPolicyBinding', spec: { policyName: 'sentinel' } },
].map((each) => ({ apiVersion: 'admissionregistration.k8s.io/v1beta1', metadata: { name: 'sentinel' }, ...each }));

/**
 * A trial has `converted` policies, `resources`, and `mutate`, which gives a resource as the original leaves it, or
 * undefined for an error. `normalize` sorts the lists whose order has no meaning. Returns one row for each resource
 * that the server accepts and the original can mutate.
 */
export async function compareOnApiServer(cluster, trials, normalize) {
  const admit = (resource) =>
    cluster.create(resource, { dryRun: 'All' }).catch((error) => ({ refused: error.message }));
  const comparable = ({ refused, metadata, ...rest }) => {
    if (refused) return 'refused';
    const kept = {
      ...rest,
      status: undefined,
      metadata: { labels: metadata.labels, annotations: metadata.annotations },
    };
    // The server makes up a Job's ID anew for each request.
    return normalize(
      JSON.parse(JSON.stringify(kept, (key, value) => (key.endsWith('controller-uid') ? undefined : value))),
    );
  };
  const rows = [];
  for (const [index, { name, resources, mutate }] of trials.entries()) {
    for (const resource of resources.map((each) => labelled(each, `t${index}`))) {
      const plain = await admit(resource);
      if (plain.refused) continue;
      // Built-in plugins, such as the one that adds tolerations to a Pod, run before policies do.
      const mutated = await mutate(resource.kind === 'Pod' ? { ...resource, spec: plain.spec } : resource);
      if (!mutated) continue;
      const expected = comparable(await admit(mutated));
      rows.push({ name, resource, expected, isChanged: !isDeepStrictEqual(expected, comparable(plain)) });
    }
  }
  for (const [index, { converted }] of trials.entries()) await cluster.apply(confined(converted, `t${index}`));
  // The server takes up policies in the order in which they were written.
  await cluster.apply(confined(SENTINEL, 'last'));
  const probe = labelled({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'probe' } }, 'last');
  await eventually(async () => (await admit(probe)).immutable === true);
  for (const row of rows) {
    const answer = await admit(row.resource);
    Object.assign(row, { actual: comparable(answer), refusal: answer.refused });
  }
  return rows;
}
