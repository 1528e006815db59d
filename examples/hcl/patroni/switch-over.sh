#!/bin/sh
# Has Patroni make $REMUDA_SUCCESSOR the primary. The old primary shuts down cleanly and sends all of its log
# first, so no commit is lost.
#
#   switch-over.sh API_URL
set -eu

api=$1

call() {
	curl --silent --show-error --noproxy '*' --max-time 60 "$@"
}

is() {
	[ "$(call --output /dev/null --write-out '%{http_code}' "$api/$1")" = 200 ]
}

# A hook may run more than once.
if is primary; then
	call --fail-with-body "$api/switchover" --data "{\"leader\": \"$REMUDA_MEMBER\", \"candidate\": \"$REMUDA_SUCCESSOR\"}"
fi

# Patroni then restarts the old primary as a replica, and should not be stopped halfway.
until is replica; do
	sleep 1
done
