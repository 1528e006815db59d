package config

import (
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
	ctyjson "github.com/zclconf/go-cty/cty/json"
)

// These are the collection functions that cty lacks, or defines otherwise than Terraform does.

// maxRange bounds what range builds.
const maxRange = 100_000

var errNotList = function.NewArgErrorf(0, "must be a list")

var lengthFunction = defineWith(func(args []cty.Value) (cty.Value, error) {
	value, marks := args[0].Unmark()
	switch {
	case value.IsNull():
	case value.Type() == cty.String:
		return stdlib.Strlen(args[0])
	case value.CanIterateElements():
		return cty.NumberIntVal(int64(value.LengthInt())).WithMarks(marks), nil
	}
	return cty.NilVal, function.NewArgErrorf(0, "must be a string, a list or a map")
}, []function.Parameter{anything("value")}, nil)

var lookupFunction = defineWith(func(args []cty.Value) (cty.Value, error) {
	mapping, mapMarks := args[0].Unmark()
	key, keyMarks := args[1].Unmark()
	switch {
	case len(args) > 3:
		return cty.NilVal, function.NewArgErrorf(3, "there is only one default")
	case mapping.IsNull() || !isMapping(mapping):
		return cty.NilVal, function.NewArgErrorf(0, "must be a map")
	case mapping.Type().IsObjectType() && mapping.Type().HasAttribute(key.AsString()):
		return mapping.GetAttr(key.AsString()).WithMarks(mapMarks, keyMarks), nil
	case mapping.Type().IsMapType() && mapping.HasIndex(key).True():
		return mapping.Index(key).WithMarks(mapMarks, keyMarks), nil
	case len(args) == 3:
		return args[2].WithMarks(mapMarks, keyMarks), nil
	}
	return cty.NilVal, fmt.Errorf("there is no key %q, and no default", key.AsString())
}, []function.Parameter{anything("map"), {Name: "key", Type: cty.String, AllowMarked: true}}, new(anything("default")))

// coalesceFunction skips empty strings as well as nulls.
var coalesceFunction = defineWith(func(args []cty.Value) (cty.Value, error) {
	return stdlib.Coalesce(lo.Map(args, func(arg cty.Value, _ int) cty.Value {
		return lo.Ternary(arg.RawEquals(cty.StringVal("")), cty.NullVal(cty.String), arg)
	})...)
}, nil, &function.Parameter{Name: "values", Type: anyType, AllowNull: true, AllowDynamicType: true})

var rangeFunction = defineWith(func(args []cty.Value) (cty.Value, error) {
	for i, arg := range args {
		if err := checkNumber(arg.AsBigFloat()); err != nil {
			return cty.NilVal, function.NewArgError(i, err)
		}
	}
	if len(args) == 1 {
		args = []cty.Value{cty.Zero, args[0]}
	}
	if len(args) == 2 {
		args = append(args, cty.NumberIntVal(lo.Ternary[int64](args[1].LessThan(args[0]).True(), -1, 1)))
	}
	if len(args) != 3 {
		return cty.NilVal, errors.New("it takes a limit, or a start, a limit and perhaps a step")
	}
	limit, step := args[1].AsBigFloat(), args[2]
	direction := step.AsBigFloat().Sign()
	if direction == 0 || args[0].AsBigFloat().Cmp(limit) == direction {
		return cty.NilVal, errors.New("the step must lead from the start to the limit")
	}
	var numbers []cty.Value
	for number := args[0]; limit.Cmp(number.AsBigFloat()) == direction; number = number.Add(step) {
		if numbers = append(numbers, number); len(numbers) > maxRange {
			return cty.NilVal, fmt.Errorf("a range is limited to %d numbers", maxRange)
		}
	}
	return listOf(cty.Number, numbers), nil
}, nil, &function.Parameter{Name: "numbers", Type: cty.Number})

func listOf(elementType cty.Type, elements []cty.Value) cty.Value {
	if len(elements) == 0 {
		return cty.ListValEmpty(elementType)
	}
	return cty.ListVal(elements)
}

// distinct compares encodings, where cty would compare every pair of elements.
func distinct(args []cty.Value) (cty.Value, error) {
	elementType := args[0].Type().ElementType()
	return listOf(elementType, lo.UniqBy(args[0].AsValueSlice(), func(element cty.Value) string {
		encoded, _ := ctyjson.Marshal(element, elementType) // Any known value within the limits has one.
		return string(encoded)
	})), nil
}

func indexOf(args []cty.Value) (cty.Value, error) {
	if !isSequence(args[0]) {
		return cty.NilVal, errNotList
	}
	i := slices.IndexFunc(args[0].AsValueSlice(), func(element cty.Value) bool { return element.Equals(args[1]).True() })
	if i < 0 {
		return cty.NilVal, errors.New("the list does not hold that value")
	}
	return cty.NumberIntVal(int64(i)), nil
}

func one(args []cty.Value) (cty.Value, error) {
	switch {
	case !isSequence(args[0]) || length(args[0]) > 1:
		return cty.NilVal, function.NewArgErrorf(0, "must be a list of at most one element")
	case length(args[0]) == 0:
		return cty.NullVal(anyType), nil
	}
	return args[0].AsValueSlice()[0], nil
}

func sum(args []cty.Value) (cty.Value, error) {
	if !isSequence(args[0]) {
		return cty.NilVal, errNotList
	}
	total := cty.Zero
	for i, element := range args[0].AsValueSlice() {
		number, err := toNumber(element)
		if err != nil {
			return cty.NilVal, function.NewArgErrorf(0, "element %d %v", i, err)
		}
		total = total.Add(cty.NumberVal(number))
	}
	return total, nil
}

func allTrue(args []cty.Value) (cty.Value, error) {
	return cty.BoolVal(lo.EveryBy(args[0].AsValueSlice(), cty.True.RawEquals)), nil
}

func anyTrue(args []cty.Value) (cty.Value, error) {
	return cty.BoolVal(slices.ContainsFunc(args[0].AsValueSlice(), cty.True.RawEquals)), nil
}
