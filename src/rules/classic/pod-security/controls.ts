import type { PodSecurity, PodSecurityExclusion } from '../../../policy/types.ts';
import type { Json } from '../../../values/json.ts';

/** A field, by its path from a Pod's spec or from a container. `[*]` is each item of a list. */
export interface Field {
  readonly path: string;
  /** The field must be unset or have one of these values. */
  readonly allowed?: readonly Json[];
  /** The field must not have one of these values. */
  readonly forbidden?: readonly Json[];
  /** It is a list, and `allowed` is about its items. */
  readonly list?: boolean;
  /** It is a list that must hold this. */
  readonly includes?: string;
  /** It may not be unset. */
  readonly required?: boolean;
}

export type Clause =
  | { readonly on: 'pod' | 'containers'; readonly fields: readonly Field[] }
  /** Each container must set the field, unless the Pod sets it: to one of `inherits`, where that is given. */
  | { readonly on: 'podOrContainers'; readonly path: string; readonly inherits?: readonly Json[] }
  | { readonly on: 'volumes'; readonly types: readonly string[] }
  /** The annotations whose keys match may only have these values. Both hold wildcards. */
  | { readonly on: 'annotations'; readonly keys: readonly string[]; readonly allowed: readonly string[] };

/** One check of the Pod Security Standards (kubernetes.io/docs/concepts/security/pod-security-standards). */
export interface Control {
  /** Reports give the control this name. */
  readonly id: string;
  /** An exclusion uses this name. A control with no name cannot be excluded. */
  readonly name?: PodSecurityExclusion['controlName'];
  readonly level: 'baseline' | 'restricted';
  /** Messages give the control this name. */
  readonly reason: string;
  /** Pods whose `spec.os.name` is `windows` are exempt. */
  readonly linuxOnly?: boolean;
  readonly clauses: readonly Clause[];
}

const words = (text: string): string[] => text.trim().split(/\s+/);

const DEFAULT_CAPABILITIES = words(`
  AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE SETFCAP SETGID SETPCAP SETUID SYS_CHROOT`);

const SAFE_VOLUMES = words('configMap csi downwardAPI emptyDir ephemeral image persistentVolumeClaim projected secret');

/** Each is listed under the minor version of Kubernetes that first allowed it. */
const SAFE_SYSCTLS = {
  0: `kernel.shm_rmid_forced net.ipv4.ip_local_port_range net.ipv4.tcp_syncookies net.ipv4.ping_group_range
      net.ipv4.ip_unprivileged_port_start`,
  27: 'net.ipv4.ip_local_reserved_ports',
  29: 'net.ipv4.tcp_keepalive_time net.ipv4.tcp_fin_timeout net.ipv4.tcp_keepalive_intvl net.ipv4.tcp_keepalive_probes',
  32: 'net.ipv4.tcp_rmem net.ipv4.tcp_wmem',
};
const SELINUX_TYPES = { 0: 'container_t container_init_t container_kvm_t', 31: 'container_engine_t' };

const HANDLERS = words('livenessProbe readinessProbe startupProbe lifecycle.postStart lifecycle.preStop');
const CONFINED_PROFILES = ['RuntimeDefault', 'Localhost'];
const SECCOMP = 'securityContext.seccompProfile.type';
const NON_ROOT = 'securityContext.runAsNonRoot';

const pod = (...fields: Field[]): Clause => ({ on: 'pod', fields });
const containers = (...fields: Field[]): Clause => ({ on: 'containers', fields });
const podAndContainers = (...fields: Field[]): Clause[] => [pod(...fields), containers(...fields)];

/**
 * In the order of Kyverno's messages. As in Kyverno, the version chooses what a control allows but never turns a
 * control off, and any level but `baseline` is `restricted`.
 */
export function controlsOf({ level, version }: PodSecurity): Control[] {
  const minor = version?.startsWith('v1.') ? Number(version.slice('v1.'.length)) : Infinity;
  return allControls(minor).filter((control) => level !== 'baseline' || control.level === 'baseline');
}

