package mutate

import (
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEveryMutantStillApplies(t *testing.T) {
	require.GreaterOrEqual(t, len(mutants), 25)
	names := map[string]bool{}
	for _, m := range mutants {
		t.Run(m.name, func(t *testing.T) {
			require.False(t, names[m.name], "another mutant has this name")
			names[m.name] = true
			require.NotEqual(t, m.old, m.new)
			require.Contains(t, m.seeds, ":", "a seed that does not name its features changes when one is added")
			edited, err := m.apply("../..")
			require.NoError(t, err)
			_, err = parser.ParseFile(token.NewFileSet(), m.file, edited, parser.SkipObjectResolution)
			require.NoError(t, err)
		})
	}
}

func TestAMutantMustMatchOnce(t *testing.T) {
	for _, old := range []string{"text that is not there", "err"} {
		_, err := (&mutant{file: "bench.go", old: old}).apply(".")
		require.ErrorContains(t, err, "must have it once")
	}
}

func TestAGraftActsOnlyWhenSwitchedOn(t *testing.T) {
	const source = `package main

const three = 3

func one() (n int) { return 1 }

func main() { print(one(), 2, three) }
`
	text, taken, err := graft(source, []mutant{{name: "a", old: "1", new: "7"}, {name: "b", old: "2", new: "8"}, {name: "c", old: "3", new: "9"}})
	require.NoError(t, err)
	require.Equal(t, []string{"a", "b"}, taken)
	path := filepath.Join(t.TempDir(), "main.go")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	for name, want := range map[string]string{"": "123", "a": "723", "b": "183"} {
		t.Setenv(switchVariable, name)
		output, err := exec.CommandContext(t.Context(), "go", "run", path).CombinedOutput()
		require.NoError(t, err, "%s", output)
		require.Equal(t, want, string(output))
	}
}
