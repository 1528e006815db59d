package health

import (
	"os"
	"runtime"
	"testing"
)

// On fake time, timers that fire on two processors at once can crash the race detector: go.dev/issue/78156.
func TestMain(m *testing.M) {
	runtime.GOMAXPROCS(1)
	os.Exit(m.Run())
}
