#!/usr/bin/env bash
# Usage: sandbox.sh [--retry] COMMAND...
# Runs a command, as root, beside a libvirt daemon of its own. The daemon has the pool "default", which holds the
# tiny guest, and the network "default", 192.168.122.0/24, which leads nowhere.
#
# All of it lives in new network, mount and PID namespaces. The machine's own libvirt and network are never touched,
# and however the command ends, the kernel removes every process, VM and volume.
#
# Under many clients, libvirt 9.0's daemon now and then crashes in its own event loop. With --retry, a command that
# fails after such a crash runs once more, in a new sandbox.
set -eu
export PATH=$PATH:/usr/sbin
daemon_crashed=75

# relay runs a command, ends it at an interrupt, and exits as it does. unshare --fork would ignore the interrupt.
relay() {
	env --default-signal=INT,QUIT "$@" <&0 &
	child=$!
	trap 'kill $child 2>/dev/null || true' INT TERM HUP
	while kill -0 $child 2>/dev/null; do wait $child || true; done
	wait $child
	exit
}

# The first process to be forked after unshare is the namespace's PID 1.
case $$:${1:-} in
1:--inside) shift ;;
*:--unshared) relay setpriv --pdeathsig KILL "$0" --inside "${@:2}" ;;
*:--retry)
	setpriv --pdeathsig KILL "$0" "${@:2}" && exit || status=$?
	[ "$status" = $daemon_crashed ] || exit "$status"
	echo "libvirt's daemon crashed, so this starts again." >&2
	exec "$0" "${@:2}"
	;;
*) exec unshare --net --mount --pid "$0" --unshared "$@" ;;
esac
trap 'exit 130' INT TERM HUP
here=$(dirname "$0")
# Until /proc is mounted again, it gives this process's PID as it is known outside, which nsenter needs.
read -r SANDBOX_PID _ </proc/self/stat
export SANDBOX_PID
mount -t proc proc /proc
mount -t sysfs sys /sys
for folder in /run /etc/libvirt /var/{lib,log,cache}/libvirt; do
	mount -t tmpfs -o mode=755,size=8G sandbox "$folder"
done
ip link set lo up

cat >/etc/libvirt/qemu.conf <<'TEXT'
cgroup_controllers = [ ]
security_driver = "none"
TEXT
cat >/etc/libvirt/libvirtd.conf <<'TEXT'
auth_unix_rw = "none"
listen_tls = 0
TEXT
mkdir -p /var/lib/libvirt/images /run/libvirt
virtlogd --daemon
# A test may kill the daemon, as a crash or an upgrade would.
(while :; do
	libvirtd --listen || [ $? != $((128 + $(kill -l SEGV))) ] || touch /run/libvirt/crashed
	sleep 0.1
done) >>/var/log/libvirt/libvirtd.log 2>&1 </dev/null &
"$here/guest.sh" /var/lib/libvirt/images

cat >/run/network.xml <<'TEXT'
<network>
  <name>default</name>
  <bridge name="virbr0" stp="off"/>
  <dns enable="no"/>
  <ip address="192.168.122.1" prefix="24">
    <dhcp><range start="192.168.122.100" end="192.168.122.254"/></dhcp>
  </ip>
  <options xmlns="http://libvirt.org/schemas/network/dnsmasq/1.0"><option value="no-ping"/></options>
</network>
TEXT
export LIBVIRT_DEFAULT_URI=qemu:///system
for _ in $(seq 600); do
	[ -S /run/libvirt/libvirt-sock ] || sleep 0.1
done
for step in 'net-define /run/network.xml' 'net-start default' \
	'pool-define-as default dir --target /var/lib/libvirt/images' 'pool-start default'; do
	virsh --quiet "$step" || { cat /var/log/libvirt/libvirtd.log >&2 && exit 1; }
done

trap '[ $? = 0 ] || [ ! -e /run/libvirt/crashed ] || exit $daemon_crashed' EXIT
# No exec: the shell stays, to reap the VMs' processes.
relay "$@"
