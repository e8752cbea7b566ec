// A witness must be a manifest that the API server accepts. With THYRA_WITNESSES, this checks the file that
// `scripts/measure-prove.js --witnesses` wrote, in place of the witnesses for the samples.
import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { asDocuments } from '../../scripts/measure-prove/oracle.js';
import { builtinDiscovery } from '../../src/kube/builtin.ts';
import { kindOf } from '../../src/kube/resource.ts';
import { findExamples } from '../../src/prove/examples.ts';
import { classic, deny, SAMPLES } from '../prove/policies.ts';
import { startControlPlane } from './control-plane.js';

const KINDS = [
  'CronJob',
  'DaemonSet',
  'Deployment',
  'Ingress',
  'Job',
  'Namespace',
  'PersistentVolume',
  'PersistentVolumeClaim',
  'ReplicationController',
  'Role',
  'RoleBinding',
  'Service',
  'StatefulSet',
];
const file = process.env.THYRA_WITNESSES;
let cluster;

beforeAll(async () => {
  cluster = await startControlPlane();
});
afterAll(() => cluster?.stop());

function witnesses() {
  if (file)
    return readFileSync(file, 'utf8')
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
  const sets = [
    ...Object.values(SAMPLES),
    ...KINDS.map((kind) => [classic(deny('{{ request.name }}', 'Equals', 'a'), kind)]),
  ];
  const withOrigin = (document, index) => ({ ...document, origin: { file: 'policy.yaml', text: '', index } });
  return sets.flatMap((values) => findExamples(asDocuments(values).map(withOrigin), { timeout: 240_000 }).examples);
}

test('the API server accepts the objects of the witnesses', async () => {
  const refusals = [];
  const seen = new Set();
  for (const { object, label } of witnesses()) {
    const row = builtinDiscovery().findKind(kindOf(object));
    const key = JSON.stringify(object);
    // A Pod with an ephemeral container comes about only by an update.
    if (!row || seen.has(key) || key.includes('"ephemeralContainers"')) continue;
    seen.add(key);
    const { namespace } = object.metadata;
    if (namespace) {
      await cluster.send('POST', '/api/v1/namespaces', {
        apiVersion: 'v1',
        kind: 'Namespace',
        metadata: { name: namespace },
      });
      const name = object.spec?.serviceAccountName || 'default';
      await cluster.send('POST', `/api/v1/namespaces/${namespace}/serviceaccounts`, {
        apiVersion: 'v1',
        kind: 'ServiceAccount',
        metadata: { name },
      });
    }
    const path = `/${row.group ? 'apis' : 'api'}/${object.apiVersion}${namespace ? `/namespaces/${namespace}` : ''}/${row.resource}`;
    const { body } = await cluster.send('POST', `${path}?dryRun=All&fieldValidation=Strict`, object);
    // What the cluster holds or lacks, such as a PriorityClass, is no fault of the manifest.
    if (body.kind === 'Status' && !['AlreadyExists', 'Forbidden'].includes(body.reason))
      refusals.push(`${label ?? key}: ${body.message}`);
  }
  if (file)
    console.log(
      `The API server accepted ${seen.size - refusals.length} of ${seen.size} distinct objects.\n${refusals.join('\n')}`,
    );
  expect(seen.size).toBeGreaterThan(50);
  expect(refusals.slice(file ? seen.size * 0.05 : 0)).toEqual([]);
});
