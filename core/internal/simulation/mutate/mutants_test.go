package mutate

import (
	"go/parser"
	"go/token"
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
