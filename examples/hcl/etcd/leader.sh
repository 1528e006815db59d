#!/bin/sh
# leader.sh check  succeeds if this member leads.
# leader.sh move   has it hand the lead to $REMUDA_SUCCESSOR, as `etcdctl move-leader` does.
set -eu
. ./gateway.sh

endpoint=http://$REMUDA_ADDRESS:$REMUDA_PORT

fail() {
	echo "$REMUDA_MEMBER: $reply" >&2
	exit 1
}

leads() {
	call maintenance/status '{}' || fail
	[ "$(field leader "$reply")" = "$(field member_id "$reply")" ]
}

case $1 in
check) leads ;;
move)
	leads || exit 0 # a hook may run more than once
	list || fail
	call maintenance/transfer-leadership "{\"targetID\": \"$(field ID "$(member "$REMUDA_SUCCESSOR")")\"}" || fail
	echo "$REMUDA_SUCCESSOR leads"
	;;
esac
