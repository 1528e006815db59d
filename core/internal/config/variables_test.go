package config

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLaterSourcesOfAVariableWin(t *testing.T) {
	specs, err := files{
		"main.hcl": scaler(`command = [var.a, var.b, var.c, var.d, var.e]`) + `
variable "a" { default = "default" }
variable "b" { default = "default" }
variable "c" { default = "default" }
variable "d" { default = "default" }
variable "e" { default = "default" }`,
		"one.vars": "c = \"one\"\nd = \"one\"\ne = \"one\"",
		"two.json": `{"d": "${two}", "e": "two"}`,
	}.groups(t, Options{
		Environ:  []string{"a=no", "REMUDA_VAR_b=env", "REMUDA_VAR_c=env", "REMUDA_VAR_undeclared=1"},
		VarFiles: []string{"one.vars", "two.json"},
		Vars:     []string{"e=first", "e=x=y"},
	})
	require.NoError(t, err)
	assert.JSONEq(t, `{"image":"v1","command":["default","env","one","${two}","x=y"]}`, string(specs[0].Slots[0].Template))
}

func TestVariableTypesAndValidation(t *testing.T) {
	const positive = "type = number\nvalidation {\ncondition = var.x > 0\nerror_message = \"Not ${var.x}.\"\n}"
	for _, test := range []struct{ block, flag, want, wantErr string }{
		{block: "type = number", flag: "x=3", want: "3"},
		{block: "", flag: "x=[3]", want: `"[3]"`},
		{block: "type = list(string)", flag: `x=["a", 1]`, want: `["a","1"]`},
		{block: "type = object({ a = optional(number, 1 + 1) })", flag: "x={}", want: `{"a":2}`},
		{block: "type = any\nnullable = false\ndefault = 1", flag: "x=null", want: "1"},
		{block: positive, flag: "x=1", want: "1"},
		{block: positive, flag: "x=-1", wantErr: "Not -1. (The value is from --var.)"},
		{block: "type = number", flag: "x=three", wantErr: "from --var is not a valid number"},
		{block: "type = list(string)", flag: "x=a,b", wantErr: "written as in a file"},
		{block: "type = strng", flag: "x=a", wantErr: "main.hcl:2:8"},
		{block: "sensitive = \"yes\"", flag: "x=a", wantErr: "true or false"},
		{block: "", flag: "y=1", wantErr: `no variable block declares it. Did you mean "x"?`},
		{block: "", flag: "x", wantErr: "name=value"},
	} {
		text := "variable \"x\" {\n" + test.block + "\n}\n" + scaler("script = jsonencode(var.x)")
		specs, err := files{"main.hcl": text}.groups(t, Options{Vars: []string{test.flag}})
		if test.wantErr != "" {
			assert.ErrorContains(t, err, test.wantErr, test.block)
		} else if assert.NoError(t, err, test.block) {
			assert.Equal(t, test.want, script(t, specs), test.block)
		}
	}
}

const (
	hunter2          = "hunter2"
	secretsVariables = `
variable "token" { sensitive = true }
variable "vault" {
  sensitive = true
  default   = { used = "first-secret", unused = "second-secret" }
}
locals { header = "Bearer ${var.token}" }`
)

var withToken = Options{Vars: []string{"token=" + hunter2}}

func TestSensitiveValuesAreTracked(t *testing.T) {
	for _, test := range []struct {
		template string
		paths    [][]string
		secrets  []string
	}{
		{`env = merge({ A = "plain" }, { B = local.header })`, [][]string{{"env", "B"}}, []string{"Bearer hunter2", hunter2}},
		{`command = ["run", var.token]`, [][]string{{"command"}}, []string{hunter2}},
		{`script = base64encode(var.token)`, [][]string{{"script"}}, []string{"aHVudGVyMg==", hunter2}},
		{`script = templatefile("boot.tpl", { t = var.token })`, [][]string{{"script"}}, []string{hunter2, "t=hunter2"}},
		{`zone = "<${var.vault.used}>"`, [][]string{{"zone"}}, []string{"<first-secret>", "first-secret"}},
		{`env = { (var.token) = "x" }`, [][]string{{"env"}}, []string{hunter2, "x"}},
		{`user_data = "by schema"`, [][]string{{"user_data"}}, []string{"by schema"}},
		{`root { id = sensitive("marked") }`, [][]string{{"root", "id"}}, []string{"marked"}},
		{"dynamic \"disks\" {\nfor_each = [var.token]\ncontent { id = disks.value }\n}", [][]string{{"disks"}}, []string{hunter2}},
		{`zone = nonsensitive(var.token)`, nil, nil},
	} {
		specs, err := files{"main.hcl": scaler(test.template) + secretsVariables, "boot.tpl": "t=${t}"}.groups(t, withToken)
		require.NoError(t, err, test.template)
		assert.Equal(t, test.paths, specs[0].Slots[0].Sensitive, test.template)
		assert.Equal(t, test.secrets, specs[0].Secrets, test.template)
	}
}

