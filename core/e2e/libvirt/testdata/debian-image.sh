#!/usr/bin/env bash
# Usage: debian-image.sh FILE
# Builds a Debian 12 disk image with cloud-init and the guest agent, for where Debian's own cannot be downloaded.
# It needs root, and the packages mmdebstrap, syslinux, mtools, dosfstools, fdisk and qemu-utils.
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/root disk=$work/disk

mmdebstrap --variant=minbase --include=linux-image-cloud-amd64,systemd-sysv,udev,dbus,cloud-init,cloud-guest-utils \
	--include=ifupdown,isc-dhcp-client,netbase,iproute2,e2fsprogs,fdisk,qemu-guest-agent bookworm "$root"
echo 'LABEL=root / ext4 defaults 0 1' >"$root/etc/fstab"
echo 'datasource_list: [NoCloud]' >"$root/etc/cloud/cloud.cfg.d/90_datasource.cfg"
: >"$root/etc/machine-id"
: >"$root/etc/resolv.conf"

truncate -s 2G "$disk"
printf '%s\n' '1MiB,128MiB,e,*' '129MiB,,L' | sfdisk --quiet "$disk"
dd if=/usr/lib/syslinux/mbr/mbr.bin of="$disk" conv=notrunc status=none
mkfs.vfat -F 16 -h 2048 --offset 2048 "$disk" $((128 * 1024))
syslinux --offset $((1 << 20)) --install "$disk"
echo 'DEFAULT vmlinuz initrd=initrd.img root=LABEL=root console=ttyS0' >"$work/syslinux.cfg"
mcopy -i "$disk@@1M" "$root/vmlinuz" "$root/initrd.img" "$work/syslinux.cfg" ::
mkfs.ext4 -q -F -L root -E offset=$((129 << 20)) -d "$root" "$disk" $((2048 - 129))M
qemu-img convert -O qcow2 "$disk" "$1"
