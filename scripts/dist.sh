#!/usr/bin/env bash
# Usage: dist.sh FOLDER VERSION PLATFORMS PACKAGE...
# Builds an archive of static binaries for each OS/ARCH in PLATFORMS, and a file of their checksums.
set -eu
cd "$(dirname "$0")/.."
mkdir -p "$1"
dist=$(cd "$1" && pwd) version=$2 platforms=$3
shift 3

# files_in lists the files under some paths. In a clone it leaves out what git does not track, such as an example's data.
files_in() {
	if [ -e .git ]; then git ls-files -- "$@"; else find "$@" -type f; fi
}

# companions lists what goes beside the programs: the manual, the examples, and whatever else their pages link to.
companions() {
	local file target
	files_in ./*.md docs examples packaging | while read -r file; do
		echo "$file"
		[[ $file = *.md ]] || continue
		grep -o -E '\]\([^)#: ]+[)#]' "$file" | sed 's/^](//; s/.$//' | while read -r target; do
			target=$(dirname "$file")/$target
			[ ! -e "$target" ] || files_in "$target"
		done
	done | sort -u
}

archives=()
for platform in $platforms; do
	name=remuda_${version}_${platform/\//_}
	stage=$dist/$name
	echo "building $name"
	mkdir -p "$stage/bin"
	CGO_ENABLED=0 GOOS=${platform%/*} GOARCH=${platform#*/} go build -trimpath -o "$stage/bin/" \
		-ldflags "-s -w -X $(go list -m)/core/internal/cli.release=$version" "$@"
	companions | while read -r file; do
		mkdir -p "$stage/$(dirname "$file")"
		cp "$file" "$stage/$file"
	done
	tar -C "$dist" -czf "$stage.tar.gz" "$name"
	rm -r "$stage"
	archives+=("$name.tar.gz")
done

cd "$dist"
if command -v sha256sum >/dev/null; then
	sha256sum "${archives[@]}" >SHA256SUMS
else
	shasum -a 256 "${archives[@]}" >SHA256SUMS
fi
