#!/bin/busybox sh
# The first process of the virtual machine: it makes a Kubernetes node of it.
/bin/busybox mkdir -p /busybox
/bin/busybox --install -s /busybox
export PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/busybox

mkdir -p /proc /sys /run /tmp /dev/pts /dev/shm /var/log
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount -t devpts devpts /dev/pts
mount -t tmpfs tmpfs /run
mount --make-rshared /
ln -sfn /run /var/run
for module in virtio_pci virtio_net overlay br_netfilter veth nf_conntrack; do modprobe $module; done

# There is no default route, so the machine reaches only its host.
hostname node
ip link set lo up
ip address add 10.0.2.15/24 dev eth0
ip link set eth0 up
echo 1 > /proc/sys/net/ipv4/ip_forward

containerd --log-level warn &
until [ -S /run/containerd/containerd.sock ]; do sleep 1; done
for archive in /images/*.tar; do ctr --namespace k8s.io images import "$archive"; done
kube-proxy --kubeconfig /etc/kubernetes/kubeconfig --cluster-cidr 10.244.0.0/24 --conntrack-max-per-core 0 &
kubelet --config /etc/kubernetes/kubelet.json --kubeconfig /etc/kubernetes/kubeconfig --node-ip 10.0.2.15 &
wait
