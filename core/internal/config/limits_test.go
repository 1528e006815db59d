package config

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// chain declares locals l0 to ln, each made from the one before, which step calls L.
func chain(n int, first, step string) string {
	lines := lo.Times(n, func(i int) string {
		return fmt.Sprintf("l%d = %s", i+1, strings.ReplaceAll(step, "L", fmt.Sprintf("local.l%d", i)))
	})
	return scaler(fmt.Sprintf("script = jsonencode(local.l%d)", n)) + "locals {\nl0 = " + first + "\n" + strings.Join(lines, "\n") + "\n}"
}

func TestInputPastTheLimitsIsRefusedAtItsPlace(t *testing.T) {
	repeat := strings.Repeat
	expr := func(text string) files { return files{"main.hcl": scaler("script = " + text)} }
	inJSON := func(value string) files {
		return files{"main.hcl.json": `{"group": {"a": {"provider": "fake.lab", "size": 1, "template": {"image": ` + value + `}}}}`}
	}
	const deep, operators, number, size, work = "100 levels", "1000 operators", "1e300", "16 MiB", "a million turns"
	const wide = `format("%9000s", "")`
	for name, test := range map[string]struct {
		files
		want string
	}{
		"brackets":          {expr(repeat("[", 200_000)), deep},
		"crossed brackets":  {expr(repeat("[)", 1000)), deep},
		"interpolations":    {expr(repeat(`"${`, 1000)), deep},
		"directives":        {expr(`"` + repeat("%{endif}", 200) + repeat("%{if true}", 200) + `"`), deep},
		"blocks":            {files{"main.hcl": repeat("a {\n", 1000)}, deep},
		"negations":         {expr(repeat("!", 20_000) + "true"), operators},
		"negations by line": {expr("{\nfor k in [] : k => " + repeat("!\n", 2000) + "true}"), operators},
		"conditions":        {expr(repeat("true ? 1 : ", 2000) + "1"), operators},
		"indexes":           {expr("a" + repeat("[b]", 2000)), operators},
		"JSON brackets":     {inJSON(repeat("[", 200_000)), deep},
		"JSON string":       {inJSON(`"${` + repeat("[", 1000) + `"`), deep},
		"JSON number":       {inJSON("1e100000000"), number},
		"JSON type":         {files{"main.hcl.json": `{"variable": {"a": {"type": "` + repeat("list(", 1000) + `"}}}`}, deep},
		"decoded JSON":      {expr(`jsondecode("` + repeat("[", 1000) + `")`), deep},
		"template file":     {lo.Assign(expr(`templatefile("t", {})`), files{"t": "${" + repeat("(", 1000)}), deep},
		"template loop":     {lo.Assign(expr(`templatefile("t", {})`), files{"t": `${templatefile("t", {})}`}), "10 deep"},
		"endless file":      {expr(`file("/dev/zero")`), "4 MiB"},
		"large number":      {expr("1e100000000"), number},
		"small number":      {expr("1e-100000000"), number},
		"long number":       {expr(repeat("1", 1000)), "400 characters"},
		"converted number":  {expr(`"a${tonumber("1e100000000")}"`), number},
		"compared number":   {expr(`"1e-100000000" <= 1`), number},
		"formatted number":  {expr(`format("%s %d", "a", "1e100000000")`), number},
		"number field":      {files{"main.hcl": scaler(`price = "1e100000000"`)}, "too large"},
		"squaring":          {files{"main.hcl": chain(40, "10", "L * L")}, number},
		"doubled string":    {files{"main.hcl": chain(40, `"ab"`, `"${L}${L}"`)}, size},
		"shared list":       {files{"main.hcl": chain(60, wide, "[L, L]")}, size},
		"deepening list":    {files{"main.hcl": chain(200, "1", "[L]")}, deep},
		"long chain":        {files{"main.hcl": chain(2000, "1", "L")}, "limited to 1000"},
		"range":             {expr("range(1e12)"), "100000 numbers"},
		"loops":             {files{"main.hcl": chain(1, "range(100000)", "try([for a in L : [for b in L : 1 if false]], 1)")}, work},
		"conversion":        {expr(`tomap({ for i in range(17000) : i => i })`), "16,000 elements"},
		"width":             {expr(`format("%99999999999s", "")`), size},
		"width in a list":   {expr(`formatlist("%99999s", range(1000))`), size},
		"indent":            {expr(`indent(1e12, "\n")`), size},
		"join":              {expr(`join(` + wide + `, split("", ` + wide + `))`), size},
		"replace":           {expr(`replace(` + wide + `, " ", ` + wide + `)`), size},
		"replace a pattern": {expr(`replace(` + wide + `, "/./", ` + wide + `)`), size},
		"setproduct":        {expr("setproduct(range(1000), range(1000), range(1000))"), size},
		"template":          {expr(`format("%2000000s", "")`), "1 MiB"},
		"placements": {files{"main.hcl": group(
			"size = 1\ndynamic \"placement\" {\nfor_each = range(101)\nlabels = [placement.value]\ncontent {}\n}")}, "at most 100"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := test.groups(t, Options{})
			require.ErrorContains(t, err, test.want)
			assert.NotZero(t, diagnostics(t, err)[0].Line)
			assert.Less(t, len(rendered(t, err)), 2000)
		})
	}
	_, err := files{"main.hcl": repeat("#", maxFileBytes+1)}.groups(t, Options{})
	assert.EqualError(t, err, "Cannot read main.hcl: A file is limited to 4 MiB.")
}

