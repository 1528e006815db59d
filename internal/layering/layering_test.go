// Package layering holds the module's imports to its layout.
package layering

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/internal/testkit/testbin"
)

const module = "github.com/remuda/remuda/"

// floors are the core's packages from the top down. A package imports only its own subpackages and lower floors.
var floors = [][]string{
	{"cli"},
	{"api", "ui"},
	{"engine"},
	{"supervisor"},
	{"plan"},
	{"autoscale", "health", "inventory", "discovery", "metrics", "notify"},
	{"describe", "hooks", "measure", "config", "ledger", "leadership", "registry", "pluginhost", "builtin", "history"},
	{"access"},
	{"fleet", "seal", "command", "gc", "idmap", "jsonlimit", "jsonstream", "pause", "secretfile"},
	{"cause"},
}

// sources returns the module's files that are not tests, by folder.
func sources(t *testing.T) map[string][]*ast.File {
	root, files := testbin.Root(t), map[string][]*ast.File{}
	require.NoError(t, filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") || strings.Contains(name, "/testdata/") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
		dir := path.Dir(strings.TrimPrefix(name, root+"/"))
		files[dir] = append(files[dir], file)
		return err
	}))
	require.Contains(t, files, "core/internal/plan")
	return files
}

func importsOf(files []*ast.File) []string {
	imports := map[string]bool{}
	for _, file := range files {
		for _, spec := range file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value)
			imports[strings.TrimPrefix(imported, module)] = true
		}
	}
	return slices.Sorted(maps.Keys(imports))
}

func within(pkg string, roots ...string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return pkg == root || strings.HasPrefix(pkg, root+"/") })
}

func floorOf(pkg string) (name string, floor int) {
	name, _, _ = strings.Cut(strings.TrimPrefix(pkg, "core/internal/"), "/")
	return name, slices.IndexFunc(floors, func(names []string) bool { return slices.Contains(names, name) })
}

// objection says why one package may not import another, or nothing if it may.
func objection(pkg, imported string) string {
	ours := within(imported, "core", "sdk", "plugins", "internal", "examples")
	switch {
	case within(pkg, "core/e2e", "core/internal/simulation"):
		return ""
	case within(pkg, "plugins") && ours && !within(imported, "sdk", strings.Join(strings.Split(pkg, "/")[:2], "/")):
		return "a bundled plugin has only what a third party's has"
	case within(pkg, "sdk", "internal/wire", "internal/conformance") && ours && !within(imported, "sdk", "internal/wire", "internal/conformance"):
		return "the SDK stands alone"
	case within(pkg, "sdk", "plugins") && within(imported, "github.com/hashicorp/hcl", "github.com/zclconf"):
		return "only the core reads HCL"
	case within(pkg, "core", "sdk") && within(imported, "plugins", "github.com/aws", "cloud.google.com", "go.etcd.io/etcd", "github.com/hashicorp/memberlist"):
		return "what is particular to a provider stays in its plugin"
	case within(pkg, "core/internal/plan") && within(imported, "os", "io", "net", "sync", "context", "log", "crypto/rand"):
		return "the planner is pure"
	case within(pkg, "core/internal/plan") && ours && !within(imported, "core/internal/plan", "core/internal/fleet", "core/internal/cause", "core/internal/describe", "core/internal/idmap", "sdk"):
		return "the planner knows only the vocabulary"
	case within(pkg, "core/internal") && within(imported, "core/internal"):
		name, floor := floorOf(pkg)
		importedName, importedFloor := floorOf(imported)
		if floor < 0 || importedFloor < 0 {
			return "a new package needs a floor"
		}
		if name != importedName && importedFloor <= floor {
			return "imports run downward"
		}
	}
	return ""
}

func TestImportsFollowTheLayout(t *testing.T) {
	for pkg, files := range sources(t) {
		for _, imported := range importsOf(files) {
			assert.Empty(t, objection(pkg, imported), "%s imports %s", pkg, imported)
		}
	}
}

func TestEachRuleObjects(t *testing.T) {
	for _, pair := range [][2]string{
		{"plugins/instance-mock", "core/internal/fleet"},
		{"plugins/instance-mock", "plugins/instance-process"},
		{"sdk/instance", "internal/testkit/testbin"},
		{"sdk/schema", "github.com/zclconf/go-cty/cty"},
		{"core/internal/engine", "plugins/instance-mock"},
		{"core/internal/engine", "github.com/aws/aws-sdk-go-v2/aws"},
		{"core/internal/plan", "os"},
		{"core/internal/plan/budget", "core/internal/ledger"},
		{"core/internal/inventory", "core/internal/plan"},
		{"core/internal/supervisor", "core/internal/engine"},
	} {
		assert.NotEmpty(t, objection(pair[0], pair[1]), pair)
	}
}

func TestThePlannerHasNoClockOrGoroutine(t *testing.T) {
	var files []*ast.File
	for pkg, own := range sources(t) {
		if within(pkg, "core/internal/plan") {
			files = append(files, own...)
		}
	}
	for _, file := range files {
		ast.Inspect(file, func(node ast.Node) bool {
			switch node := node.(type) {
			case *ast.GoStmt:
				t.Error("the planner starts a goroutine")
			case *ast.SelectorExpr:
				if pkg, ok := node.X.(*ast.Ident); ok && pkg.Name == "time" {
					assert.NotContains(t, []string{"Now", "Since", "Until", "Sleep", "After", "AfterFunc", "NewTimer", "Tick"}, node.Sel.Name)
				}
			}
			return true
		})
	}
}
