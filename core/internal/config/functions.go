package config

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"path"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2/ext/tryfunc"
	"github.com/samber/lo"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

// pureFunctions have Terraform's names and meanings. None depends on the time, the machine or
// chance, since a result that differed between runs would replace instances.
var pureFunctions = map[string]function.Function{
	"abs":      stdlib.AbsoluteFunc,
	"ceil":     stdlib.CeilFunc,
	"floor":    stdlib.FloorFunc,
	"log":      stdlib.LogFunc,
	"max":      stdlib.MaxFunc,
	"min":      stdlib.MinFunc,
	"parseint": guarded(stdlib.ParseIntFunc, guardParseInt),
	"pow":      stdlib.PowFunc,
	"signum":   stdlib.SignumFunc,
	"sum":      define(sum, anyType),

	"basename":    onString(path.Base),
	"chomp":       stdlib.ChompFunc,
	"dirname":     onString(path.Dir),
	"endswith":    stringTest(strings.HasSuffix),
	"format":      guarded(stdlib.FormatFunc, guardFormat),
	"formatlist":  guarded(stdlib.FormatListFunc, guardFormatList),
	"indent":      guarded(stdlib.IndentFunc, guardIndent),
	"join":        guarded(stdlib.JoinFunc, guardJoin),
	"lower":       stdlib.LowerFunc,
	"regex":       stdlib.RegexFunc,
	"regexall":    guarded(stdlib.RegexAllFunc, guardRegexAll),
	"replace":     define(replace, cty.String, cty.String, cty.String),
	"split":       guarded(stdlib.SplitFunc, guardSplit),
	"startswith":  stringTest(strings.HasPrefix),
	"strcontains": stringTest(strings.Contains),
	"strrev":      stdlib.ReverseFunc,
	"substr":      stdlib.SubstrFunc,
	"title":       stdlib.TitleFunc,
	"trim":        stdlib.TrimFunc,
	"trimprefix":  stdlib.TrimPrefixFunc,
	"trimspace":   stdlib.TrimSpaceFunc,
	"trimsuffix":  stdlib.TrimSuffixFunc,
	"upper":       stdlib.UpperFunc,

	"alltrue":         define(allTrue, cty.List(cty.Bool)),
	"anytrue":         define(anyTrue, cty.List(cty.Bool)),
	"chunklist":       stdlib.ChunklistFunc,
	"coalesce":        coalesceFunction,
	"coalescelist":    stdlib.CoalesceListFunc,
	"compact":         stdlib.CompactFunc,
	"concat":          stdlib.ConcatFunc,
	"contains":        stdlib.ContainsFunc,
	"distinct":        define(distinct, cty.List(anyType)),
	"element":         stdlib.ElementFunc,
	"flatten":         stdlib.FlattenFunc,
	"index":           define(indexOf, anyType, anyType),
	"keys":            stdlib.KeysFunc,
	"length":          lengthFunction,
	"lookup":          lookupFunction,
	"merge":           stdlib.MergeFunc,
	"one":             define(one, anyType),
	"range":           rangeFunction,
	"reverse":         stdlib.ReverseListFunc,
	"setintersection": stdlib.SetIntersectionFunc,
	"setproduct":      guarded(stdlib.SetProductFunc, guardSetProduct),
	"setsubtract":     stdlib.SetSubtractFunc,
	"setunion":        stdlib.SetUnionFunc,
	"slice":           stdlib.SliceFunc,
	"sort":            stdlib.SortFunc,
	"values":          stdlib.ValuesFunc,
	"zipmap":          stdlib.ZipmapFunc,

	"base64decode": define(base64Decode, cty.String),
	"base64encode": onString(func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }),
	"csvdecode":    guarded(stdlib.CSVDecodeFunc, guardDecode),
	"jsondecode":   guarded(stdlib.JSONDecodeFunc, guardJSONDecode),
	"jsonencode":   stdlib.JSONEncodeFunc,
	"md5":          onString(func(text string) string { return fmt.Sprintf("%x", md5.Sum([]byte(text))) }),
	"sha1":         onString(func(text string) string { return fmt.Sprintf("%x", sha1.Sum([]byte(text))) }),
	"sha256":       onString(func(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }),
	"urlencode":    onString(url.QueryEscape),

	"cidrhost":    define(cidrHost, cty.String, cty.Number),
	"cidrnetmask": define(cidrNetmask, cty.String),
	"cidrsubnet":  define(cidrSubnet, cty.String, cty.Number, cty.Number),

	"can":          tryfunc.CanFunc,
	"nonsensitive": onMarks(func(value cty.Value) cty.Value { return lo.T2(value.UnmarkDeep()).A }),
	"sensitive":    onMarks(func(value cty.Value) cty.Value { return value.Mark(sensitiveMark{}) }),
	"tobool":       stdlib.MakeToFunc(cty.Bool),
	"tolist":       stdlib.MakeToFunc(cty.List(anyType)),
	"tomap":        stdlib.MakeToFunc(cty.Map(anyType)),
	"tonumber":     stdlib.MakeToFunc(cty.Number),
	"toset":        stdlib.MakeToFunc(cty.Set(anyType)),
	"tostring":     stdlib.MakeToFunc(cty.String),
	"try":          tryfunc.TryFunc,
}

