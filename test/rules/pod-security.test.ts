import { describe, expect, test } from 'vitest';
import { compilePodSecurity } from '../../src/rules/classic/pod-security/compile.ts';
import { SourceLocation } from '../../src/runtime/source-location.ts';

const newLocation = () =>
  new SourceLocation({
    document: { value: {} },
    settings: { defaultRegistry: 'docker.io', spellDefaultRegistry: true },
    diagnostics: [],
  });

function judge(spec, resource, { operation = 'CREATE', excepted = [] } = {}) {
  const scope = { admission: { operation }, resource, rule: { name: 'pss' }, exceptions: [{ key: 'team/debug' }] };
  return compilePodSecurity(spec, newLocation())(scope, excepted);
}

const container = (securityContext = {}, more = {}) => ({
  name: 'app',
  image: 'nginx',
  securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: ['ALL'] }, ...securityContext },
  ...more,
});
const SAFE = { runAsNonRoot: true, seccompProfile: { type: 'RuntimeDefault' } };
const pod = (spec = {}, metadata = {}) => ({
  kind: 'Pod',
  metadata,
  spec: { containers: [container()], securityContext: SAFE, ...spec },
});
const podWith = (...args) => pod({ containers: [container(...args)] });
const restricted = { level: 'restricted', version: 'latest' };
const baseline = { level: 'baseline', version: 'latest' };
const APP_ARMOR = { annotations: { 'container.apparmor.security.beta.kubernetes.io/app': 'unconfined' } };

test('a confined Pod passes, and a deletion has no result', () => {
  expect(judge(restricted, pod())).toEqual({ status: 'pass', message: "Validation rule 'pss' passed." });
  expect(judge(restricted, pod({ hostPID: true }), { operation: 'DELETE' })).toBeUndefined();
});

test.each([
  ['appArmorProfile', pod({}, APP_ARMOR)],
  ['appArmorProfile', podWith({ appArmorProfile: { type: 'Unconfined' } })],
  ['capabilities_baseline', podWith({ capabilities: { add: ['SYS_ADMIN'] } })],
  ['hostNamespaces', pod({ hostIPC: true })],
  ['hostPathVolumes', pod({ volumes: [{ name: 'v', hostPath: { path: '/' } }] })],
  ['hostPorts', podWith({}, { ports: [{ hostPort: 0 }, { hostPort: 80 }] })],
  ['hostProbesAndHostLifecycle', podWith({}, { lifecycle: { preStop: { httpGet: { host: 'a.example' } } } })],
  ['privileged', pod({ ephemeralContainers: [container({ privileged: true })] })],
  ['privileged', podWith({ privileged: 'true' })],
  ['procMount', podWith({ procMount: 'Unmasked' })],
  ['seLinuxOptions', pod({ securityContext: { seLinuxOptions: { role: 'r' } } })],
  ['seccompProfile_baseline', podWith({ seccompProfile: { type: 'Unconfined' } })],
  ['sysctls', pod({ securityContext: { sysctls: [{ name: 'kernel.msgmax' }] } })],
  ['windowsHostProcess', pod({ initContainers: [container({ windowsOptions: { hostProcess: true } })] })],
])('baseline enforces %s (%#)', (id, resource) => expect(judge(baseline, resource).properties.controls).toBe(id));

test.each([
  ['allowPrivilegeEscalation', podWith({ allowPrivilegeEscalation: null })],
  ['capabilities_restricted', podWith({ capabilities: { drop: ['KILL'] } })],
  ['capabilities_restricted', podWith({ capabilities: { drop: ['ALL'], add: ['CHOWN'] } })],
  [
    'restrictedVolumes',
    pod({
      volumes: [
        { name: 'a', emptyDir: {} },
        { name: 'b', nfs: {} },
      ],
    }),
  ],
  ['runAsNonRoot', pod({ securityContext: { ...SAFE, runAsNonRoot: null } })],
  ['runAsUser', podWith({ runAsUser: 0 })],
  ['seccompProfile_restricted', pod({ securityContext: { runAsNonRoot: true } })],
])('only restricted enforces %s (%#)', (id, resource) => {
  expect(judge(restricted, resource).properties.controls).toBe(id);
  expect(judge(baseline, resource).status).toBe('pass');
});

test.each([
  [26, pod({ securityContext: { ...SAFE, sysctls: [{ name: 'net.ipv4.ip_local_reserved_ports' }] } })],
  [30, podWith({ seLinuxOptions: { type: 'container_engine_t' } })],
  [24, pod({ os: { name: 'windows' }, containers: [{ name: 'app' }] })],
])('v1.%i refuses what the next version allows', (minor, resource) => {
  expect(judge({ level: 'restricted', version: `v1.${minor}` }, resource).status).toBe('fail');
  expect(judge({ level: 'restricted', version: `v1.${minor + 1}` }, resource).status).toBe('pass');
});

