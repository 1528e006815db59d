#!/bin/sh
# Keeps etcd's own list of members in step with Remuda's. ENDPOINTS is one word, with spaces between its URLs.
#
#   member.sh add|promote|remove PEER_URL ENDPOINTS
#   member.sh start PEER_URL ENDPOINTS COMMAND...
#
# A hook may run more than once, so each action looks before it acts.
set -euf
. ./gateway.sh

action=$1 peer_url=$2 endpoints=$3
shift 3

# look finds this member's line and ID, which are empty if it has no seat in the cluster.
look() {
	for endpoint in $endpoints; do
		if list; then
			entry=$(member "$peer_url")
			id=$(field ID "$entry")
			return
		fi
	done
	return 1
}

# Without an answer the member goes by its data, since the majority may be waiting for it.
if [ "$action" = start ]; then
	if look && [ -n "$id" ]; then
		# etcd never takes a removed ID back. A member that returns has a new one, and its old data is of no use.
		seat=$REMUDA_INSTANCE_DIR/seat
		if [ -s "$seat" ] && [ "$(cat "$seat")" != "$id" ]; then
			rm -rf "$REMUDA_INSTANCE_DIR/data"
		fi
		echo "$id" >"$seat"

		peers=$REMUDA_MEMBER=$peer_url
		for other in $(echo "$members" | grep -vF "\"$peer_url\"" | tr -d ' '); do
			peers=$peers,$(field name "$other")=$(field peerURLs "$other")
		done
		set -- "$@" --initial-cluster "$peers"
	fi
	exec "$@" --initial-cluster-state existing
fi

# A member that is only replaced keeps its seat and its data, and a cluster that is destroyed needs no list.
case $action:$REMUDA_REASON in
add:bootstrap | add:join | promote:bootstrap | promote:join | remove:retire) ;;
*) exit 0 ;;
esac

attempt() {
	look || return
	case $action:$entry in
	add:) call cluster/member/add "{\"peerURLs\": [\"$peer_url\"], \"isLearner\": true}" ;;
	promote:*isLearner*) call cluster/member/promote "{\"ID\": \"$id\"}" ;;
	remove:?*) call cluster/member/remove "{\"ID\": \"$id\"}" ;;
	# Its retirement was called off too late. This process is about to exit, and the next one joins afresh.
	promote:) reply="etcd has removed it" && false ;;
	esac
}

# etcd refuses a change until its members have been connected for five seconds, and a promotion until the
# learner has caught up. That is no reason to block the group, so fail only if it goes on for a minute.
tries=60
while [ $((tries -= 1)) -ge 0 ]; do
	if attempt; then
		echo "$action $REMUDA_MEMBER: done"
		exit 0
	fi
	sleep 1
done
echo "$action $REMUDA_MEMBER: $reply" >&2
exit 1
