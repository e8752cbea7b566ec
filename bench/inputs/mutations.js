// Six classic policies that change Pods, with each way of writing a mutation: merges, anchors, JSON Patch and foreach.

const eachContainer = (fields, more) => ({
  foreach: [
    {
      list: 'request.object.spec.containers',
      ...more,
      patchStrategicMerge: { spec: { containers: [{ '(name)': '{{ element.name }}', ...fields }] } },
    },
  ],
});

const spot = { key: 'example.com/spot', operator: 'Exists', effect: 'NoSchedule' };
const isLegacy = { key: "{{ starts_with(element.image, 'legacy.example.net/') }}", operator: 'Equals', value: true };

const MUTATIONS = {
  'label-cost-centre': {
    patchStrategicMerge: { metadata: { labels: { '+(example.com/cost-centre)': '{{ request.namespace }}' } } },
  },
  'quiet-defaults': {
    patchStrategicMerge: {
      spec: {
        '+(automountServiceAccountToken)': false,
        '+(enableServiceLinks)': false,
        securityContext: { '+(fsGroup)': 4000 },
      },
    },
  },
  'pull-from-mirror-always': {
    patchStrategicMerge: { spec: { containers: [{ '(image)': 'mirror.example.org/*', imagePullPolicy: 'Always' }] } },
  },
  'tolerate-spot-nodes': {
    patchesJson6902: JSON.stringify([{ op: 'add', path: '/spec/tolerations', value: [spot] }]),
  },
  'request-a-minimum': eachContainer({ resources: { requests: { '+(cpu)': '25m', '+(ephemeral-storage)': '1Gi' } } }),
  'leave-legacy-registry': eachContainer(
    { image: "{{ replace_all(element.image, 'legacy.example.net', 'registry.example.com') }}" },
    { preconditions: { all: [isLegacy] } },
  ),
};

export const mutationPolicies = () =>
  Object.entries(MUTATIONS).map(([name, mutate]) => ({
    apiVersion: 'kyverno.io/v1',
    kind: 'ClusterPolicy',
    metadata: { name },
    spec: { rules: [{ name, match: { any: [{ resources: { kinds: ['Pod'] } }] }, mutate }] },
  }));
