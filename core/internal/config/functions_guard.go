package config

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
)

// The meter sees a function's result only once it is built. These guards refuse beforehand the calls
// whose result would be vastly larger than their arguments.

func guarded(inner function.Function, guard func(args []cty.Value) error) function.Function {
	// Guards see plain values, and cty marks the result if any was sensitive.
	params, rest := inner.Params(), inner.VarParam()
	for i := range params {
		params[i].AllowMarked, params[i].AllowUnknown = false, false
	}
	if rest != nil {
		rest.AllowMarked, rest.AllowUnknown, rest.AllowDynamicType = false, false, true
	}
	return defineWith(func(args []cty.Value) (cty.Value, error) {
		if err := guard(args); err != nil {
			return cty.NilVal, err
		}
		return inner.Call(args)
	}, params, rest)
}

// fits refuses so many copies of something of the given weight as would pass the limit on a value.
func fits(copies, weight int) error {
	if weight > 0 && copies > maxValueWeight/weight {
		return errValueSize
	}
	return nil
}

func guardParseInt(args []cty.Value) error {
	if args[0].Type() == cty.String && len(args[0].AsString()) > maxDigits {
		return errNumberRange
	}
	return nil
}

func guardIndent(args []cty.Value) error {
	spaces, _ := args[0].AsBigFloat().Int64()
	return fits(1+strings.Count(args[1].AsString(), "\n"), int(spaces))
}

func guardJoin(args []cty.Value) error {
	elements := 0
	for _, list := range args[1:] {
		elements += length(list)
	}
	return fits(elements, len(args[0].AsString()))
}

func guardSplit(args []cty.Value) error {
	return fits(strings.Count(args[1].AsString(), args[0].AsString()), valueWeight)
}

func guardRegexAll(args []cty.Value) error {
	expression, matches, err := countMatches(args[0].AsString(), args[1].AsString())
	if err != nil {
		return err
	}
	return fits(expression.NumSubexp(), matches*valueWeight+len(args[1].AsString()))
}

func countMatches(pattern, text string) (*regexp.Regexp, int, error) {
	expression, err := regexp.Compile(pattern)
	if err != nil {
		return nil, 0, err
	}
	matches := len(expression.FindAllStringIndex(text, maxValueWeight/valueWeight+1))
	return expression, matches, fits(matches, valueWeight)
}

func guardSetProduct(args []cty.Value) error {
	combinations := 1
	for _, set := range args {
		combinations *= length(set)
		if err := fits(combinations, valueWeight*(1+len(args))); err != nil {
			return err
		}
	}
	return nil
}

// guardDecode counts separators. It allows twice as many as there may be values, since some are quoted.
func guardDecode(args []cty.Value) error {
	text := args[0].AsString()
	return fits(strings.Count(text, ",")+strings.Count(text, "\n"), valueWeight/2)
}

func guardJSONDecode(args []cty.Value) error {
	if err := guardDecode(args); err != nil {
		return err
	}
	_, err := checkJSON([]byte(args[0].AsString()))
	return err
}

// formatVerb captures a verb's width, precision, argument number and letter.
var formatVerb = regexp.MustCompile(`%[#0 +-]*(\d*)(?:\.(\d*))?(?:\[(\d+)\])?([a-zA-Z%])`)

func guardFormat(args []cty.Value) error {
	_, err := formattedWeight(args)
	return err
}

func guardFormatList(args []cty.Value) error {
	rows, total := 1, 0
	for _, arg := range args {
		if isSequence(arg) {
			rows = max(rows, length(arg))
		}
	}
	columns := make([][]cty.Value, len(args))
	for i, arg := range args {
		if columns[i] = []cty.Value{arg}; isSequence(arg) && length(arg) > 0 {
			columns[i] = arg.AsValueSlice()
		}
	}
	row := make([]cty.Value, len(args))
	for r := range rows {
		for i, column := range columns {
			row[i] = column[r%len(column)]
		}
		weight, err := formattedWeight(row)
		if total += weight; err != nil {
			return err
		}
		if total > maxValueWeight {
			return errValueSize
		}
	}
	return nil
}

// formattedWeight bounds the length of format's result.
func formattedWeight(args []cty.Value) (int, error) {
	weight, next := len(args[0].AsString()), 1
	number := func(digits string) int {
		parsed, _ := strconv.ParseInt(digits, 10, 32) // Too many digits give the largest value.
		return int(parsed)
	}
	for _, verb := range formatVerb.FindAllStringSubmatch(args[0].AsString(), -1) {
		width, precision, position, letter := verb[1], verb[2], verb[3], verb[4]
		if position != "" {
			next = number(position)
		}
		if letter == "%" || next < 1 || next >= len(args) {
			continue
		}
		arg := args[next]
		next++
		if strings.Contains("bdoxXeEfgG", letter) && arg.Type() == cty.String && !arg.IsNull() {
			if err := checkNumberText(arg.AsString()); err != nil {
				return 0, err
			}
		}
		if weight += number(width) + number(precision) + costOf(arg).size; weight > maxValueWeight {
			return 0, errValueSize
		}
	}
	return weight, nil
}