function allControls(minor: number): Control[] {
  const linuxOnly = minor >= 25;
  const byNow = (table: Readonly<Record<number, string>>): string[] =>
    Object.entries(table).flatMap(([since, names]) => (minor >= Number(since) ? words(names) : []));
  return [
    {
      id: 'allowPrivilegeEscalation',
      name: 'Privilege Escalation',
      level: 'restricted',
      reason: 'allowPrivilegeEscalation != false',
      linuxOnly,
      clauses: [containers({ path: 'securityContext.allowPrivilegeEscalation', allowed: [false], required: true })],
    },
    {
      id: 'appArmorProfile',
      name: 'AppArmor',
      level: 'baseline',
      reason: 'forbidden AppArmor profile',
      clauses: [
        ...podAndContainers({ path: 'securityContext.appArmorProfile.type', allowed: CONFINED_PROFILES }),
        {
          on: 'annotations',
          keys: ['container.apparmor.security.beta.kubernetes.io/*'],
          allowed: ['', 'runtime/default', 'localhost/*'],
        },
      ],
    },
    {
      id: 'capabilities_baseline',
      name: 'Capabilities',
      level: 'baseline',
      reason: 'non-default capabilities',
      clauses: [containers({ path: 'securityContext.capabilities.add', list: true, allowed: DEFAULT_CAPABILITIES })],
    },
    {
      id: 'capabilities_restricted',
      name: 'Capabilities',
      level: 'restricted',
      reason: 'unrestricted capabilities',
      linuxOnly,
      clauses: [
        containers({ path: 'securityContext.capabilities.drop', includes: 'ALL' }),
        containers({ path: 'securityContext.capabilities.add', list: true, allowed: ['NET_BIND_SERVICE'] }),
      ],
    },
    {
      id: 'hostNamespaces',
      name: 'Host Namespaces',
      level: 'baseline',
      reason: 'host namespaces',
      clauses: [pod(...words('hostNetwork hostPID hostIPC').map((path) => ({ path, allowed: [false] })))],
    },
    {
      id: 'hostPathVolumes',
      name: 'HostPath Volumes',
      level: 'baseline',
      reason: 'hostPath volumes',
      clauses: [pod({ path: 'volumes[*].hostPath', allowed: [] })],
    },
    {
      id: 'hostPorts',
      name: 'Host Ports',
      level: 'baseline',
      reason: 'hostPort',
      clauses: [containers({ path: 'ports[*].hostPort', allowed: [0] })],
    },
    {
      id: 'hostProbesAndHostLifecycle',
      level: 'baseline',
      reason: 'probe or lifecycle host',
      clauses: [
        containers(
          ...HANDLERS.flatMap((handler) =>
            ['httpGet', 'tcpSocket'].map((action) => ({ path: `${handler}.${action}.host`, allowed: [''] })),
          ),
        ),
      ],
    },
    {
      id: 'privileged',
      name: 'Privileged Containers',
      level: 'baseline',
      reason: 'privileged',
      clauses: [containers({ path: 'securityContext.privileged', allowed: [false] })],
    },
    {
      id: 'procMount',
      name: '/proc Mount Type',
      level: 'baseline',
      reason: 'procMount',
      clauses: [containers({ path: 'securityContext.procMount', allowed: ['Default'] })],
    },
    {
      id: 'restrictedVolumes',
      name: 'Volume Types',
      level: 'restricted',
      reason: 'restricted volume types',
      clauses: [{ on: 'volumes', types: SAFE_VOLUMES }],
    },
    {
      id: 'runAsNonRoot',
      name: 'Running as Non-root',
      level: 'restricted',
      reason: 'runAsNonRoot != true',
      clauses: [
        ...podAndContainers({ path: NON_ROOT, allowed: [true] }),
        { on: 'podOrContainers', path: NON_ROOT, inherits: [true] },
      ],
    },
    {
      id: 'runAsUser',
      name: 'Running as Non-root user',
      level: 'restricted',
      reason: 'runAsUser=0',
      clauses: podAndContainers({ path: 'securityContext.runAsUser', forbidden: [0] }),
    },
    {
      id: 'seLinuxOptions',
      name: 'SELinux',
      level: 'baseline',
      reason: 'seLinuxOptions',
      clauses: podAndContainers(
        { path: 'securityContext.seLinuxOptions.type', allowed: ['', ...byNow(SELINUX_TYPES)] },
        { path: 'securityContext.seLinuxOptions.user', allowed: [''] },
        { path: 'securityContext.seLinuxOptions.role', allowed: [''] },
      ),
    },
    {
      id: 'seccompProfile_baseline',
      name: 'Seccomp',
      level: 'baseline',
      reason: 'seccompProfile',
      clauses: podAndContainers({ path: SECCOMP, allowed: CONFINED_PROFILES }),
    },
    {
      id: 'seccompProfile_restricted',
      name: 'Seccomp',
      level: 'restricted',
      reason: 'seccompProfile',
      linuxOnly,
      clauses: [
        ...podAndContainers({ path: SECCOMP, allowed: CONFINED_PROFILES }),
        { on: 'podOrContainers', path: SECCOMP },
      ],
    },
    {
      id: 'sysctls',
      name: 'Sysctls',
      level: 'baseline',
      reason: 'forbidden sysctls',
      clauses: [pod({ path: 'securityContext.sysctls[*].name', allowed: byNow(SAFE_SYSCTLS) })],
    },
    {
      id: 'windowsHostProcess',
      name: 'HostProcess',
      level: 'baseline',
      reason: 'hostProcess',
      clauses: podAndContainers({ path: 'securityContext.windowsOptions.hostProcess', allowed: [false] }),
    },
  ];
}
