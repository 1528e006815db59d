// Package version says which build of Remuda this is.
package version

import "runtime/debug"

// release is set by the linker, with -X, in builds that are made for distribution.
var release string

// String returns the release, or else the module version that Go stamped on the binary, or else "dev".
func String() string {
	if release != "" {
		return release
	}
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" && build.Main.Version != "(devel)" {
		return build.Main.Version
	}
	return "dev"
}
