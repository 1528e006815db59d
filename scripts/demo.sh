#!/usr/bin/env bash
# Runs examples/hcl/demo until Ctrl-C, and then removes every process and file that it made.
set -eu
cd "$(dirname "$0")/.."
. scripts/demo-lib.sh

example=examples/hcl/demo
data=${REMUDA_DATA_DIR:-.remuda}
claim_folder "$data"
REMUDA_VAR_dir=$(cd "$data" && pwd)/run
export REMUDA_VAR_dir

start_core() {
	spawn "$data/core.log" "$remuda" run "$example" --listen "${DEMO_LISTEN:-127.0.0.1:7460}"
	core=$spawned
	await_core "$core" "$data/core.log"
}

clean_up() {
	echo
	echo "Cleaning up..."
	if [ -n "$started" ]; then
		alive "$core" || start_core
		for group in web db; do
			if "$remuda" status "$group" >/dev/null 2>&1 && ! "$remuda" destroy "$group" --yes --wait --timeout 1m >/dev/null; then
				finish "$core"
				echo "Some servers are still running. \`make demo\` finds them again." >&2
				exit 1
			fi
		done
	fi
	finish "$core"
	rm -rf "$data"
}

core= started=
on_exit clean_up
start_core
started=yes
"$remuda" apply "$example" --yes --wait --timeout 1m >/dev/null
"$remuda" nodes

# The other terminal has none of this one's environment.
typed=$remuda${REMUDA_DATA_DIR:+ --data-dir $(printf %q "$data")}
port=${REMUDA_VAR_base_port:-7100}
cat <<TEXT

Six servers are up. In another terminal, from this folder, try:

  curl 127.0.0.1:$port
      ask the quorum's first member who it is
  $typed status web
      see a group and its instances
  kill -9 \$(pgrep -f 'remuda-hello.*:$port'); sleep 1; $typed events
      watch that member come back on its port
  $typed scale web 5 --wait
  $typed apply $example --var release=2${REMUDA_VAR_base_port:+ --var base_port=$port} --wait
      roll both groups to a new release
  $typed ui
      open the dashboard

The core logs to $data/core.log. Ctrl-C here stops everything and cleans up.
TEXT

while :; do
	wait "$core" || true
	echo "The core has ended, and the servers have not noticed. Starting it again."
	start_core
done
