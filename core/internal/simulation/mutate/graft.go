package mutate

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"strings"
)

// switchVariable, in the environment, names the grafted mutant that is to act.
const switchVariable = "REMUDA_MUTANT"

// graft gives a file's functions their mutants as branches that are off, so that one build serves for them all.
// It returns those that it took, which are the ones that lie within a function's body.
func graft(source string, candidates []mutant) (grafted string, taken []string, err error) {
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "", source, parser.SkipObjectResolution)
	if err != nil {
		return "", nil, err
	}
	offset := func(pos token.Pos) int { return files.Position(pos).Offset }
	var text, switches strings.Builder
	done := offset(file.Name.End())
	text.WriteString(source[:done] + `; import mutantOS "os"`)
	for _, decl := range file.Decls {
		f, ok := decl.(*ast.FuncDecl)
		if !ok || f.Body == nil {
			continue
		}
		from, to := offset(f.Body.Lbrace)+1, offset(f.Body.Rbrace)
		text.WriteString(source[done:from])
		done = from
		branch := "\nif %s { func() %s{%s}(); return }\n"
		if f.Type.Results != nil {
			branch = "\nif %s { return func() %s{%s}() }\n"
		}
		for _, m := range candidates {
			if body := source[from:to]; strings.Contains(body, m.old) {
				name := fmt.Sprintf("mutant%x", m.name)
				fmt.Fprintf(&text, branch, name, source[offset(f.Type.Params.End()):from-1], strings.Replace(body, m.old, m.new, 1))
				fmt.Fprintf(&switches, "var %s = mutantOS.Getenv(%q) == %q\n", name, switchVariable, m.name)
				taken = append(taken, m.name)
			}
		}
	}
	if len(taken) == 0 {
		return source, nil, nil
	}
	return text.String() + source[done:] + switches.String(), taken, nil
}
