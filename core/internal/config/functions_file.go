package config

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
)

// maxTemplateDepth bounds template files that render one another.
const maxTemplateDepth = 10

// functionsIn returns the functions for expressions written in a folder, from which their paths start.
func (e *evaluation) functionsIn(dir string) map[string]function.Function {
	if functions, ok := e.functions[dir]; ok {
		return functions
	}
	reading := func(present func(content []byte) (string, error)) function.Function {
		return define(func(args []cty.Value) (cty.Value, error) {
			text, err := e.readAs(resolve(dir, args[0].AsString()), present)
			return cty.StringVal(text), err
		}, cty.String)
	}
	functions := maps.Clone(pureFunctions)
	functions["file"] = reading(asText)
	functions["filebase64"] = reading(func(content []byte) (string, error) { return base64.StdEncoding.EncodeToString(content), nil })
	functions["filesha256"] = reading(func(content []byte) (string, error) { return fmt.Sprintf("%x", sha256.Sum256(content)), nil })
	functions["fileexists"] = define(func(args []cty.Value) (cty.Value, error) {
		info, err := os.Stat(e.sources.touch(resolve(dir, args[0].AsString())))
		if errors.Is(err, fs.ErrNotExist) {
			return cty.False, nil
		}
		return cty.BoolVal(err == nil && !info.IsDir()), err
	}, cty.String)
	functions["templatefile"] = defineWith(func(args []cty.Value) (cty.Value, error) {
		return e.renderTemplate(resolve(dir, args[0].AsString()), args[1])
	}, []function.Parameter{{Name: "path", Type: cty.String}, anything("vars")}, nil)
	e.functions[dir] = functions
	return functions
}

func asText(content []byte) (string, error) {
	text, err := decodeText(content)
	return string(text), err
}

// readAs reads a file once in an evaluation, so that every member sees the same content.
func (e *evaluation) readAs(name string, present func(content []byte) (string, error)) (text string, err error) {
	content, ok := e.contents[name]
	if !ok {
		content, err = e.sources.read(name)
	}
	if err == nil {
		e.contents[name] = content
		e.meter.charge(len(content), hcl.Range{})
		text, err = present(content)
	}
	if err != nil {
		return "", fmt.Errorf("cannot read %s: %w", name, err)
	}
	return text, nil
}

// renderTemplate returns the template's own errors as hcl.Diagnostics, which point into its file.
func (e *evaluation) renderTemplate(name string, vars cty.Value) (cty.Value, error) {
	vars, marks := vars.Unmark()
	if vars.IsNull() || !isMapping(vars) {
		return cty.NilVal, function.NewArgErrorf(1, "must be a map")
	}
	if e.templateDepth >= maxTemplateDepth {
		return cty.NilVal, fmt.Errorf("template files may render one another only %d deep", maxTemplateDepth)
	}
	tree, err := e.parseTemplateFile(name)
	if err != nil {
		return cty.NilVal, err
	}
	ctx := &hcl.EvalContext{Variables: map[string]cty.Value{}, Functions: e.functionsIn(filepath.Dir(name))}
	maps.Copy(ctx.Variables, vars.AsValueMap())
	e.templateDepth++
	defer func() { e.templateDepth-- }()
	value, diags := tree.Value(ctx)
	if diags.HasErrors() {
		return cty.NilVal, diags
	}
	return value.WithMarks(marks), nil
}

func (e *evaluation) parseTemplateFile(name string) (hclsyntax.Expression, error) {
	if tree, ok := e.templates[name]; ok {
		return tree, nil
	}
	text, err := e.readAs(name, asText)
	if err != nil {
		return nil, err
	}
	e.sources.texts[name] = []byte(text)
	tree, diags := parseTemplate(e.sources.texts[name], name, hcl.InitialPos)
	if diags.HasErrors() {
		return nil, diags
	}
	e.templates[name] = e.meter.instrument(tree)
	return e.templates[name], nil
}
