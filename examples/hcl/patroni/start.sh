#!/bin/sh
# Runs Patroni, and sees that PostgreSQL ends with it.
#
#   start.sh BIN_DIR
set -eu

bin_dir=$1

# PostgreSQL refuses to run as root, so root runs it as the user postgres.
as_owner=
if [ "$(id -u)" = 0 ]; then
	as_owner="setpriv --reuid postgres --regid postgres --init-groups env HOME=$(echo ~postgres)"

	# The provider's folders are private. Let that user pass through them, to a folder of its own.
	chown postgres: "$REMUDA_INSTANCE_DIR"
	for dir in run run/members run/members/* run/members/*/"$REMUDA_GROUP"; do
		chgrp postgres "$dir"
		chmod g+x "$dir"
	done
	if ! $as_owner test -w "$REMUDA_INSTANCE_DIR"; then
		echo "The user postgres cannot reach this checkout. Move it, or do not run as root." >&2
		exit 1
	fi
fi

# PostgreSQL leaves the process group, so the provider cannot stop it. Patroni does, unless it crashes or is
# stopped while PostgreSQL starts. The provider's SIGTERM reaches Patroni too, and this script outlasts it.
trap : TERM
status=0
$as_owner patroni || status=$?
if [ -e "$REMUDA_INSTANCE_DIR/data/postmaster.pid" ]; then
	$as_owner "$bin_dir/pg_ctl" stop --pgdata "$REMUDA_INSTANCE_DIR/data" --mode fast
fi
exit $status
