package jsonlimit

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

type (
	item   struct{ Padding [1000]byte }
	shared struct {
		Inherited []item `json:"inherited"`
	}
	document struct {
		*shared
		Items    []item            `json:"items"`
		Pointers []*item           `json:"pointers"`
		ByName   map[string][]item `json:"by_name"`
		Inner    *document         `json:"inner"`
		Few      []int             `json:"few"`
		Words    []string          `json:"words"`
		Raw      json.RawMessage   `json:"raw"`
	}
)

func TestCheck(t *testing.T) {
	many := func(element string) string { return "[" + strings.Repeat(element+",", 50_000) + element + "]" }
	const sparse = "16 MiB plus 4 times"
	for i, test := range []struct{ text, refusal string }{
		{`{"items":` + many(`{}`) + `}`, `"items" are too many`},
		{`{"items":` + many(`0`) + `}`, sparse},
		{`{"items":` + many(` null `) + `}`, sparse},
		{`{"ITEM\u017f" : ` + many(`""`) + `}`, sparse},
		{`{"pointers":` + many(`{}`) + `}`, sparse},
		{`{"inherited":` + many(`{}`) + `}`, sparse},
		{`{"by_name":{"raw":` + many(`{}`) + `}}`, sparse},
		{`{"words":["\\", "\"]}"], "items":` + many(`{}`) + `}`, sparse},
		{`{"inner":{"inner":{"items":` + many(`{}`) + `}}}`, sparse},
		{`{"few":[1,2,3,4]}`, `the list "few" is limited to 3 entries`},
		{`{"raw":` + strings.Repeat("[", 128), "128 levels"},

		{`{"raw":` + strings.Repeat("[", 127), ""},
		{`{"few":[1,2,3], "items":[ ]}`, ""},
		{`{"items":` + many(`{"a":"`+strings.Repeat("x", 200)+`"}`) + `}`, ""},
		{`{"words":` + many(`""`) + `}`, ""},
		{`{"raw":{"few":[1,2,3,4],"items":` + many(`{}`) + `}}`, ""},
		{`{"words":["` + strings.Repeat("[", 200) + `"]}`, ""},
		{`]]}{"`, ""},
		{`{"\`, ""},
	} {
		if err := Check[document]([]byte(test.text), Lengths{reflect.TypeFor[int](): 3}); test.refusal == "" {
			assert.NoError(t, err, "case %d", i)
		} else {
			assert.ErrorContains(t, err, test.refusal, "case %d", i)
		}
	}
}
