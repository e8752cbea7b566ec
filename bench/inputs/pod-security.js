// The 18 checks of Kubernetes' Pod Security Standards, baseline and restricted, for Linux Pods. Each is written twice:
// as the `validate` of a classic rule, and as a CEL expression. `rego/admission.rego` has them a third time.

const CAPABILITIES =
  'AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE SETFCAP SETGID SETPCAP SETUID SYS_CHROOT';
const VOLUME_FIELDS = 'name configMap csi downwardAPI emptyDir ephemeral image persistentVolumeClaim projected secret';
const SELINUX_TYPES = 'container_t container_init_t container_kvm_t container_engine_t';
const CONFINED = 'RuntimeDefault Localhost';
const SYSCTLS = [
  'kernel.shm_rmid_forced',
  ...'ip_local_port_range ip_local_reserved_ports ip_unprivileged_port_start ping_group_range tcp_syncookies tcp_fin_timeout tcp_keepalive_time tcp_keepalive_intvl tcp_keepalive_probes'
    .split(' ')
    .map((name) => `net.ipv4.${name}`),
].join(' ');
const PROBES = ['livenessProbe', 'readinessProbe', 'startupProbe'];
const LOCAL_PROBE = { '=(httpGet)': { 'X(host)': 'null' }, '=(tcpSocket)': { 'X(host)': 'null' } };

const anyOf = (words) => words.replaceAll(' ', ' | ');
const celList = (words) => `['${words.replaceAll(' ', "', '")}']`;

const ALL_CONTAINERS = 'request.object.spec.[containers, initContainers, ephemeralContainers][]';
const inContainers = (shape) => ({
  containers: [shape],
  '=(initContainers)': [shape],
  '=(ephemeralContainers)': [shape],
});
const ifSet = (fields) => ({ '=(securityContext)': fields });
const onPodAndContainers = (fields) => ({ pattern: { spec: { ...ifSet(fields), ...inContainers(ifSet(fields)) } } });
const denyIf = (key, operator, value) => ({
  deny: { conditions: { any: [{ key: `{{ ${key} }}`, operator, value }] } },
});

/** The Pod sets the fields and no container undoes that, or else every container sets them. */
const setOrInherited = (required, optional) => ({
  anyPattern: [
    { spec: { securityContext: required, ...inContainers(ifSet(optional)) } },
    { spec: { ...ifSet(optional), ...inContainers({ securityContext: required }) } },
  ],
});

const everyContainer = (test) => `variables.containers.all(c, ${test})`;
const podAndEveryContainer = (test) => `${test('object.spec')} && ${everyContainer(test('c'))}`;
const celSetOrInherited = (path, unset, good) =>
  `${podAndEveryContainer((owner) => `${owner}.?${path}.orValue(${good.example}) ${good.test}`)} && ` +
  `(object.spec.?${path}.orValue(${unset}) ${good.test} || ${everyContainer(`c.?${path}.hasValue()`)})`;

