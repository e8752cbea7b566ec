// A Kubernetes node in a QEMU virtual machine, for a control plane that runs on this machine's loopback.
import { execFileSync } from 'node:child_process';
import { copyFileSync, mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { freePort, startChild } from '../cluster/child.js';
import { program } from '../cluster/programs.js';
import { unpackDebian } from './images.js';

/** The addresses that QEMU's user network gives to the host's loopback and to the guest. */
export const HOST_ADDRESS = '10.0.2.2';
export const NODE_ADDRESS = '10.0.2.15';

const PACKAGES = 'linux-image-cloud-amd64 containerd containernetworking-plugins iptables iproute2 kmod mount busybox';

const KUBELET = {
  apiVersion: 'kubelet.config.k8s.io/v1beta1',
  kind: 'KubeletConfiguration',
  authentication: { webhook: { enabled: false } },
  authorization: { mode: 'AlwaysAllow' },
  enableServer: false,
  resolvConf: '',
  evictionHard: { 'memory.available': '50Mi' },
  imageGCHighThresholdPercent: 100,
};

const NETWORK = {
  cniVersion: '0.4.0',
  name: 'pods',
  type: 'bridge',
  isDefaultGateway: true,
  ipMasq: true,
  ipam: { type: 'host-local', subnet: '10.244.0.0/24' },
};

const CONTAINERD = `version = 2
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "localhost/pause:1"
  disable_apparmor = true
  cni.bin_dir = "/usr/lib/cni"
`;

/** Fills `root` with the node's programs. Images are imported from its folder `images` at boot. */
export function prepareNode(root) {
  unpackDebian(root, PACKAGES.split(' '));
  execFileSync('chroot', [root, '/sbin/depmod', readdirSync(join(root, 'lib/modules'))[0]]);
  mkdirSync(join(root, 'usr/local/bin'), { recursive: true });
  for (const name of ['kubelet', 'kube-proxy']) copyFileSync(program(name), join(root, 'usr/local/bin', name));
  for (const name of ['iptables', 'iptables-save', 'iptables-restore', 'ip6tables']) {
    rmSync(join(root, 'usr/local/bin', name), { force: true });
    symlinkSync('/usr/sbin/xtables-legacy-multi', join(root, 'usr/local/bin', name));
  }
  copyFileSync(new URL('init.sh', import.meta.url), join(root, 'init'));
  mkdirSync(join(root, 'dev'), { recursive: true });
}

/** Boots the node. Gives its process, and the loopback port that leads to port 443 of its address. */
export async function startNode(root, cluster) {
  const kubeconfig = JSON.parse(readFileSync(cluster.kubeconfig, 'utf8'));
  const server = cluster.url.replace('127.0.0.1', HOST_ADDRESS);
  Object.assign(kubeconfig.clusters[0].cluster, { server, 'tls-server-name': 'kubernetes' });
  for (const [path, content] of Object.entries({
    'etc/kubernetes/kubeconfig': JSON.stringify(kubeconfig),
    'etc/kubernetes/kubelet.json': JSON.stringify(KUBELET),
    'etc/cni/net.d/pods.conf': JSON.stringify(NETWORK),
    'etc/containerd/config.toml': CONTAINERD,
    'etc/hosts': `127.0.0.1 localhost\n${NODE_ADDRESS} node\n`,
    'etc/resolv.conf': '',
    'etc/passwd': 'root:x:0:0::/:/bin/sh\n',
    'etc/machine-id': '1'.repeat(32),
  })) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), content);
  }
  const disk = join(cluster.folder, 'disk');
  execFileSync(program('mke2fs'), ['-q', '-t', 'ext4', '-O', '^has_journal', '-d', root, disk, '6G']);

  const port = await freePort();
  const kernel = readdirSync(join(root, 'boot')).find((name) => name.startsWith('vmlinuz'));
  const machine = startChild(
    program('qemu-system-x86_64'),
    [
      ['-accel', 'tcg', '-cpu', 'Nehalem', '-smp', '2', '-m', '3072', '-nodefaults', '-no-reboot'],
      ['-display', 'none', '-serial', 'stdio', '-kernel', join(root, 'boot', kernel)],
      [
        '-append',
        'root=/dev/nvme0n1 rootwait rw devtmpfs.mount=1 init=/init console=ttyS0 quiet panic=-1 mitigations=off',
      ],
      ['-drive', `file=${disk},if=none,id=disk,format=raw,cache=unsafe`, '-device', 'nvme,drive=disk,serial=disk'],
      ['-nic', `user,model=virtio-net-pci,ipv6=off,hostfwd=tcp:127.0.0.1:${port}-${NODE_ADDRESS}:443`],
    ].flat(),
  );
  return { machine, port };
}
