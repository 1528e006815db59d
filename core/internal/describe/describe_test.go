package describe

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
)

var web = &fleet.Group{Definition: fleet.Definition{Name: "web", Policy: fleet.DefaultPolicy(fleet.Scaler)}}

// codes reads package cause's source, so that a new code cannot be left out.
func codes(t *testing.T) (all []cause.Code) {
	names, err := filepath.Glob("../cause/*.go")
	require.NoError(t, err)
	for _, name := range names {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
		require.NoError(t, err)
		for node := range ast.Preorder(file) {
			if spec, ok := node.(*ast.ValueSpec); ok && len(spec.Values) == 1 {
				if text, ok := spec.Values[0].(*ast.BasicLit); ok {
					code, err := strconv.Unquote(text.Value)
					require.NoError(t, err)
					all = append(all, cause.Code(code))
				}
			}
		}
	}
	return all
}

func TestEveryCodeHasOneWholeSentence(t *testing.T) {
	all := codes(t)
	require.Len(t, all, len(reasons)+len(statuses)+len(requests))
	for _, code := range all {
		require.NotEmpty(t, reasons[code]+statuses[code]+requests[code], code)
		require.NotContains(t, Cause(web, cause.Cause{Code: code}), "$", code)
	}
}

func TestAProvidersWordsStayAsTheyAre(t *testing.T) {
	ailment := cause.Cause{Code: cause.FailsProbes, Detail: "$group ${id} %s"}
	require.Equal(t, "i-1 is failing its health check: $group ${id} %s", Cause(web, cause.Cause{Code: cause.Ails, ID: "i-1"}.For(ailment)))
}
