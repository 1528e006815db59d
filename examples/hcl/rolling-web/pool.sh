#!/bin/sh
# Stands in for a load balancer's API: run/pool/ has one file, holding a URL, for each server that takes requests.
# A hook may run more than once, and for a server that never joined, so neither action minds that.
set -eu

entry=run/pool/$REMUDA_INSTANCE_ID

case $1 in
add)
	mkdir -p run/pool
	echo "http://$REMUDA_ADDRESS:$REMUDA_PORT/" >"$entry"
	;;
drain)
	rm -f "$entry"
	sleep 2 # for clients that have already picked this server
	;;
esac
