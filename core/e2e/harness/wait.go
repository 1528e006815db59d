package harness

import (
	"testing"
	"time"
)

// Patience is how long any wait lasts before it fails the test. It allows for a very busy machine.
const Patience = 90 * time.Second

const pollInterval = 50 * time.Millisecond

// Eventually waits until a condition holds. It calls it on the test's goroutine, so it may fail the test.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	if !poll(holds) {
		t.Fatalf("waited %s for %s", Patience, what)
	}
}

func poll(holds func() bool) bool {
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(pollInterval) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}
