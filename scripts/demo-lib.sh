# What the demos share. It is sourced by bash, from the top of the checkout.

bin=${DEMO_BIN:-bin}
remuda=$bin/remuda

# claim_folder DIR makes a folder that the demo may delete, and refuses one that holds anything else.
claim_folder() {
	if [ -n "$(ls -A "$1" 2>/dev/null)" ] && [ ! -e "$1/demo.pid" ]; then
		echo "$1 holds data that is not the demo's. Set REMUDA_DATA_DIR to another folder." >&2
		exit 1
	fi
	if kill -0 "$(cat "$1/demo.pid" 2>/dev/null)" 2>/dev/null; then
		echo "The demo is already running in $1." >&2
		exit 1
	fi
	mkdir -p "$1"
	echo $$ >"$1/demo.pid"
}

# spawn LOG COMMAND... starts a command and sets $spawned to its PID. The command gets a process group
# of its own, because Ctrl-C must reach only this script, which still needs it for cleaning up.
spawn() {
	local log=$1
	shift
	set -m
	"$@" >>"$log" 2>&1 </dev/null &
	spawned=$!
	set +m
}

alive() { kill -0 "$1" 2>/dev/null; }

# finish PID... stops processes that spawn started, and waits for them.
finish() {
	for pid in "$@"; do
		kill "$pid" 2>/dev/null || true
		kill -CONT "$pid" 2>/dev/null || true
		wait "$pid" 2>/dev/null || true
	done
}

# await_core PID LOG ARGS... waits until `remuda status ARGS...` answers, and fails if the core ends first.
await_core() {
	local pid=$1 log=$2
	shift 2
	until "$remuda" status "$@" >/dev/null 2>&1; do
		if ! alive "$pid"; then
			cat "$log" >&2
			return 1
		fi
		sleep 0.1
	done
}

# on_exit FUNCTION runs a function once, however the script ends, with further interrupts ignored.
on_exit() {
	trap "trap '' INT TERM HUP; set +e; $1" EXIT
	trap 'exit 0' INT TERM HUP
}
