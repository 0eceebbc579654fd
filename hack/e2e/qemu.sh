#!/usr/bin/env bash
# Runs a command against a cluster whose node is a QEMU guest. The control plane runs natively. Both are in a network
# namespace of their own, with no route out.
set -euo pipefail

HOST=192.168.77.1
GUEST=192.168.77.2
SERVICES=10.96.0.0/16
guest_files=$PWD/.tools/e2e
shared=$STATE/shared

prepare() {
  if [ "$(id -u) $(uname -sm)" != "0 Linux x86_64" ] || ! command -v apt-get >/dev/null; then
    echo "error: without Docker, this needs root on Debian or Ubuntu for amd64" >&2
    exit 1
  fi
  if ! hash debootstrap qemu-system-x86_64 ip mke2fs buildah openssl 2>/dev/null; then
    apt-get update -qq
    apt-get install -y -qq --no-install-recommends debootstrap qemu-system-x86 iproute2 e2fsprogs buildah openssl
  fi
  hack/tools.sh kube-controller-manager kube-scheduler kubelet kube-proxy
  mkdir -p "$guest_files" "$shared"
  [ -f "$guest_files/disk" ] || hack/e2e/guest-disk.sh "$guest_files"

  make image ENGINE=buildah IMAGE="$IMAGE"
  buildah push --quiet "$IMAGE" "docker-archive:$shared/platen.tar:$IMAGE"
  pack_busybox "$APP_IMAGE" app sh
  pack_busybox localhost/pause:e2e pause "sleep 1000000"
  cp -L .tools/bin/kubelet .tools/bin/kube-proxy hack/e2e/guest-init.sh "$shared"
}

# pack_busybox IMAGE NAME COMMAND
pack_busybox() {
  local container applets=$STATE/$2/bin
  mkdir -p "$applets"
  cp "$guest_files/busybox" "$applets"
  for applet in $("$guest_files/busybox" --list | grep -vx busybox); do
    ln -s busybox "$applets/$applet"
  done
  container=$(buildah from scratch)
  buildah copy --quiet "$container" "$applets" /bin
  buildah config --env PATH=/bin --cmd "$3" "$container"
  buildah commit --quiet --rm "$container" "docker-archive:$shared/$2.tar:$1" >/dev/null
}

# sign NAME SUBJECT
sign() {
  openssl req -x509 -newkey rsa:2048 -nodes -days 1 -subj "$2" -keyout "$1.key" -out "$1.crt" -CA ca.crt -CAkey ca.key \
    -addext basicConstraints=CA:FALSE -addext "subjectAltName=IP:$HOST,IP:10.96.0.1" 2>/dev/null
}

write_kubeconfig() {
  local config=(kubectl config "--kubeconfig=$1.kubeconfig")
  "${config[@]}" set-cluster e2e --server="https://$HOST:6443" --certificate-authority=ca.crt --embed-certs
  "${config[@]}" set-credentials e2e --client-certificate="$1.crt" --client-key="$1.key" --embed-certs
  "${config[@]}" set-context e2e --cluster=e2e --user=e2e
  "${config[@]}" use-context e2e
} >/dev/null

start_network() {
  ip link set lo up
  ip tuntap add dev tap0 mode tap
  ip address add "$HOST/24" dev tap0
  ip link set tap0 up
  ip route add 10.244.0.0/24 via "$GUEST"
  ip route add "$SERVICES" via "$GUEST"
}

start_control_plane() {
  openssl req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=e2e -keyout ca.key -out ca.crt 2>/dev/null
  sign server /CN=server
  sign admin /O=system:masters/CN=admin
  sign node /O=system:nodes/CN=system:node:guest
  write_kubeconfig admin
  write_kubeconfig node

  etcd --data-dir=etcd --unsafe-no-fsync >etcd.log 2>&1 &
  kube-apiserver --etcd-servers=http://127.0.0.1:2379 --bind-address="$HOST" --advertise-address="$HOST" \
    --tls-cert-file=server.crt --tls-private-key-file=server.key --client-ca-file=ca.crt --authorization-mode=Node,RBAC \
    --service-cluster-ip-range="$SERVICES" --service-account-issuer=https://kubernetes.default.svc \
    --service-account-key-file=server.crt --service-account-signing-key-file=server.key \
    --kubelet-client-certificate=admin.crt --kubelet-client-key=admin.key --kubelet-preferred-address-types=InternalIP \
    >apiserver.log 2>&1 &
  timeout 120 sh -c 'until kubectl get --raw /readyz >/dev/null 2>&1; do sleep 1; done'
  kube-controller-manager --kubeconfig=admin.kubeconfig --leader-elect=false --secure-port=0 --root-ca-file=ca.crt \
    --service-account-private-key-file=server.key --node-monitor-grace-period=5m >controller-manager.log 2>&1 &
  kube-scheduler --kubeconfig=admin.kubeconfig --leader-elect=false --secure-port=0 >scheduler.log 2>&1 &
}

start_guest() {
  cp ca.crt admin.kubeconfig node.kubeconfig "$shared"
  mke2fs -q -t ext4 -d "$shared" shared.disk 1G
  qemu-system-x86_64 -accel tcg -cpu qemu64 -smp 2 -m 4096 -display none -no-reboot \
    -serial "file:$guest_files/console.log" -kernel "$guest_files/vmlinuz" -initrd "$guest_files/initrd" \
    -append 'root=/dev/vda rw init=/start console=ttyS0 quiet net.ifnames=0 mitigations=off apparmor=0' \
    -drive "file=$guest_files/disk,format=raw,if=virtio,snapshot=on" -drive file=shared.disk,format=raw,if=virtio \
    -nic tap,ifname=tap0,script=no,downscript=no,model=virtio-net-pci -device virtio-rng-pci &
  echo "Starting the guest. Its console is in $guest_files/console.log"
  kubectl wait node/guest --for=create --timeout=10m
  kubectl wait node/guest --for=condition=Ready --timeout=5m
}

if [ "$1" = --in-namespace ]; then
  shift
  start_network
  cd "$STATE"
  start_control_plane
  start_guest
  cd "$OLDPWD"
  "$@"
else
  prepare
  # Every process in the new PID namespace ends with its first.
  unshare --net --pid --fork --kill-child --mount-proc "$0" --in-namespace "$@"
fi
