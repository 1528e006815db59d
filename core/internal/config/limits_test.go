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

// times is an expression for a text repeated n times.
func times(text string, n int) string {
	return fmt.Sprintf(`replace(format("%%%ds", ""), " ", "%s")`, n, text)
}

func typed(constraint, value string) string {
	return scaler("script = length(var.v)") + fmt.Sprintf("variable \"v\" {\ntype = %s\ndefault = %s\n}", constraint, value)
}

func TestLargeOrdinaryWorkIsWithinTheLimits(t *testing.T) {
	const names = `[for i in range(10000) : "member-${i}"]`
	for expr, want := range map[string]string{
		"length(setsubtract(" + names + `, ["member-1"]))`:                                "9999",
		`length(toset([for i in range(60000) : "zone-${i % 3}"]))`:                        "3",
		"length([for i in range(100000) : i if i / 2 == floor(i / 2)])":                   "50000",
		"length(concat([for i in range(20000) : [i]]...))":                                "20000",
		`length(regexall("(?m)^(\\w+)\\s*=\\s*(.*)$", ` + times(`a = b\n`, 20_000) + "))": "20000",
		`{ "12e45678" = 1 }[lower("12E45678")]`:                                           "1",
		"length(<<EOT\n" + strings.Repeat("echo $a\n", 5000) + "EOT\n)":                   "40000",
	} {
		assert.Equal(t, want, script(t, mustGroups(t, scaler("script = "+expr))), "%.60s", expr)
	}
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
		"large set":         {expr("setunion(range(100000), range(100000))"), "50000 elements"},
		"product of sets":   {expr("setproduct(toset(range(300)), range(300))"), "50000 elements"},
		"set of one hash":   {expr("toset(range(1e15, 1e15 + 5000))"), work},
		"set by a branch":   {expr("true ? [for n in range(1e15, 1e15 + 5000) : [n]] : toset([[1]])"), work},
		"set by a type":     {files{"main.hcl": typed("set(number)", "range(1e15, 1e15 + 5000)")}, work},
		"sets of sets":      {files{"main.hcl": chain(30, "toset([1, 2])", "toset([[L, 1], [L, 2]])")}, work},
		"many unions":       {expr("setunion([for i in range(3000) : [i]]...)"), work},
		"many arguments":    {expr("coalesce(range(17000)...)"), "16,000 elements"},
		"many lists":        {expr("concat(chunklist(range(17000), 1)...)"), "16,000 elements"},
		"pooled keys":       {expr(`tolist([for i in range(200) : { for j in range(100) : "${i}-${j}" => j }])`), "16,000 elements"},
		"type of a null":    {files{"main.hcl": chain(40, "[1]", "[true ? null : L, true ? null : L]")}, size},
		"written fractions": {expr("jsonencode(range(1e-299, 1e-295, 1e-299))"), work},
		"equal fractions":   {expr("contains(range(0.1, 50000), 0.3)"), work},
		"text as a number":  {expr(`ceil("1e600000000")`), number},
		"long text to sum":  {expr(times("1", 2_000_000) + " + 1"), "400 characters"},
		"number by a type":  {files{"main.hcl": typed("set(number)", `["1e60000000"]`)}, number},
		"wide pattern":      {expr(`regex("(a?){1000}b", ` + times("a", 1_000_000) + ")"), work},
		"long pattern":      {expr("regex(" + times("a{1000}", 101) + `, "")`), "100000 characters"},
		"pattern rereading": {expr("replace(" + times("a", 100_000) + `, "/a*b|a/", "")`), work},
		"trim":              {expr("trim(" + times("é", 200_000) + ", " + times("ü", 200_000) + ")"), work},
		"rows":              {expr("csvdecode(" + times(`a\n`, 2_000_000) + ")"), size},
		"decoded elements":  {expr(`jsondecode("[${` + times("0,", 2_000_000) + `}0]")`), size},
		"heredoc":           {expr("<<EOT\n" + repeat("a\n", 100_000) + "EOT"), "30,000 lines"},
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
