#!/bin/sh
# Keeps etcd's own list of members in step with Remuda's, through etcd's JSON gateway.
#
#   member.sh add|promote|remove PEER_URL ENDPOINT...
#
# A hook may run more than once, so each action looks before it acts.
set -eu

action=$1 peer_url=$2
shift 2

# A member that is only replaced keeps its seat and its data, and a cluster that is destroyed needs no list.
case $action:$REMUDA_REASON in
add:bootstrap | add:join | promote:bootstrap | promote:join | remove:retire) ;;
*) exit 0 ;;
esac

# call METHOD JSON leaves etcd's answer in $reply, and fails unless that is a success.
call() {
	reply=$(curl --silent --show-error --noproxy '*' --max-time 5 --data "$2" "$endpoint/v3/cluster/member/$1" 2>&1) &&
		case $reply in *'"header"'*) ;; *) false ;; esac
}

attempt() {
	call list '{"linearizable": true}' || return
	entry=$(echo "$reply" | tr '{' '\n' | grep -F "\"$peer_url\"")
	id=$(echo "$entry" | sed 's/.*"ID": *"\([0-9]*\)".*/\1/')

	case $action:$entry in
	add:) call add "{\"peerURLs\": [\"$peer_url\"], \"isLearner\": true}" ;;
	promote:*isLearner*) call promote "{\"ID\": \"$id\"}" ;;
	remove:?*) call remove "{\"ID\": \"$id\"}" ;;
	esac
}

# etcd refuses a change until its members have been connected for five seconds, and a promotion until the
# learner has caught up. That is no reason to block the group, so fail only if it goes on for a minute.
tries=60
while [ $((tries -= 1)) -ge 0 ]; do
	for endpoint; do
		if attempt; then
			echo "$action $REMUDA_MEMBER: done"
			exit 0
		fi
	done
	sleep 1
done
echo "$action $REMUDA_MEMBER: $reply" >&2
exit 1
