import { loadAll } from 'js-yaml';
import { afterAll, expect, test } from 'vitest';
import manifest from '../../../package.json' with { type: 'json' };
import { runThyra } from '../thyra.js';
import { outputOf, prepareChart } from './helm.js';

const chart = await prepareChart();
afterAll(chart.remove);

const byName = (text) =>
  Object.fromEntries(
    loadAll(text)
      .filter(Boolean)
      .map((object) => [`${object.kind} ${object.metadata.name}`, object]),
  );
const render = async (...args) => byName(await chart.helm('template', 'thyra', chart.path, '-n', 'thyra', ...args));

test.each([
  ['the defaults', [], []],
  ['shadow mode', ['--shadow'], ['--set', 'shadow=true']],
  ['no report CRDs', ['--no-report-crds'], ['--set', 'crds.policyReports=false,crds.openReports=false']],
  [
    'other choices',
    ['--name=kyverno', '--namespace=1', '--image=team/thyra:7', '--replicas=3', '--no-crds'],
    ['-n', '1', '--set', 'name=kyverno,image=team/thyra:7,replicas=3,crds.install=false'],
  ],
])('the chart and `thyra install` give the same objects for %s', async (_, flags, values) => {
  const printed = Object.values(byName(await outputOf(runThyra('install', ...flags))));
  const expected = printed.filter(({ kind }) => kind !== 'Namespace');
  const rendered = await render(...values);
  expect(Object.keys(rendered)).toHaveLength(expected.length);
  for (const object of expected) expect(rendered[`${object.kind} ${object.metadata.name}`]).toEqual(object);
});

test('the chart passes helm lint, and has the version of the package', async () => {
  await chart.helm('lint', '--strict', chart.path, '--set', 'crds.install=false');
  const [{ version, appVersion }] = loadAll(await chart.helm('show', 'chart', chart.path));
  expect([version, appVersion]).toEqual([manifest.version, manifest.version]);
});

test('optional values reach their objects, and text stays text', async () => {
  const values = {
    crds: { install: false },
    serviceMonitor: { enabled: true, labels: { release: 'prometheus' } },
    settings: { excludeGroups: 'a: b\n#c', generateSuccessEvents: true, webhookLabels: { team: 'x' } },
    extraArgs: ['--exception-namespaces=*'],
    tlsSecret: 'issued',
    rbac: { view: false, generate: false, tenantPolicies: true },
    podDisruptionBudget: { enabled: false },
    tolerations: [{ operator: 'Exists' }],
  };
  const objects = await render('--set-json', JSON.stringify(values));
  expect(objects['ServiceMonitor thyra']).toMatchObject({
    metadata: { namespace: 'thyra', labels: { release: 'prometheus' } },
    spec: { endpoints: [{ port: objects['Service thyra-svc-metrics'].spec.ports[0].name }] },
  });
  expect(objects['ConfigMap thyra'].data).toEqual({
    excludeGroups: 'a: b\n#c',
    generateSuccessEvents: 'true',
    webhookLabels: '{"team":"x"}',
  });
  const pod = objects['Deployment thyra'].spec.template.spec;
  expect(pod.containers[0].args.slice(-2)).toEqual(['--tls-secret=issued', '--exception-namespaces=*']);
  expect(pod.tolerations).toEqual(values.tolerations);
  expect(objects['Role thyra'].rules).toContainEqual(expect.objectContaining({ resourceNames: ['issued'] }));
  expect(objects['ClusterRole thyra:tenant'].rules[0].resources).not.toContain('policyexceptions');
  for (const gone of ['ClusterRoleBinding thyra:view', 'ClusterRole thyra:generate', 'PodDisruptionBudget thyra']) {
    expect(Object.keys(objects)).not.toContain(gone);
  }
});

test('the values for networks, authorities and controllers reach the Pod', async () => {
  const values = {
    crds: { install: false },
    hostNetwork: true,
    ports: { webhook: 9444, metrics: 8001 },
    service: { port: 8443 },
    caBundle: { data: 'PEM\ntext' },
    exceptionNamespaces: [],
    registrySecrets: ['a', 'b'],
    controllers: { cleanup: false },
    autoscaling: { enabled: true, minReplicas: 3 },
    podDisruptionBudget: { minAvailable: '50%' },
  };
  const objects = await render('--set-json', JSON.stringify(values));
  const { replicas, strategy, template } = objects['Deployment thyra'].spec;
  const [{ args, env, ports, volumeMounts }] = template.spec.containers;
  expect([replicas, strategy.rollingUpdate.maxUnavailable]).toEqual([undefined, 1]);
  expect(template.spec).toMatchObject({ hostNetwork: true, dnsPolicy: 'ClusterFirstWithHostNet' });
  expect(ports.map(({ containerPort }) => containerPort)).toEqual([9444, 8001]);
  const flags = '--listen=:9444 --service-port=8443 --exception-namespaces= --image-pull-secrets=a,b --no-cleanup';
  expect(args).toEqual(expect.arrayContaining(flags.split(' ')));
  expect(env).toContainEqual({ name: 'NODE_EXTRA_CA_CERTS', value: `${volumeMounts[1].mountPath}/ca.crt` });
  expect(objects[`ConfigMap ${template.spec.volumes[1].configMap.name}`].data).toEqual({ 'ca.crt': 'PEM\ntext' });
  expect(objects['PodDisruptionBudget thyra'].spec).not.toHaveProperty('maxUnavailable');
});

// `helm upgrade --reuse-values` renders the new templates with the old release's values and none of the new defaults.
test('without the values that version 0.1.0 lacked, the chart gives the same objects', async () => {
  const newer = `handover callers envFrom controllers caBundle hostNetwork dnsPolicy dnsConfig ports service networkPolicy autoscaling
    flowSchema prometheusRule grafana securityContext registrySecrets initContainers extraContainers crds.guard
    crds.policyReports crds.openReports podDisruptionBudget.maxUnavailable rbac.clusterRoles rbac.cleanupClusterRoles`;
  const removed = newer.split(/\s+/).map((key) => `${key}=null`);
  expect(await render('--set', removed.join())).toEqual(await render());
});

test.each([
  ['handover.enabled=true,name=gate', 'sorts after kyverno'],
  ['handover.enabled=true,shadow=true', 'exclude each other'],
  ['shadow=true,name=kyverno', "Kyverno's own objects"],
  ['name=Thyra', 'lower-case'],
  ['shadwo=true', 'shadwo'],
  ['replicas=0', 'replicas'],
])('the chart refuses %s', async (values, reason) => {
  await expect(render('--set', `crds.install=false,${values}`)).rejects.toThrow(reason);
});
