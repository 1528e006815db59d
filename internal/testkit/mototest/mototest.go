// Package mototest runs moto, an AWS emulator that this project did not write.
package mototest

import (
	"bufio"
	"cmp"
	"io"
	"os"
	"os/exec"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/internal/testkit/testbin"
)

var address = regexp.MustCompile(`Running on (http://127\.0\.0\.1:[0-9]+)`)

// Start serves moto on a free loopback port until the test ends.
func Start(t testing.TB) (endpoint string) {
	program, err := exec.LookPath(cmp.Or(os.Getenv("MOTO_SERVER"), "moto_server"))
	testbin.SkipIfLacking(t, "moto_server, on PATH or named in MOTO_SERVER", err)

	server := exec.CommandContext(t.Context(), program, "-H", "127.0.0.1", "-p", "0")
	log, err := server.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // The test's context has killed it by then.

	for lines := bufio.NewScanner(log); lines.Scan(); {
		if match := address.FindStringSubmatch(lines.Text()); match != nil {
			go io.Copy(io.Discard, log) //nolint:errcheck // This only keeps moto from blocking on its log.
			return match[1]
		}
		t.Log(lines.Text())
	}
	t.Fatal("moto ended without serving")
	return ""
}
