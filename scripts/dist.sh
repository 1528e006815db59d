#!/usr/bin/env bash
# Usage: dist.sh FOLDER VERSION PLATFORMS PACKAGE...
# Builds an archive of static binaries for each OS/ARCH in PLATFORMS, and a file of their checksums.
set -eu
cd "$(dirname "$0")/.."
mkdir -p "$1"
dist=$(cd "$1" && pwd) version=$2 platforms=$3
shift 3

archives=()
for platform in $platforms; do
	name=remuda_${version}_${platform/\//_}
	stage=$dist/$name
	echo "building $name"
	mkdir -p "$stage/bin"
	CGO_ENABLED=0 GOOS=${platform%/*} GOARCH=${platform#*/} go build -trimpath -o "$stage/bin/" \
		-ldflags "-s -w -X $(go list -m)/core/internal/cli.release=$version" "$@"
	cp -R README.md docs packaging/remuda.service "$stage/"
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
