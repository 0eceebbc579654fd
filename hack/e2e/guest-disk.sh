#!/usr/bin/env bash
# Makes the guest's kernel, initrd and disk in a folder: Debian with containerd, and no service that starts by itself.
set -euo pipefail

folder=$1
root=$folder/root
packages=containerd,runc,containernetworking-plugins,iptables,nftables,conntrack,iproute2,kmod,busybox-static

rm -rf "$root"
mkdir -p "$root/usr/sbin"
printf '#!/bin/sh\nexit 101\n' >"$root/usr/sbin/policy-rc.d"
chmod +x "$root/usr/sbin/policy-rc.d"
# What debootstrap mounts ends with this namespace.
unshare --mount debootstrap --variant=minbase --include="linux-image-cloud-amd64,$packages" bookworm "$root" >"$folder/debootstrap.log"

cp "$root"/boot/vmlinuz-* "$folder/vmlinuz"
cp "$root"/boot/initrd.img-* "$folder/initrd"
cp "$root/bin/busybox" "$folder/busybox"
# All that changes from run to run comes on a second disk.
printf '#!/bin/sh\nmount -o ro /dev/vdb /mnt && exec /mnt/guest-init.sh\n' >"$root/start"
chmod +x "$root/start"
mke2fs -q -F -t ext4 -d "$root" "$folder/disk.partial" 8G
mv "$folder/disk.partial" "$folder/disk"
rm -rf "$root"