const CHECKS = {
  'no-host-process': {
    message: 'Windows HostProcess containers are not allowed.',
    classic: onPodAndContainers({ '=(windowsOptions)': { '=(hostProcess)': false } }),
    cel: podAndEveryContainer((owner) => `!${owner}.?securityContext.?windowsOptions.?hostProcess.orValue(false)`),
  },
  'no-host-namespaces': {
    message: "A Pod may not share the node's network, process or IPC namespace.",
    classic: { pattern: { spec: { '=(hostNetwork)': false, '=(hostPID)': false, '=(hostIPC)': false } } },
    cel: ['hostNetwork', 'hostPID', 'hostIPC'].map((field) => `!object.spec.?${field}.orValue(false)`).join(' && '),
  },
  'no-privileged': {
    message: 'A container may not be privileged.',
    classic: { pattern: { spec: inContainers(ifSet({ '=(privileged)': false })) } },
    cel: everyContainer('!c.?securityContext.?privileged.orValue(false)'),
  },
  'default-capabilities': {
    message: "A container may add only the runtime's default capabilities.",
    classic: denyIf(`${ALL_CONTAINERS}.securityContext.capabilities.add[]`, 'AnyNotIn', CAPABILITIES.split(' ')),
    cel: everyContainer(
      `c.?securityContext.?capabilities.?add.orValue([]).all(name, name in ${celList(CAPABILITIES)})`,
    ),
  },
  'no-host-paths': {
    message: 'A Pod may not mount a path of the node.',
    classic: { pattern: { spec: { '=(volumes)': [{ 'X(hostPath)': 'null' }] } } },
    cel: 'object.spec.?volumes.orValue([]).all(volume, !has(volume.hostPath))',
  },
  'no-host-ports': {
    message: 'A container may not take a port of the node.',
    classic: { pattern: { spec: inContainers({ '=(ports)': [{ '=(hostPort)': 0 }] }) } },
    cel: everyContainer('c.?ports.orValue([]).all(port, port.?hostPort.orValue(0) == 0)'),
  },
  'no-probe-hosts': {
    message: 'A probe may not name another host.',
    classic: {
      pattern: { spec: inContainers(Object.fromEntries(PROBES.map((probe) => [`=(${probe})`, LOCAL_PROBE]))) },
    },
    cel: everyContainer(
      PROBES.flatMap((probe) => ['httpGet', 'tcpSocket'].map((way) => `!c.?${probe}.?${way}.?host.hasValue()`)).join(
        ' && ',
      ),
    ),
  },
  'apparmor-confined': {
    message: 'AppArmor may not be turned off.',
    classic: onPodAndContainers({ '=(appArmorProfile)': { type: anyOf(CONFINED) } }),
    cel: podAndEveryContainer(
      (owner) => `${owner}.?securityContext.?appArmorProfile.?type.orValue('Localhost') in ${celList(CONFINED)}`,
    ),
  },
  'standard-selinux': {
    message: 'SELinux options may name only a container type, and no user or role.',
    classic: onPodAndContainers({
      '=(seLinuxOptions)': { '=(type)': anyOf(SELINUX_TYPES), 'X(user)': 'null', 'X(role)': 'null' },
    }),
    cel: podAndEveryContainer((owner) => {
      const options = `${owner}.?securityContext.?seLinuxOptions`;
      const type = `${options}.?type.orValue('container_t') in ${celList(SELINUX_TYPES)}`;
      return `${type} && !${options}.?user.hasValue() && !${options}.?role.hasValue()`;
    }),
  },
  'masked-proc': {
    message: 'A container must keep the default masks of /proc.',
    classic: { pattern: { spec: inContainers(ifSet({ '=(procMount)': 'Default' })) } },
    cel: everyContainer("c.?securityContext.?procMount.orValue('Default') == 'Default'"),
  },
  'seccomp-confined': {
    message: 'Seccomp may not be turned off.',
    classic: onPodAndContainers({ '=(seccompProfile)': { type: anyOf(CONFINED) } }),
    cel: podAndEveryContainer(
      (owner) => `${owner}.?securityContext.?seccompProfile.?type.orValue('Localhost') in ${celList(CONFINED)}`,
    ),
  },
  'safe-sysctls': {
    message: 'A Pod may set only the sysctls that cannot affect its neighbours.',
    classic: { pattern: { spec: ifSet({ '=(sysctls)': [{ name: anyOf(SYSCTLS) }] }) } },
    cel: `object.spec.?securityContext.?sysctls.orValue([]).all(sysctl, sysctl.name in ${celList(SYSCTLS)})`,
  },
  'plain-volumes': {
    message: 'A Pod must reach storage through a claim.',
    classic: denyIf('request.object.spec.volumes[].keys(@)[] || `[]`', 'AnyNotIn', VOLUME_FIELDS.split(' ')),
    cel: `object.spec.?volumes.orValue([]).all(volume, ${VOLUME_FIELDS.split(' ')
      .slice(1)
      .map((type) => `has(volume.${type})`)
      .join(' || ')})`,
  },
  'no-escalation': {
    message: 'Each container must set allowPrivilegeEscalation to false.',
    classic: { pattern: { spec: inContainers({ securityContext: { allowPrivilegeEscalation: false } }) } },
    cel: everyContainer('!c.?securityContext.?allowPrivilegeEscalation.orValue(true)'),
  },
  'non-root-required': {
    message: 'The Pod, or each of its containers, must set runAsNonRoot to true.',
    classic: setOrInherited({ runAsNonRoot: true }, { '=(runAsNonRoot)': true }),
    cel: celSetOrInherited('securityContext.?runAsNonRoot', false, { example: true, test: '== true' }),
  },
  'no-user-zero': {
    message: 'runAsUser may not be 0.',
    classic: onPodAndContainers({ '=(runAsUser)': '>0' }),
    cel: podAndEveryContainer((owner) => `${owner}.?securityContext.?runAsUser.orValue(1) > 0`),
  },
  'seccomp-required': {
    message: 'The Pod, or each of its containers, must name a seccomp profile.',
    classic: setOrInherited(
      { seccompProfile: { type: anyOf(CONFINED) } },
      { '=(seccompProfile)': { type: anyOf(CONFINED) } },
    ),
    cel: celSetOrInherited('securityContext.?seccompProfile.?type', "''", {
      example: "'Localhost'",
      test: `in ${celList(CONFINED)}`,
    }),
  },
  'capabilities-dropped': {
    message: 'Each container must drop ALL capabilities, and may add back only NET_BIND_SERVICE.',
    classic: {
      foreach: [
        denyIf("contains(element.securityContext.capabilities.drop || `[]`, 'ALL')", 'Equals', false),
        denyIf('element.securityContext.capabilities.add || `[]`', 'AnyNotIn', ['NET_BIND_SERVICE']),
      ].map((check) => ({ list: ALL_CONTAINERS, ...check })),
    },
    cel: everyContainer(
      "'ALL' in c.?securityContext.?capabilities.?drop.orValue([]) && " +
        "c.?securityContext.?capabilities.?add.orValue([]).all(name, name == 'NET_BIND_SERVICE')",
    ),
  },
};

