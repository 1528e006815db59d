package command

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func shell(script string) Command { return Command{Argv: []string{"sh", "-c", script}} }

func TestOutputComesWithAFailure(t *testing.T) {
	output, err := Run(t.Context(), shell("echo 42; echo warning >&2; exit 3"))
	require.EqualError(t, err, "sh: exit status 3")
	require.Equal(t, "42\n", output.Stdout)
	require.ElementsMatch(t, []string{"42", "warning"}, strings.Fields(output.Combined))
}

func TestArgumentsStayText(t *testing.T) {
	output, err := Run(t.Context(), Command{Argv: []string{"echo", "$HOME; `id` *"}})
	require.NoError(t, err)
	require.Equal(t, "$HOME; `id` *\n", output.Stdout)
}

func TestSecretsAreNotPassedOn(t *testing.T) {
	t.Setenv("REMUDA_TOKEN", "secret")
	t.Setenv("REMUDA_LEDGER_KEY", "secret")
	t.Setenv("REMUDA_VAR_key", "secret")
	t.Setenv("KEPT", "outer")
	t.Setenv("COVERED", "outer")
	c := shell(`echo "$REMUDA_TOKEN$REMUDA_LEDGER_KEY$REMUDA_VAR_key$KEPT $COVERED"`)
	c.Env = []string{"COVERED=inner"}
	output, err := Run(t.Context(), c)
	require.NoError(t, err)
	require.Equal(t, "outer inner\n", output.Stdout)
}

func TestLongOutputKeepsItsLastWholeLines(t *testing.T) {
	output, err := Run(t.Context(), shell("yes abcdefghi | head -n 100000; echo end"))
	require.NoError(t, err)
	require.LessOrEqual(t, len(output.Combined), MaxOutput+len("…\n"))
	require.Regexp(t, `^…\n(abcdefghi\n)+end\n$`, output.Combined)
}

func TestALineThatWasCutIsLeftOutWhole(t *testing.T) {
	for rest, want := range map[string]string{"": "…\n", "\n": "…\n", "\r\nend": "…\nend", "\r90%\r": "…\n90%\r"} {
		var output tail
		_, err := io.WriteString(&output, strings.Repeat("a secret ", MaxOutput)+rest)
		require.NoError(t, err)
		require.Equal(t, want, output.String())
	}
}

func TestProgramsAreFound(t *testing.T) {
	dir := t.TempDir()
	self, err := os.Executable()
	require.NoError(t, err)
	beside := filepath.Join(filepath.Dir(self), "remuda-test-neighbour")
	t.Cleanup(func() { os.Remove(beside) })
	require.NoError(t, os.WriteFile(beside, []byte("#!/bin/sh\ncat here\n"), 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "my script"), []byte("#!/bin/sh\ncat here\n"), 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "crlf"), []byte("#!/bin/sh\r\ntrue\r\n"), 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "here"), []byte("found"), 0o644))

	for _, program := range []string{"./my script", filepath.Join(dir, "my script"), "remuda-test-neighbour"} {
		output, err := Run(t.Context(), Command{Argv: []string{program}, Dir: dir})
		require.NoError(t, err)
		require.Equal(t, "found", output.Stdout)
	}
	wrapped, err := Run(t.Context(), Command{Argv: []string{"sh", "-c", "remuda-test-neighbour"}, Dir: dir})
	require.NoError(t, err)
	require.Equal(t, "found", wrapped.Stdout)

	for program, hint := range map[string]string{
		"my script": `write "./my script"`, "./here": "chmod +x", "./crlf": "Unix line ends", "": "empty",
		"./absent": "there is no " + filepath.Join(dir, "absent"),
	} {
		_, err := Run(t.Context(), Command{Argv: []string{program}, Dir: dir})
		require.ErrorContains(t, err, hint)
	}
}

func TestProgressComesWhileTheProgramRuns(t *testing.T) {
	dir := t.TempDir()
	output, err := Run(t.Context(), Command{
		Argv: []string{"sh", "-c", "echo waiting; until [ -e seen ]; do sleep 0.02; done; echo done"}, Dir: dir, Timeout: time.Minute,
		Progress: func(output string) {
			if output == "waiting\n" {
				_ = os.WriteFile(filepath.Join(dir, "seen"), nil, 0o600)
			}
		},
	})
	require.NoError(t, err)
	require.Equal(t, "waiting\ndone\n", output.Combined)
}

func TestTimeout(t *testing.T) {
	_, err := Run(t.Context(), Command{Argv: []string{"sleep", "600"}, Timeout: 20 * time.Millisecond})
	require.EqualError(t, err, "sleep: timed out after 20ms")
}

func TestCancellationEndsTheWholeGroup(t *testing.T) {
	c := shell("sleep 600 >fifo & wait")
	c.Dir = t.TempDir()
	require.NoError(t, syscall.Mkfifo(filepath.Join(c.Dir, "fifo"), 0o600))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	result := make(chan error)
	go func() {
		_, err := Run(ctx, c)
		result <- err
	}()

	fifo, err := os.Open(filepath.Join(c.Dir, "fifo")) // It opens once the grandchild runs.
	require.NoError(t, err)
	defer fifo.Close()
	cancel()
	require.ErrorIs(t, <-result, context.Canceled)
	_, err = io.ReadAll(fifo) // It ends once the grandchild is dead.
	require.NoError(t, err)
}

func TestABackgroundProcessDoesNotHoldUpTheResult(t *testing.T) {
	output, err := Run(t.Context(), shell("sleep 600 & echo $!"))
	require.NoError(t, err)
	pid, err := strconv.Atoi(strings.TrimSpace(output.Stdout))
	require.NoError(t, err)
	require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
}