var anyType = cty.DynamicPseudoType

type implementation func(args []cty.Value) (cty.Value, error)

// define makes a function whose result is sensitive if any argument is.
func define(run implementation, types ...cty.Type) function.Function {
	params := lo.Map(types, func(t cty.Type, i int) function.Parameter {
		return function.Parameter{Name: fmt.Sprintf("argument %d", i+1), Type: t}
	})
	return defineWith(run, params, nil)
}

func defineWith(run implementation, params []function.Parameter, rest *function.Parameter) function.Function {
	return function.New(&function.Spec{
		Params:   params,
		VarParam: rest,
		Type:     function.StaticReturnType(anyType),
		Impl:     func(args []cty.Value, _ cty.Type) (cty.Value, error) { return run(args) },
	})
}

// anything is a parameter that takes a value as it is, with its marks.
func anything(name string) function.Parameter {
	return function.Parameter{Name: name, Type: anyType, AllowMarked: true, AllowNull: true, AllowDynamicType: true}
}

func onString(transform func(string) string) function.Function {
	return define(func(args []cty.Value) (cty.Value, error) {
		return cty.StringVal(transform(args[0].AsString())), nil
	}, cty.String)
}

func stringTest(test func(text, part string) bool) function.Function {
	return define(func(args []cty.Value) (cty.Value, error) {
		return cty.BoolVal(test(args[0].AsString(), args[1].AsString())), nil
	}, cty.String, cty.String)
}

func onMarks(change func(cty.Value) cty.Value) function.Function {
	return defineWith(func(args []cty.Value) (cty.Value, error) { return change(args[0]), nil },
		[]function.Parameter{anything("value")}, nil)
}

func base64Decode(args []cty.Value) (cty.Value, error) {
	decoded, err := base64.StdEncoding.DecodeString(args[0].AsString())
	if err == nil && !utf8.Valid(decoded) {
		err = errors.New("the result is not UTF-8 text")
	}
	return cty.StringVal(string(decoded)), err
}

// slashed returns what is between a pattern's slashes, if it has them.
func slashed(pattern string) (string, bool) {
	inner, opens := strings.CutPrefix(pattern, "/")
	inner, closes := strings.CutSuffix(inner, "/")
	return inner, opens && closes
}

// replace takes a pattern between slashes as a regular expression.
func replace(args []cty.Value) (cty.Value, error) {
	text, pattern, replacement := args[0].AsString(), args[1].AsString(), args[2].AsString()
	inner, isRegex := slashed(pattern)
	if !isRegex {
		if err := fits(strings.Count(text, pattern), len(replacement)); err != nil {
			return cty.NilVal, err
		}
		return cty.StringVal(strings.ReplaceAll(text, pattern, replacement)), nil
	}
	expression, matches, err := countMatches(inner, text)
	if err == nil {
		// Matches do not overlap, so each $1 copies at most the whole text.
		err = errors.Join(fits(matches, len(replacement)), fits(strings.Count(replacement, "$"), len(text)))
	}
	if err != nil {
		return cty.NilVal, err
	}
	return cty.StringVal(expression.ReplaceAllString(text, replacement)), nil
}