function clusterPolicy(name, { message, classic }) {
  const match = { any: [{ resources: { kinds: ['Pod'], operations: ['CREATE', 'UPDATE'] } }] };
  const rules = [{ name, match, validate: { failureAction: 'Enforce', message, ...classic } }];
  return { apiVersion: 'kyverno.io/v1', kind: 'ClusterPolicy', metadata: { name }, spec: { rules } };
}

function validatingPolicy(name, { message, cel }) {
  const pods = { apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE', 'UPDATE'], resources: ['pods'] };
  const containers =
    'object.spec.containers + object.spec.?initContainers.orValue([]) + object.spec.?ephemeralContainers.orValue([])';
  const spec = {
    validationActions: ['Deny'],
    matchConstraints: { resourceRules: [pods] },
    ...(cel.includes('variables.') && { variables: [{ name: 'containers', expression: containers }] }),
    validations: [{ expression: cel, message }],
  };
  return { apiVersion: 'policies.kyverno.io/v1beta1', kind: 'ValidatingPolicy', metadata: { name }, spec };
}

/** One policy for each check, set to deny: ClusterPolicies, or with `cel` ValidatingPolicies. */
export function podSecurityPolicies({ cel = false } = {}) {
  const policies = Object.entries(CHECKS).map(([name, check]) => (cel ? validatingPolicy : clusterPolicy)(name, check));
  // The copy shares no part between places, as a policy that was read from a file does not.
  return JSON.parse(JSON.stringify(policies));
}
