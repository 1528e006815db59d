#!/usr/bin/env bash
# Runs examples/hcl/demo-vm in a sandbox until Ctrl-C. The VMs and their disks end with the sandbox.
set -eu
cd "$(dirname "$0")/.."
. scripts/demo-lib.sh

# Only as the child of a sandbox may it go on: elsewhere, the daemon would be the machine's own.
if [ -z "${SANDBOX_PID:-}" ] || [ $PPID != 1 ] || [ "${1:-}" != inside ]; then
	scripts/vm/check.sh
	as_root=
	if [ "$(id -u)" != 0 ]; then
		echo "The demo needs root, to make a network of its own."
		as_root=sudo
	fi
	exec $as_root env DEMO_BIN="$bin" scripts/vm/sandbox.sh scripts/demo-vm.sh inside
fi

trap 'exit 0' INT TERM HUP
example=examples/hcl/demo-vm
export REMUDA_DATA_DIR=/run/remuda
log=/run/remuda.log
cat >/run/demo-shell <<TEXT
#!/bin/sh
cd $(printf %q "$PWD")
export PATH=$(printf %q "$(cd "$bin" && pwd):$PATH") REMUDA_DATA_DIR=$REMUDA_DATA_DIR PS1='demo# '
exec bash --norc "\$@"
TEXT

start_core() {
	spawn "$log" "$remuda" run "$example"
	core=$spawned
	await_core "$core" "$log"
}

echo "Booting five virtual machines..."
start_core
"$remuda" wait --timeout 10m >/dev/null &
wait $! # unlike a command, this gives way to an interrupt
"$remuda" nodes
cat <<TEXT

They are up, on a network of their own. In another terminal, join it:

  sudo nsenter --target $SANDBOX_PID --mount --net --pid sh /run/demo-shell

There, try:

  curl 192.168.122.10
      ask the quorum's first member how often it has booted
  virsh list
  virsh destroy \$(virsh list --name | grep db-0); remuda events --follow
      pull that member's power, and watch it come back with its address and disk
  remuda logs db db-0
      read its console
  remuda reboot db db-1 --wait
  remuda replace db db-2 --wait
  remuda scale web 3 --wait
  remuda apply $example --var release=2 --wait
      roll both groups to a new release

The core logs to $log there. Ctrl-C here stops everything and cleans up.
TEXT

while :; do
	wait "$core" || true
	echo "The core has ended, and the VMs have not noticed. Starting it again."
	start_core
done
