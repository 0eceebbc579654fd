#!/bin/sh
# The guest's first process. Only here do containerd, kubelet and kube-proxy run, since they change sysctls, cgroups
# and the firewall.
set -eu
export PATH=/mnt:/usr/sbin:/usr/bin:/sbin:/bin

mount -t cgroup2 none /sys/fs/cgroup
mount --make-rshared /
modprobe -a overlay br_netfilter nf_conntrack veth virtio_net
echo 1 >/proc/sys/net/ipv4/ip_forward
hostname guest
ip link set lo up
ip address add 192.168.77.2/24 dev eth0
ip link set eth0 up
ip route add default via 192.168.77.1

mkdir -p /etc/cni/net.d
cat >/etc/cni/net.d/bridge.conflist <<JSON
{"cniVersion": "0.4.0", "name": "pods", "plugins": [
  {"type": "bridge", "isDefaultGateway": true, "ipam": {"type": "host-local", "subnet": "10.244.0.0/24"}}]}
JSON
cat >/etc/containerd/config.toml <<TOML
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:e2e"
cni.bin_dir = "/usr/lib/cni"
TOML
cat >/etc/kubelet.yaml <<YAML
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: cgroupfs
resolvConf: ""
authentication: {x509: {clientCAFile: /mnt/ca.crt}}
YAML

containerd >/var/log/containerd.log 2>&1 &
until ctr version >/dev/null 2>&1; do sleep 1; done
for archive in /mnt/*.tar; do
  ctr --namespace k8s.io images import "$archive"
done
kube-proxy --kubeconfig=/mnt/admin.kubeconfig --cluster-cidr=10.244.0.0/24 --conntrack-max-per-core=0 &
kubelet --kubeconfig=/mnt/node.kubeconfig --config=/etc/kubelet.yaml --node-ip=192.168.77.2 &

# Under emulation the kubelet would starve the Pods, and the operator would lose its Lease.
while sleep 5; do
  echo 1000 2>/dev/null >/sys/fs/cgroup/kubepods/cpu.weight || true
done
