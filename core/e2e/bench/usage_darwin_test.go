package bench_test

import "testing"

// usageOf knows nothing here, since macOS tells of a running process's peak only through its C library.
func usageOf(*testing.B, int) (use usage, known bool) { return usage{}, false }
