package config

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/samber/lo"
	"github.com/zclconf/go-cty/cty"
)

// Fingerprints returns a digest of each wiring block, keyed by such as "instance.process.local".
// It is empty for files that hold only groups.
//
// A digest covers what is written, whatever its layout, order or syntax. It leaves out the values of
// variables and locals, and of anything named like a secret, so that none can be guessed from it.
func (c *Config) Fingerprints() map[string]string { return maps.Clone(c.fingerprints) }

var secretName = regexp.MustCompile(`(?i)pass|secret|token|key|credential`)

// fingerprint must run before the block's expressions are instrumented.
func fingerprint(block *hcl.Block) string {
	body := block.Body
	if block.Type == "notify" { // its url is a secret, though not named like one
		_, body, _ = body.PartialContent(bodySchema("url"))
	}
	digest := sha256.Sum256([]byte(outlineBody(body)))
	return "1:" + hex.EncodeToString(digest[:8])
}

// outlineBody writes a body as JSON syntax would see it: a block is an object, or a list of them.
func outlineBody(body hcl.Body) string {
	var entries []string
	// Native syntax objects to the blocks, and still returns the attributes.
	attributes, _ := body.JustAttributes()
	for name, attribute := range attributes {
		if tree, diags := native(attribute.Expr); !diags.HasErrors() && name != "//" {
			var outliner outliner
			_ = hclsyntax.Walk(tree, &outliner)
			entries = append(entries, outlineEntry(strconv.Quote(name), outliner.result))
		}
	}
	if body, ok := body.(*hclsyntax.Body); ok {
		for name, blocks := range lo.GroupBy(body.Blocks, func(block *hclsyntax.Block) string { return block.Type }) {
			outlines := lo.Map(blocks, func(block *hclsyntax.Block, _ int) string {
				return strings.Join(block.Labels, " ") + outlineBody(block.Body)
			})
			entries = append(entries, outlineEntry(strconv.Quote(name), lo.Ternary(len(outlines) == 1, outlines[0], outlineList(outlines))))
		}
	}
	return outlineObject(entries)
}

func outlineEntry(key, value string) string {
	return key + "=" + lo.Ternary(secretName.MatchString(key), "", value)
}

func outlineObject(entries []string) string {
	slices.Sort(entries)
	return "{" + strings.Join(entries, ",") + "}"
}

func outlineList(elements []string) string { return "[" + strings.Join(elements, ",") + "]" }

// outliner writes an expression's tree without its layout.
type outliner struct {
	// open holds the finished children of each node on the way down.
	open   [][]string
	result string
}

func (o *outliner) Enter(hclsyntax.Node) hcl.Diagnostics {
	o.open = append(o.open, nil)
	return nil
}

func (o *outliner) Exit(node hclsyntax.Node) hcl.Diagnostics {
	depth := len(o.open) - 1
	o.result, o.open = outlineNode(node, o.open[depth]), o.open[:depth]
	if depth > 0 {
		o.open[depth-1] = append(o.open[depth-1], o.result)
	}
	return nil
}

var operations = []*hclsyntax.Operation{
	hclsyntax.OpLogicalOr, hclsyntax.OpLogicalAnd, hclsyntax.OpLogicalNot, hclsyntax.OpEqual, hclsyntax.OpNotEqual,
	hclsyntax.OpGreaterThan, hclsyntax.OpGreaterThanOrEqual, hclsyntax.OpLessThan, hclsyntax.OpLessThanOrEqual,
	hclsyntax.OpAdd, hclsyntax.OpSubtract, hclsyntax.OpMultiply, hclsyntax.OpDivide, hclsyntax.OpModulo, hclsyntax.OpNegate,
}

func outlineNode(node hclsyntax.Node, children []string) string {
	var label string
	switch node := node.(type) {
	case *hclsyntax.LiteralValueExpr:
		return outlineValue(node.Val)
	case *hclsyntax.TupleConsExpr:
		return outlineList(children)
	case *hclsyntax.ObjectConsExpr:
		return outlineObject(lo.Map(lo.Chunk(children, 2), func(pair []string, _ int) string { return outlineEntry(pair[0], pair[1]) }))
	case *hclsyntax.ObjectConsKeyExpr:
		if len(children) == 0 {
			return strconv.Quote(hcl.ExprAsKeyword(node.Wrapped))
		}
		return children[0]
	case *hclsyntax.ParenthesesExpr, *hclsyntax.TemplateWrapExpr, *hclsyntax.TemplateExpr:
		if len(children) == 1 {
			return children[0]
		}
	case *hclsyntax.ScopeTraversalExpr:
		// JSON syntax writes a provider reference as a string.
		if node.Traversal.RootName() == "instance" {
			return strconv.Quote(outlineTraversal(node.Traversal))
		}
		return outlineTraversal(node.Traversal)
	case *hclsyntax.RelativeTraversalExpr:
		label = outlineTraversal(node.Traversal)
	case *hclsyntax.FunctionCallExpr:
		label = node.Name
	case *hclsyntax.ForExpr:
		label = node.KeyVar + "," + node.ValVar
	case *hclsyntax.BinaryOpExpr:
		label = strconv.Itoa(slices.Index(operations, node.Op))
	case *hclsyntax.UnaryOpExpr:
		label = strconv.Itoa(slices.Index(operations, node.Op))
	}
	return fmt.Sprintf("%T %s%s", node, label, outlineList(children))
}

func outlineValue(value cty.Value) string {
	switch {
	case value.IsNull() || !value.IsKnown():
		return "null"
	case value.Type() == cty.String:
		return strconv.Quote(value.AsString())
	case value.Type() == cty.Number:
		return value.AsBigFloat().Text('g', 20)
	}
	return strconv.FormatBool(value.RawEquals(cty.True))
}

func outlineTraversal(traversal hcl.Traversal) (outline string) {
	for _, step := range traversal {
		switch step := step.(type) {
		case hcl.TraverseRoot:
			outline += step.Name
		case hcl.TraverseAttr:
			outline += "." + step.Name
		case hcl.TraverseIndex:
			outline += "[" + outlineValue(step.Key) + "]"
		}
	}
	return outline
}