func TestSecretsOutsideTemplatesAreListed(t *testing.T) {
	specs, err := files{"main.hcl": secretsVariables + "\n" + autoscaled(`metric "m" {
  prometheus = "http://user:pw@127.0.0.1"
  query      = "up"
  target     = 1
}
}
hook "after_healthy" { command = ["notify", var.token] }
repair {`)}.groups(t, withToken)
	require.NoError(t, err)
	assert.Subset(t, specs[0].Secrets, []string{"http://user:pw@127.0.0.1", hunter2})
}

func TestNoFunctionLosesTheMark(t *testing.T) {
	for _, call := range []string{
		`format("%s", S)`, `formatlist("%s", [S])`, `join("", [S])`, `split("t", S)`, `indent(1, S)`, `replace("a", "a", S)`,
		`regex(".*", S)`, `regexall(".", S)`, `lookup({ a = S }, "a")`, `lookup({}, "a", S)`, `lookup(var.vault, "used")`,
		`coalesce("", S)`, `distinct([S])`, `one([S])`, `toset([S])`, `tolist([S])`, `tomap({ a = S })`, `keys({ (S) = 1 })`,
		`values(var.vault)`, `zipmap([S], [1])`, `flatten([[S]])`, `concat([S], [])`, `element([S], 0)`, `slice([S], 0, 1)`,
		`reverse([S])`, `sort([S])`, `compact([S])`, `chunklist([S], 1)`, `setproduct([S], [1])`, `setunion([S])`, `try(S, 1)`,
		`jsondecode(jsonencode(S))`, `[for k, v in var.vault : v]`, `[var.vault][*].used`, `"%{for v in var.vault}${v}%{endfor}"`,
	} {
		template := "script = jsonencode(" + strings.ReplaceAll(call, "S", "var.token") + ")"
		specs, err := files{"main.hcl": scaler(template) + secretsVariables}.groups(t, withToken)
		require.NoError(t, err, call)
		assert.Equal(t, [][]string{{"script"}}, specs[0].Slots[0].Sensitive, call)
	}
}

func TestErrorsShowNoSensitiveValue(t *testing.T) {
	for _, text := range []string{
		group(`members = [var.token]`),
		group(`members = { (var.token) = 1 }`),
		group(`size = var.token`),
		group(`size = length(var.token)`),
		group("size = 1\ndynamic \"placement\" {\nfor_each = [1]\nlabels = [var.token]\ncontent {}\n}"),
		group("size = 1\ndynamic \"placement\" {\nfor_each = split(\",\", var.token)\nlabels = [placement.value]\ncontent {}\n}"),
		group("size = 1\nupdate { ignore_changes = [var.token] }"),
		group("size = 1\nhealth { http = var.token }"),
		strings.Replace(scaler(""), "instance.fake.lab", "var.token", 1),
		scaler(`port = tonumber(var.token)`),
		scaler(`zone = file(local.header)`),
		scaler(`zone = templatefile(var.token, {})`),
		scaler(`zone = templatefile("boot.tpl", { t = var.token })`),
		scaler(`zone = lookup({}, var.token)`),
		scaler(`zone = {}[var.token]`),
		scaler(`zone = try(cidrhost(var.token, 1), regex("(${var.token}", ""))`),
		scaler(`command = [for part in split(",", var.token) : tonumber(part)]`),
		scaler(`env = { for i in [1, 2] : var.token => i }`),
		scaler(`env = { (var.token) = 1, (var.token) = 2 }`),
		scaler(`env = { (var.token) = [] }`),
		scaler(`env = true ? { (var.token) = [] } : { a = 1, b = {} }`),
		scaler(`user_data = ["hunter2"]`),
		scaler(`zone = var.n`) + "variable \"n\" {\nsensitive = true\ntype = map(number)\ndefault = { hunter2 = \"x\" }\n}",
		scaler(`zone = var.n`) + "variable \"n\" {\nsensitive = true\ndefault = tonumber(\"hunter2\")\n}",
		scaler(`zone = var.n`) + "variable \"n\" {\nsensitive = true\ndefault = \"hunter2\"\nvalidation {\ncondition = false\nerror_message = var.n\n}\n}",
	} {
		_, err := files{"main.hcl": text + secretsVariables, "boot.tpl": "${tonumber(t)}"}.groups(t, withToken)
		assert.NotContains(t, rendered(t, err), hunter2, text)
	}
	for _, content := range []string{`token = "hunter2`, `token = hunter2`, `tokn = "hunter2"`} {
		_, err := files{"main.hcl": scaler("zone = var.token") + secretsVariables, "vars": content}.groups(t, Options{VarFiles: []string{"vars"}})
		assert.NotContains(t, rendered(t, err), hunter2, content)
		assert.Equal(t, "vars", diagnostics(t, err)[0].File)
	}
}