func TestLongListsConvertLikeShortOnes(t *testing.T) {
	specs := mustGroups(t, scaler(`script = join("", true ? [for i in range(20000) : i % 2] : [])`))
	assert.Equal(t, strings.Repeat("01", 10000), script(t, specs))
}

func TestLongFlatInputIsWithinTheLimits(t *testing.T) {
	entries := lo.Times(2000, func(i int) string { return fmt.Sprintf("k%d : -1 + [2][0] # note\n", i) })
	specs := mustGroups(t, scaler("env = {\n"+strings.Join(entries, "")+"}\n"+
		"command = ["+strings.Repeat("-1, ", 2000)+"]\n"+
		`script = "`+strings.Repeat("%{if true}${-1}%{endif}", 2000)+`"`))
	assert.Equal(t, strings.Repeat("-1", 2000), script(t, specs))
}

// FuzzLoad holds that any file gives valid groups or diagnostics, and that formatting changes neither.
func FuzzLoad(f *testing.F) {
	f.Add(sample(f, "everything.hcl"), false)
	f.Add(scaler(`script = "%{for k, v in { a = [1, null] }}${k}${try(v[0] / 2, sensitive(1))}%{endfor}"`), false)
	f.Add(`{"variable": {"n": {"type": "number", "default": 1}}, "cluster": {"c": {}},
		"group": {"a": {"provider": "fake.lab", "size": "${var.n}", "template": {"image": "a"}}}}`, true)
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string, inJSON bool) {
		if strings.Contains(text, "file") {
			t.Skip("it could read any file on this machine")
		}
		name := dir + lo.Ternary(inJSON, "/main.hcl.json", "/main.hcl")
		load := func(content []byte) (*Config, error) {
			require.NoError(t, os.WriteFile(name, content, 0o644))
			return Load([]string{name}, Options{})
		}
		config, err := load([]byte(text))
		if err != nil {
			require.NotEmpty(t, rendered(t, err))
			return
		}
		if _, err := config.Wiring(); err != nil {
			require.NotEmpty(t, rendered(t, err))
		}
		specs, err := config.Groups(schemas)
		if err != nil {
			require.NotEmpty(t, rendered(t, err))
			return
		}
		for _, spec := range specs {
			require.NoError(t, spec.Validate())
		}
		formatted := lo.Must(load(lo.Must(Format(name, []byte(text)))))
		require.Equal(t, specs, lo.Must(formatted.Groups(schemas)))
		require.Equal(t, config.Fingerprints(), formatted.Fingerprints())
	})
}
