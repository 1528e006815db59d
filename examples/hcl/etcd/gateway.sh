# Functions for etcd's JSON gateway, which the other scripts share.

# call PATH JSON leaves the answer of $endpoint in $reply, and fails unless that is a success.
call() {
	reply=$(curl --silent --show-error --noproxy '*' --max-time 10 --data "$2" "$endpoint/v3/$1" 2>&1) &&
		case $reply in *'"header"'* | '{}') ;; *) false ;; esac
}

# list leaves the members in $members, one to a line. It fails unless a majority agrees.
list() {
	call cluster/member/list '{"linearizable": true}' && members=$(echo "$reply" | tr '{' '\n' | grep '"ID"')
}

# member TEXT prints the line of the member with that name or URL, if there is one.
member() {
	echo "$members" | grep -F "\"$1\"" || true
}

# field NAME JSON prints a string, or the first of a list.
field() {
	echo "$2" | sed -n "s/.*\"$1\": *\[\{0,1\}\"\([^\"]*\)\".*/\1/p"
}
