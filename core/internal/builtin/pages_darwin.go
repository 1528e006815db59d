package builtin

import bolt "go.etcd.io/bbolt"

// releasePages has nothing to do, since macOS does not count a file's clean pages against the process.
func releasePages(*bolt.Tx) {}
