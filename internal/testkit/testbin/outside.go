package testbin

import (
	"os"
	"os/exec"
	"testing"
)

// Need skips a test unless these programs, which Go does not build, are installed.
func Need(t testing.TB, programs ...string) {
	t.Helper()
	for _, program := range programs {
		_, err := exec.LookPath(program)
		SkipIfLacking(t, program, err)
	}
}

// SkipIfLacking skips a test if looking for what it needs gave an error. Under CI=true the test fails instead.
func SkipIfLacking(t testing.TB, needed string, err error) {
	t.Helper()
	if err == nil {
		return
	}
	if os.Getenv("CI") == "true" {
		t.Fatalf("this test needs %s: %v", needed, err)
	}
	t.Skipf("this test needs %s: %v", needed, err)
}
