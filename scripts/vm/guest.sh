#!/usr/bin/env bash
# Usage: guest.sh FOLDER
# Builds a tiny guest, as FOLDER/vmlinuz and FOLDER/initrd, from this machine's newest kernel and busybox.
set -euo pipefail
PATH=$PATH:/usr/sbin
out=$1
kernel=$(printf '%s\n' /boot/vmlinuz-* | sort -V | tail -1)
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT

mkdir -p "$root"/{bin,dev,proc,sys,seed,www,modules,var/run}
cp "$(command -v busybox)" "$root/bin/"
cp "$(dirname "$0")/init" "$root/"

# The numbers keep the modules in the order in which they must be loaded.
n=10
modprobe --set-version "${kernel#/boot/vmlinuz-}" --show-depends --all virtio_pci virtio_net virtio_blk virtio_console isofs button evdev |
	awk '$1 == "insmod" && !seen[$2]++ { print $2 }' | while read -r module; do
	case $module in
	*.xz) xz -dc ;;
	*.zst) zstd -dc ;;
	*) cat ;;
	esac <"$module" >"$root/modules/$((n++)).ko"
done

if agent=$(command -v qemu-ga); then
	cp "$agent" "$root/bin/"
	ldd "$agent" | grep -o '/[^ ]*' | xargs cp --parents --dereference -t "$root"
fi

install -m 644 "$kernel" "$out/vmlinuz"
(cd "$root" && find . | busybox cpio -o -H newc 2>/dev/null) >"$out/initrd"
