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

// codes reads package cause's source, so that a new code cannot be left out. Each has its declaration's comment.
func codes(t *testing.T) map[cause.Code]string {
	names, err := filepath.Glob("../cause/*.go")
	require.NoError(t, err)
	all := map[cause.Code]string{}
	for _, name := range names {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution|parser.ParseComments)
		require.NoError(t, err)
		var comment string
		for node := range ast.Preorder(file) {
			if declaration, ok := node.(*ast.GenDecl); ok {
				comment = declaration.Doc.Text()
			}
			if spec, ok := node.(*ast.ValueSpec); ok && len(spec.Values) == 1 {
				if text, ok := spec.Values[0].(*ast.BasicLit); ok {
					code, err := strconv.Unquote(text.Value)
					require.NoError(t, err)
					require.NotContains(t, all, cause.Code(code))
					all[cause.Code(code)] = comment
				}
			}
		}
	}
	return all
}

func TestEveryCodeHasOneWholeSentence(t *testing.T) {
	all := codes(t)
	require.Len(t, all, len(reasons)+len(statuses)+len(requests))
	for code := range all {
		require.NotEmpty(t, reasons[code]+statuses[code]+requests[code], code)
		require.NotContains(t, Cause(web, cause.Cause{Code: code}), "$", code)
	}
}

func TestAProvidersWordsStayAsTheyAre(t *testing.T) {
	ailment := cause.Cause{Code: cause.FailsProbes, Detail: "$group ${id} %s"}
	require.Equal(t, "i-1 is failing its health check: $group ${id} %s", Cause(web, cause.Cause{Code: cause.Ails, ID: "i-1"}.For(ailment)))
}

func TestAStatusHasTheCodeOfWhatHoldsItUp(t *testing.T) {
	var status fleet.GroupStatus
	Explain(&status, web, fleet.Blocked, cause.Cause{Code: cause.Doing}.For(cause.Cause{Code: cause.HookFailed}))
	require.EqualValues(t, "hook-failed", status.ReasonCode)
	Explain(&status, web, fleet.Blocked, cause.Cause{Code: cause.Halted}.For(cause.Cause{Code: cause.GateFailed}))
	require.EqualValues(t, "halted", status.ReasonCode)
	status.ObservedGeneration = 2
	require.EqualValues(t, "just-committed", Overtaken(status, web).ReasonCode)
}