test("a controller's failure names the field of its template", () => {
  const template = podWith({ capabilities: { add: ['SYS_TIME', 'CHOWN', 'NET_RAW'] } });
  const outcome = judge(baseline, { kind: 'Deployment', spec: { template } });
  expect(outcome.message).toBe(
    `Validation rule 'pss' failed. It violates PodSecurity "baseline:latest": (Forbidden reason: non-default capabilities, ` +
      'field error list: [spec.template.spec.containers[0].securityContext.capabilities.add is forbidden, ' +
      'forbidden values found: [NET_RAW SYS_TIME]])',
  );
  expect(outcome.violations[0].path.join('/')).toBe('spec/template/spec/containers/0/securityContext/capabilities/add');
  expect(JSON.parse(outcome.properties.controlsJSON)).toEqual([
    { ID: 'capabilities_baseline', Name: 'Capabilities', Images: ['docker.io/nginx:latest'] },
  ]);
});

test("a CronJob's annotations are those of its Pods", () => {
  const cronJob = { kind: 'CronJob', spec: { jobTemplate: { spec: { template: pod({}, APP_ARMOR) } } } };
  expect(judge(baseline, cronJob).status).toBe('fail');
});

test('what cannot be read as a Pod is an error', () => {
  expect(() => judge(baseline, { kind: 'Service' })).toThrow('could not find correct resource type');
  expect(() => judge(baseline, pod({ containers: { name: 'app' } }))).toThrow('containers is not a list');
  expect(() => judge(baseline, pod({ containers: [{ securityContext: [] }] }))).toThrow('securityContext is not a map');
  expect(() => judge(restricted, podWith({ runAsUser: '0' }))).toThrow('is not a number');
});

describe('an exclusion', () => {
  const adding = (...add) => podWith({ capabilities: { add } });
  const netAdmin = {
    controlName: 'Capabilities',
    images: ['ngin*'],
    restrictedField: 'spec.containers[*].securityContext.capabilities.add',
    values: ['NET_*'],
  };
  const statusWith = (exclusion, resource, spec = baseline) =>
    judge({ ...spec, exclude: [exclusion] }, resource).status;

  test('lifts only the control, images, field and values that it lists', () => {
    expect(statusWith(netAdmin, adding('NET_ADMIN'))).toBe('pass');
    expect(statusWith(netAdmin, adding('NET_ADMIN', 'SYS_ADMIN'))).toBe('fail');
    expect(statusWith({ ...netAdmin, images: ['redis'] }, adding('NET_ADMIN'))).toBe('fail');
    expect(statusWith(netAdmin, pod({ initContainers: adding('NET_ADMIN').spec.containers }))).toBe('fail');
    expect(statusWith({ controlName: 'Capabilities', images: ['*'] }, podWith({ privileged: true }))).toBe('fail');
  });

  test("keeps the Pod's fields apart from the containers'", () => {
    const rootPod = pod({ securityContext: { ...SAFE, runAsNonRoot: false } });
    const controlName = 'Running as Non-root';
    expect(statusWith({ controlName }, rootPod, restricted)).toBe('pass');
    expect(statusWith({ controlName, images: ['*'] }, rootPod, restricted)).toBe('fail');
    expect(statusWith({ controlName }, podWith({ runAsNonRoot: false }), restricted)).toBe('fail');
  });

  test("of one container's seccomp profile does not excuse another that has none", () => {
    const containers = [container({ seccompProfile: { type: 'Unconfined' } }), container({}, { image: 'redis' })];
    const resource = pod({ containers, securityContext: { runAsNonRoot: true } });
    expect(statusWith({ controlName: 'Seccomp', images: ['nginx'] }, resource, restricted)).toBe('fail');
  });

  test('from an exception makes a skip, if it leaves nothing', () => {
    expect(judge(baseline, adding('NET_ADMIN'), { excepted: [netAdmin] })).toEqual({
      status: 'skip',
      message: 'rule is skipped due to policy exceptions team/debug',
      exceptions: ['team/debug'],
    });
    expect(judge(baseline, adding('SYS_ADMIN'), { excepted: [netAdmin] }).status).toBe('fail');
    expect(judge(baseline, pod(), { excepted: [netAdmin] }).status).toBe('pass');
  });

  test.each([
    [{ controlName: 'Host Ports' }, 'images must be specified'],
    [{ controlName: 'Sysctls', images: ['*'] }, 'images must not be specified'],
    [{ controlName: 'Seccomp', values: ['x'] }, 'restrictedField is required'],
    [{ controlName: 'Seccomp', restrictedField: 'x' }, 'values is required'],
    [{ controlName: 'Volume Types' }, 'Invalid control name defined at the given level'],
  ])('is checked on load (%#)', (exclusion, message) => {
    const location = newLocation();
    compilePodSecurity({ ...baseline, exclude: [exclusion] }, location);
    expect(location.compilation.diagnostics).toMatchObject([
      { severity: 'error', message: expect.stringContaining(message) },
    ]);
  });
});
