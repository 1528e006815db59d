#!/usr/bin/env bash
# Fails, and names the packages to install, unless sandbox.sh and guest.sh have what they need.
set -eu
PATH=$PATH:/usr/sbin

if [ "$(uname -sm)" != "Linux x86_64" ]; then
	echo "The virtual machines need Linux on x86-64." >&2
	exit 1
fi
missing=()
while read -r package program; do
	command -v "$program" >/dev/null || missing+=("$package")
done <<'LIST'
dnsmasq-base dnsmasq
iproute2 ip
kmod modprobe
libvirt-clients virsh
qemu-system-x86 qemu-system-x86_64
qemu-utils qemu-img
LIST
[ -d /etc/libvirt/qemu ] || missing+=(libvirt-daemon-system)
if ! command -v busybox >/dev/null || ldd "$(command -v busybox)" >/dev/null 2>&1; then
	missing+=(busybox-static)
fi
compgen -G '/boot/vmlinuz-*' >/dev/null || missing+=(linux-image-amd64)
if [ ${#missing[@]} -gt 0 ]; then
	echo "Some packages are missing. On Debian: apt-get install --no-install-recommends ${missing[*]}" >&2
	exit 1
fi
