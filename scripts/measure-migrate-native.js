// Converts a library's mutate policies to MutatingAdmissionPolicies, and has a real API server run them on the
// library's test resources. Fails if it refuses one, or mutates a resource otherwise than the original does in Thyra:
//   node scripts/measure-migrate-native.js CORPUS
import { isDeepStrictEqual } from 'node:util';
import { startControlPlane } from '../test/cluster/control-plane.js';
import { compareOnApiServer } from '../test/cluster/native/mutations.js';
import { classicPolicies, definitionsIn } from './measure-migrate/library.js';
import {
  admissionFor,
  catalogOf,
  compile,
  convertPolicy,
  evaluate,
  meaningOf,
  noPorts,
} from './measure-migrate/product.js';

const [corpus] = process.argv.slice(2);
if (!corpus) throw new Error('name the folder that holds library/ and expected.jsonl');

const metadata = { name: 'sample', namespace: 'default' };
const spec = {
  initContainers: [{ name: 'setup', image: 'example.com/setup:1' }],
  containers: [
    {
      name: 'app',
      image: 'nginx:1',
      env: [{ name: 'A', value: 'b' }],
      volumeMounts: [{ name: 'host', mountPath: '/host' }],
    },
  ],
  volumes: [
    { name: 'host', hostPath: { path: '/' } },
    { name: 'tmp', emptyDir: {} },
  ],
};
const selector = { matchLabels: { app: 'sample' } };
const template = { metadata: { labels: selector.matchLabels }, spec };
/** These are tried on every policy, since many have no test. */
const SAMPLES = [
  { apiVersion: 'v1', kind: 'Pod', metadata, spec },
  {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { ...metadata, name: 'repeats' },
    spec: {
      containers: [
        {
          name: 'app',
          image: 'a',
          env: [
            { name: 'A', value: '1' },
            { name: 'A', value: '2' },
          ],
        },
      ],
    },
  },
  { apiVersion: 'apps/v1', kind: 'Deployment', metadata, spec: { selector, template } },
];

const definitions = definitionsIn(corpus);
const catalog = catalogOf(definitions);
const cluster = await startControlPlane();
try {
  const { userInfo } = (await cluster.create({ apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview' }))
    .status;
  const ports = {
    ...noPorts,
    getResource: (ref) => cluster.get({ ...ref, metadata: { name: ref.name } }),
    apiCall: ({ path }) => cluster.request('GET', path),
  };
  const trials = [];
  for (const { file, policy, cases } of classicPolicies(corpus, /./)) {
    if (!policy.spec.rules?.some(({ mutate }) => mutate)) continue;
    const converted = convertPolicy({ value: policy }, { to: 'native', catalog, check: false }).resources;
    if (converted.length === 0) continue;
    const set = compile([{ value: policy }]);
    const mutate = async (resource) => {
      const admission = admissionFor(resource, catalog.discovery, { userInfo });
      const { patched, results } = await evaluate(set, { admission, phases: ['mutate'] }, ports);
      return results.some(({ outcome }) => outcome.status === 'error') ? undefined : patched;
    };
    const resources = [...cases.flatMap((each) => each.resources), ...SAMPLES].map((each) => ({
      ...each,
      metadata: {
        ...each.metadata,
        ...(catalog.discovery.findKind({ kind: each.kind })?.namespaced && {
          namespace: each.metadata.namespace ?? 'default',
        }),
      },
    }));
    trials.push({
      name: file,
      converted: converted.filter(({ kind }) => kind.startsWith('Mutating')),
      resources,
      mutate,
    });
  }
  const used = trials.flatMap(({ resources }) => resources);
  for (const name of new Set(used.flatMap((each) => each.metadata.namespace ?? [])))
    await cluster.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } });
  await cluster.apply(definitions.filter((crd) => used.some(({ kind }) => kind === crd.spec?.names.kind)));
  const rows = await compareOnApiServer(cluster, trials, meaningOf);
  const wrong = rows.filter(({ actual, expected }) => !isDeepStrictEqual(actual, expected));
  for (const { name, resource, actual, expected, refusal } of wrong)
    console.log(
      `${name} on ${resource.kind} ${resource.metadata.name}:\n  want ${JSON.stringify(expected)}\n  got  ${refusal ?? JSON.stringify(actual)}`,
    );
  const changed = rows.filter(({ isChanged }) => isChanged);
  console.log(
    `the API server accepted ${trials.length} policies, and agreed on ${rows.length - wrong.length} of ${rows.length} resources; ` +
      `${new Set(changed.map(({ name }) => name)).size} of the policies changed ${changed.length} of those`,
  );
  process.exitCode = wrong.length > 0 ? 1 : 0;
} finally {
  await cluster.stop();
}
