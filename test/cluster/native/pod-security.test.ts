import { readFileSync } from 'node:fs';
import { globSync } from 'tinyglobby';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { workload as makeWorkload, podSecurityPolicies } from '../../../bench/inputs.js';
import { convertPolicy } from '../../../src/convert/convert.ts';
import { parseYaml } from '../../../src/values/yaml.ts';
import { findCorpus } from '../../corpus.js';
import { startControlPlane } from '../control-plane.js';
import { eventually } from '../eventually.js';
import { configuration } from '../server/fixtures.ts';
import { enforce, installCrds, startThyra } from '../thyra.js';

const corpus = findCorpus();
const AT_ONCE = 8;
const DRY = '?dryRun=All';

const libraryPolicies = () =>
  globSync('library/pod-security/{baseline,restricted}/*/*.yaml', { cwd: corpus, absolute: true })
    .filter((path) => !/artifacthub/.test(path))
    .map((path) => parseYaml(readFileSync(path, 'utf8').replaceAll(/(ailureAction): [Aa]udit/g, '$1: Enforce')));

// Kyverno's own policies are the better evidence. Without them, the test takes the same checks as the benchmarks do.
const policies = corpus ? libraryPolicies() : podSecurityPolicies();
const workload = makeWorkload(500);
const stored = [
  ...workload.filter(({ kind }) => kind === 'Pod').slice(0, 40),
  ...workload.filter(({ kind }) => kind === 'Deployment').slice(0, 20),
].map((each) => ({ ...each, metadata: { ...each.metadata, name: `stored-${each.metadata.name}` } }));

let cluster;
let thyra;

beforeAll(async () => {
  cluster = await startControlPlane({ controllers: true });
  await installCrds(cluster);
  for (const name of new Set(workload.map(({ metadata }) => metadata.namespace))) {
    await cluster.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } });
    await cluster.apply({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'default', namespace: name } });
  }
  for (const each of stored) await cluster.create(each);
  thyra = await startThyra(cluster, { flags: ['--no-background-scan', '--report-api=none'] });
});
afterAll(() => Promise.all([thyra?.stop(), cluster?.stop()]));

async function requests() {
  const all = [];
  const add = (action, { metadata }, ...request) => all.push({ action, name: metadata.name, request });
  for (const each of workload) add('create', each, 'POST', (await cluster.collectionPath(each)) + DRY, each);
  for (const each of stored) {
    const path = await cluster.pathOf(each);
    add('label', each, 'PATCH', path + DRY, { metadata: { labels: { changed: 'yes' } } });
    add('delete', each, 'DELETE', path + DRY);
    if (each.kind === 'Pod') {
      const spec = {
        ephemeralContainers: [{ name: 'debug', image: 'debug:1', securityContext: { privileged: true } }],
      };
      add('debug', each, 'PATCH', `${path}/ephemeralcontainers${DRY}`, { spec });
    } else {
      add('worsen', each, 'PATCH', path + DRY, { spec: { template: { spec: { hostIPC: true } } } });
    }
  }
  return all;
}

/** The refusal of each request, or nothing where it is admitted. */
async function answers(all, wording) {
  const found = [];
  const next = all.entries();
  const work = async () => {
    for (const [index, { request }] of next) {
      const { status, body } = await cluster.send(...request);
      if (status >= 300) expect(body.message).toMatch(wording);
      found[index] = status < 300 ? undefined : body.message;
    }
  };
  await Promise.all(Array.from({ length: AT_ONCE }, work));
  return found;
}

test('the Pod Security policies in native form decide as the webhook does, with the webhook gone', async () => {
  expect(policies).toHaveLength(18);
  const all = await requests();
  await cluster.apply(policies);
  for (const policy of policies) await enforce(cluster, policy);
  const expected = await answers(all, /admission webhook .* denied the request/);
  await thyra.stop();
  await cluster.delete(configuration('kyverno-resource-validating-webhook-cfg'));

  const sourceOf = new Map();
  for (const value of policies) {
    const { resources, diagnostics } = convertPolicy({ value }, { to: 'native', check: false });
    expect(diagnostics.map(({ message }) => message)).toEqual([]);
    for (const { metadata } of resources) sourceOf.set(metadata.name, value.metadata.name);
    await cluster.apply(resources);
  }
  const checked = await eventually(
    async () => {
      const loaded = await cluster.list('admissionregistration.k8s.io/v1', 'ValidatingAdmissionPolicy');
      return loaded.every(({ status }) => status.typeChecking) && loaded;
    },
    { timeout: 200_000 },
  );
  expect(checked.flatMap(({ status }) => status.typeChecking.expressionWarnings ?? [])).toEqual([]);
  await untilAllActive();

  const found = await answers(all, /ValidatingAdmissionPolicy .* denied request: (?!.*resulted in error)/);
  const denied = (list) => all.filter((_, index) => list[index]).map(({ action, name }) => `${action} ${name}`);
  expect(denied(found)).toEqual(denied(expected));
  // The API server names only the first policy that denies, and the webhook names them all.
  for (const [index, message] of found.entries()) {
    if (message) expect(expected[index]).toContain(`\n${sourceOf.get(/Policy '([^']+)'/.exec(message)[1])}:`);
  }

  const count = (action, list = expected) => all.filter((each, index) => each.action === action && list[index]).length;
  const actions = [...new Set(all.map(({ action }) => action))];
  console.log(actions.map((action) => `${action}: ${count(action)} of ${count(action, all)} denied`).join('\n'));
  expect(count('create')).toBeGreaterThan(100);
  expect(count('create')).toBeLessThan(200);
  expect(stored.some(({ metadata }) => denied(expected).includes(`create ${metadata.name.slice(7)}`))).toBe(true);
  expect([count('label'), count('delete')]).toEqual([0, 0]);
  expect(Math.min(count('debug'), count('worsen'))).toBeGreaterThan(0);
});

/** The API server loads its policies together, so once a later one denies, the earlier ones are active. */
async function untilAllActive() {
  const [apiVersion, metadata] = ['admissionregistration.k8s.io/v1', { name: 'last' }];
  const rule = { apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['secrets'] };
  const spec = { matchConstraints: { resourceRules: [rule] }, validations: [{ expression: 'false' }] };
  const binding = { policyName: 'last', validationActions: ['Deny'] };
  await cluster.apply([
    { apiVersion, kind: 'ValidatingAdmissionPolicy', metadata, spec },
    { apiVersion, kind: 'ValidatingAdmissionPolicyBinding', metadata, spec: binding },
  ]);
  const secret = { apiVersion: 'v1', kind: 'Secret', metadata };
  await eventually(() => expect(cluster.create(secret, { dryRun: 'All' })).rejects.toThrow("'last'"));
}
