package config

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/fleet"
)

func script(t *testing.T, specs []fleet.Spec) string {
	var template struct{ Script string }
	require.NoError(t, json.Unmarshal(specs[0].Slots[0].Template, &template))
	return template.Script
}

// A result that changed between releases would replace instances.
func TestFunctions(t *testing.T) {
	for expr, want := range map[string]string{
		`[range(3), range(1, 3), range(3, 0), range(0, 1, 0.5), range(0)]`:                            `[[0,1,2],[1,2],[3,2,1],[0,0.5],[]]`,
		`[length("né"), length([1]), length({ a = 1, b = 2 })]`:                                       `[2,1,2]`,
		`[lookup({ a = 1 }, "a"), lookup(tomap({ a = 1 }), "b", null), lookup({}, 1, 2)]`:             `[1,null,2]`,
		`[coalesce("", null, "a"), coalesce(null, 1), coalesce(1, "a")]`:                              `["a",1,"1"]`,
		`[distinct([2, 1, 2]), distinct([]), index(["a", "b"], "b"), one([]), one([1])]`:              `[[2,1],[],1,null,1]`,
		`[sum([1, "2.5"]), alltrue([]), alltrue([true, false]), anytrue([false, true])]`:              `[3.5,true,false,true]`,
		`[replace("a.b", ".", "-"), replace("ab", "/(a)(b)/", "$2$1"), replace("a/b", "/", "")]`:      `["a-b","ba","ab"]`,
		`[format("%03d-%s%%", 7, "1e345678"), format("%[2]v%[1]v", 1, null)]`:                         `["007-1e345678%","null1"]`,
		`[formatlist("%s:%d", ["a", "b"], 1), formatlist("%s", []), join(",", ["a"], [1])]`:           `[["a:1","b:1"],[],"a,1"]`,
		`[indent(1, "a\nb"), split(",", "a,b"), regexall("[0-9]", "a1b2"), parseint("ff", 16)]`:       `["a\n b",["a","b"],["1","2"],255]`,
		`[setproduct([1], ["a", "b"]), jsondecode("{\"a\": [1]}"), jsondecode("null")]`:               `[[[1,"a"],[1,"b"]],{"a":[1]},null]`,
		`[startswith("ab", "a"), endswith("ab", "a"), strcontains("ab", "b")]`:                        `[true,false,true]`,
		`[basename("a/b.c"), dirname("a/b.c"), urlencode("a b/"), base64decode("aGk=")]`:              `["b.c","a","a+b%2F","hi"]`,
		`[md5("a"), substr(sha1("a"), 0, 8), substr(sha256("a"), 0, 8)]`:                              `["0cc175b9c0f1b6a831c399e269772661","86f7e437","ca978112"]`,
		`[cidrhost("10.0.1.9/20", 268), cidrhost("10.0.0.0/24", -1), cidrhost("fd00::/56", 34)]`:      `["10.0.1.12","10.0.0.255","fd00::22"]`,
		`[cidrsubnet("172.16.0.0/12", 4, 2), cidrnetmask("10.0.0.0/12")]`:                             `["172.18.0.0/16","255.240.0.0"]`,
		`[filebase64("data"), substr(filesha256("data"), 0, 8), fileexists("data"), fileexists(".")]`: `["YQ==","ca978112",true,false]`,
		`[try({}.a, "else"), can(tonumber("x")), false ? 1 / 0 : 2]`:                                  `["else",false,2]`,
	} {
		specs, err := files{"main.hcl": scaler("script = jsonencode(" + expr + ")"), "data": "a"}.groups(t, Options{})
		if assert.NoError(t, err, expr) {
			assert.Equal(t, want, script(t, specs), expr)
		}
	}
}

func TestFunctionErrors(t *testing.T) {
	for expr, want := range map[string]string{
		`cidrhost("10.0.0.0/24", 256)`:    "does not fit in 8 bits",
		`cidrhost("10.0.0.0", 1)`:         "not a prefix",
		`cidrsubnet("10.0.0.0/24", 9, 0)`: "0 to 8 bits",
		`cidrnetmask("fd00::/8")`:         "only IPv4",
		`range(0, 5, -1)`:                 "the step must lead",
		`range(0, 5, 0)`:                  "the step must lead",
		`lookup({}, "a")`:                 `no key "a"`,
		`index([1], 2)`:                   "does not hold",
		`one([1, 2])`:                     "at most one",
		`base64decode("/w==")`:            "not UTF-8",
		`indent(-1, "a")`:                 "has no result for these arguments",
		`templatefile("main.hcl", ["a"])`: "must be a map",
	} {
		_, err := files{"main.hcl": scaler("script = " + expr)}.groups(t, Options{})
		assert.ErrorContains(t, err, want, expr)
	}
}
