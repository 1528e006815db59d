#!/usr/bin/env bash
# Runs examples/hcl/ha on three cores until Ctrl-C, and then removes every process and file that it made.
# DEMO_ELECTOR is etcd or postgres. It uses eight ports of loopback, from DEMO_PORT up.
set -eu
cd "$(dirname "$0")/.."
. scripts/demo-lib.sh

store=${DEMO_ELECTOR:-etcd}
data=${REMUDA_DATA_DIR:-.remuda}
port=${DEMO_PORT:-7460}
store_port=$((port + 6))

case $store in
etcd)
	example=(examples/hcl/ha)
	outage="kill -STOP \$(cat $data/etcd.pid); sleep 10; $remuda status; kill -CONT \$(cat $data/etcd.pid)"
	;;
postgres)
	example=(examples/hcl/ha/main.hcl examples/hcl/ha/postgres)
	outage="kill -INT \$(cat $data/postgres.pid); sleep 1; $remuda status"
	PATH=$PATH:$(printf '%s\n' /usr/lib/postgresql/*/bin | tail -n 1) # where Debian keeps the server
	if ! command -v initdb >/dev/null; then
		echo "This demo needs PostgreSQL's initdb and postgres on the PATH. On Debian: apt-get install postgresql" >&2
		exit 1
	fi
	;;
*)
	echo "The elector must be etcd or postgres, not $store." >&2
	exit 1
	;;
esac
claim_folder "$data"

REMUDA_TOKEN=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
REMUDA_VAR_dir=$(cd "$data" && pwd)/run
REMUDA_VAR_gossip_port=$((port + 3))
export REMUDA_TOKEN REMUDA_VAR_dir REMUDA_VAR_gossip_port "REMUDA_VAR_$store=127.0.0.1:$store_port"
unset REMUDA_ADDR # it would aim the commands below at some other cluster

names=(a b c "$store")
pids=()

# PostgreSQL refuses to run as root, and its own user may be unable to reach the checkout. So its data is in a
# temporary folder, behind a link.
as_postgres=(env)
[ "$(id -u)" != 0 ] || as_postgres=(setpriv --reuid postgres --regid postgres --clear-groups env -C /)

prepare_postgres() {
	if [ ! -d "$data/postgres" ]; then
		ln -sfn "$(mktemp -d)" "$data/postgres"
		od -An -N16 -tx1 /dev/urandom | tr -d ' \n' >"$data/postgres/password"
		[ "$(id -u)" != 0 ] || chown -R postgres "$data/postgres/"
	fi
	database=$(readlink "$data/postgres")
	PGPASSWORD=$(cat "$database/password")
	export PGPASSWORD
	[ -d "$database/data" ] ||
		"${as_postgres[@]}" initdb --no-sync --no-locale -U remuda -A scram-sha-256 --pwfile "$database/password" "$database/data" >/dev/null
}

# start N starts one of names.
start() {
	local name=${names[$1]} client=http://127.0.0.1:$store_port peer=http://127.0.0.1:$((port + 7))
	if [ "$name" = etcd ]; then
		spawn "$data/etcd.log" "$bin/etcd" --data-dir "$data/etcd" --log-level warn --auto-compaction-retention 1h \
			--listen-client-urls "$client" --advertise-client-urls "$client" \
			--listen-peer-urls "$peer" --initial-advertise-peer-urls "$peer" --initial-cluster "default=$peer"
	elif [ "$name" = postgres ]; then
		spawn "$data/postgres.log" "${as_postgres[@]}" postgres -D "$database/data" -h 127.0.0.1 -p "$store_port" -k ''
	else
		spawn "$data/$name.log" "$remuda" run "${example[@]}" --name "$name" --data-dir "$data/$name" \
			--listen "127.0.0.1:$((port + $1))" --var "n=$1"
	fi
	pids[$1]=$spawned
	echo "$spawned" >"$data/$name.pid"
}

revive() {
	for n in "${!pids[@]}"; do
		alive "${pids[$n]}" || start "$n"
	done
}

# await_leader gives up after about a minute, or if the store ends.
await_leader() {
	local deadline=$((SECONDS + 60))
	until "$remuda" ledger export --data-dir "$data/a" >/dev/null 2>&1; do
		if ! alive "${pids[3]}" || [ "$SECONDS" -gt "$deadline" ]; then
			echo "No core leads. $store and core a said:" >&2
			tail -n 5 "$data/$store.log" "$data/a.log" >&2
			return 1
		fi
		sleep 0.2
	done
}

# remove_servers needs a leader, whatever the user has frozen or killed.
remove_servers() {
	kill -CONT "${pids[@]}" 2>/dev/null
	revive
	for _ in 1 2 3; do # a leader that has just woken up may take the command and lose its term
		await_leader || return 1
		"$remuda" apply "$data/nothing.hcl" --prune --yes --wait --timeout 1m --data-dir "$data/a" >/dev/null 2>&1 && return
	done
	return 1
}

clean_up() {
	echo
	echo "Cleaning up..."
	local removed=yes
	[ -z "$started" ] || remove_servers || removed=
	finish ${pids[@]+"${pids[@]}"}
	if [ -z "$removed" ]; then
		echo "Some servers may still be running. \`make demo-ha ELECTOR=$store\` finds them again." >&2
		exit 1
	fi
	rm -rf "$data" ${database:+"$database"}
}

echo 'cluster "demo" {}' >"$data/nothing.hcl"
started= database=
on_exit clean_up
[ "$store" != postgres ] || prepare_postgres
for n in 0 1 2; do
	start "$n"
	await_core "${pids[$n]}" "$data/${names[$n]}.log" --data-dir "$data/${names[$n]}"
done
# No core can launch a server before the store runs.
start 3
started=yes
await_leader
"$remuda" apply "${example[@]}" --yes --wait --timeout 1m --data-dir "$data/a" >/dev/null
"$remuda" cluster --data-dir "$data/a"

cat <<TEXT

Three cores are up, and share three servers. In another terminal, from this folder, try:

  export REMUDA_DATA_DIR=$data/a
      talk to core a; b and c take the same commands
  $remuda cluster step-down
      hand the lead to another core
  $remuda apply ${example[*]} --var version=2 --yes; kill -9 \$(cat $data/b.pid); $remuda wait
      kill a core in the middle of a rollout; name the leader in place of b
  $outage
      see what a core says without $store
  $remuda events
      read what each leader did

Whatever you kill comes back within ten seconds. The logs are in $data.
Ctrl-C here stops everything and cleans up.
TEXT

while :; do
	for _ in 1 2 3 4 5 6 7 8 9 10; do sleep 1; done # a signal is handled only between commands
	revive
done
