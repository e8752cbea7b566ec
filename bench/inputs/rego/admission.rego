# The checks of ../pod-security.js, for OPA. Each message starts with the name of its check.
package kubernetes.admission

spec := input.request.object.spec if input.request.kind.kind == "Pod"

containers contains container if some container in spec.containers

containers contains container if some container in spec.initContainers

containers contains container if some container in spec.ephemeralContainers

contexts contains spec.securityContext

contexts contains container.securityContext if some container in containers

confined := {"RuntimeDefault", "Localhost"}

default_capabilities := {
	"AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD",
	"NET_BIND_SERVICE", "SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT",
}

selinux_types := {"container_t", "container_init_t", "container_kvm_t", "container_engine_t"}

safe_sysctls := {
	"kernel.shm_rmid_forced",
	"net.ipv4.ip_local_port_range",
	"net.ipv4.ip_local_reserved_ports",
	"net.ipv4.ip_unprivileged_port_start",
	"net.ipv4.ping_group_range",
	"net.ipv4.tcp_syncookies",
	"net.ipv4.tcp_fin_timeout",
	"net.ipv4.tcp_keepalive_time",
	"net.ipv4.tcp_keepalive_intvl",
	"net.ipv4.tcp_keepalive_probes",
}

volume_fields := {
	"name", "configMap", "csi", "downwardAPI", "emptyDir",
	"ephemeral", "image", "persistentVolumeClaim", "projected", "secret",
}

deny contains "no-host-process: Windows HostProcess containers are not allowed." if {
	some context in contexts
	context.windowsOptions.hostProcess
}

deny contains "no-host-namespaces: A Pod may not share the node's network, process or IPC namespace." if {
	some field in ["hostNetwork", "hostPID", "hostIPC"]
	spec[field]
}

deny contains "no-privileged: A container may not be privileged." if {
	some container in containers
	container.securityContext.privileged
}

deny contains "default-capabilities: A container may add only the runtime's default capabilities." if {
	some container in containers
	some name in container.securityContext.capabilities.add
	not name in default_capabilities
}

deny contains "no-host-paths: A Pod may not mount a path of the node." if {
	some volume in spec.volumes
	volume.hostPath
}

deny contains "no-host-ports: A container may not take a port of the node." if {
	some container in containers
	some port in container.ports
	port.hostPort != 0
}

deny contains "no-probe-hosts: A probe may not name another host." if {
	some container in containers
	some probe in ["livenessProbe", "readinessProbe", "startupProbe"]
	container[probe][_].host
}

deny contains "apparmor-confined: AppArmor may not be turned off." if {
	some context in contexts
	context.appArmorProfile.type == "Unconfined"
}

deny contains "standard-selinux: SELinux options may name only a container type, and no user or role." if {
	some context in contexts
	custom_selinux(context.seLinuxOptions)
}

deny contains "masked-proc: A container must keep the default masks of /proc." if {
	some container in containers
	container.securityContext.procMount != "Default"
}

deny contains "seccomp-confined: Seccomp may not be turned off." if seccomp_turned_off

deny contains "safe-sysctls: A Pod may set only the sysctls that cannot affect its neighbours." if {
	some sysctl in spec.securityContext.sysctls
	not sysctl.name in safe_sysctls
}

deny contains "plain-volumes: A Pod must reach storage through a claim." if {
	some volume in spec.volumes
	count(object.keys(volume) - volume_fields) > 0
}

deny contains "no-escalation: Each container must set allowPrivilegeEscalation to false." if {
	some container in containers
	not container.securityContext.allowPrivilegeEscalation == false
}

deny contains "non-root-required: The Pod, or each of its containers, must set runAsNonRoot to true." if may_be_root

deny contains "no-user-zero: runAsUser may not be 0." if {
	some context in contexts
	context.runAsUser == 0
}

deny contains "seccomp-required: The Pod, or each of its containers, must name a seccomp profile." if lacks_seccomp

deny contains "capabilities-dropped: Each container must drop ALL capabilities, and may add back only NET_BIND_SERVICE." if {
	some container in containers
	not drops_capabilities(container)
}

custom_selinux(options) if options.user

custom_selinux(options) if options.role

custom_selinux(options) if not object.get(options, "type", "container_t") in selinux_types

seccomp_turned_off if {
	some context in contexts
	profile := context.seccompProfile
	not profile.type in confined
}

may_be_root if {
	some context in contexts
	context.runAsNonRoot == false
}

may_be_root if {
	not spec.securityContext.runAsNonRoot
	some container in containers
	not container.securityContext.runAsNonRoot
}

lacks_seccomp if seccomp_turned_off

lacks_seccomp if {
	not spec.securityContext.seccompProfile
	some container in containers
	not container.securityContext.seccompProfile
}

drops_capabilities(container) if {
	capabilities := container.securityContext.capabilities
	"ALL" in capabilities.drop
	every name in object.get(capabilities, "add", []) {
		name == "NET_BIND_SERVICE"
	}
}
