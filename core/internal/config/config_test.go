package config

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/internal/testkit/manual"
	"github.com/remuda/remuda/sdk/schema"
)

func kind(k schema.Kind) schema.Type { return schema.Type{Kind: k} }

var (
	diskType = schema.Type{Kind: schema.Block, Fields: []schema.Field{
		{Name: "id", Type: stringType, Required: true},
		{Name: "size", Type: kind(schema.Int)},
	}}
	templateFields = []schema.Field{
		{Name: "image", Type: stringType, Required: true},
		{Name: "zone", Type: stringType},
		{Name: "script", Type: stringType},
		{Name: "key_file", Type: stringType, Path: true},
		{Name: "user_data", Type: stringType, Sensitive: true},
		{Name: "command", Type: stringList},
		{Name: "env", Type: stringMap},
		{Name: "port", Type: kind(schema.Int)},
		{Name: "price", Type: kind(schema.Float)},
		{Name: "spot", Type: kind(schema.Bool)},
		{Name: "timeout", Type: kind(schema.Duration), Default: "10s"},
		{Name: "root", Type: diskType},
		{Name: "disks", Type: schema.Type{Kind: schema.List, Elem: &diskType}},
	}
	schemas = map[string][]schema.Field{"fake.lab": templateFields, "fake.other": templateFields}
)

// files maps names to contents.
type files map[string]string

// write puts the files in a new working folder.
func (f files) write(t testing.TB) {
	t.Chdir(t.TempDir())
	for name, content := range f {
		require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o755))
		require.NoError(t, os.WriteFile(name, []byte(content), 0o644))
	}
}

func (f files) load(t testing.TB, options Options) *Config {
	t.Helper()
	f.write(t)
	config, err := Load([]string{"."}, options)
	require.NoError(t, err)
	return config
}

func (f files) groups(t testing.TB, options Options) ([]fleet.Spec, error) {
	f.write(t)
	config, err := Load([]string{"."}, options)
	if err != nil {
		return nil, err
	}
	return config.Groups(schemas)
}

func mustGroups(t testing.TB, text string) []fleet.Spec {
	t.Helper()
	specs, err := files{"main.hcl": text}.groups(t, Options{})
	require.NoError(t, err)
	return specs
}

// scaler is a group whose template holds the given text from line 6.
func scaler(template string) string {
	return "group \"web\" {\nprovider = instance.fake.lab\nsize = 1\ntemplate {\nimage = \"v1\"\n" + template + "\n}\n}\n"
}

func diagnostics(t testing.TB, err error) Diagnostics {
	t.Helper()
	found, ok := errors.AsType[Diagnostics](err)
	require.True(t, ok, "want Diagnostics, got %v", err)
	return found
}

func rendered(t testing.TB, err error) string {
	t.Helper()
	var text strings.Builder
	require.NoError(t, diagnostics(t, err).Render(&text, false))
	return text.String()
}

func sample(t testing.TB, name string) string {
	content, err := os.ReadFile(filepath.Join("testdata", name))
	require.NoError(t, err)
	return string(content)
}

func TestEveryBlock(t *testing.T) {
	config, err := Load([]string{"testdata/everything.hcl"}, Options{})
	require.NoError(t, err)
	specs, err := config.Groups(schemas)
	require.NoError(t, err)
	got := string(lo.Must(json.MarshalIndent(specs, "", "  "))) + "\n"
	if *manual.Update {
		require.NoError(t, os.WriteFile("testdata/everything.json", []byte(got), 0o644))
	}
	assert.Equal(t, sample(t, "everything.json"), got)
}

func TestTheWayAFileIsSavedChangesNothing(t *testing.T) {
	clean := sample(t, "everything.hcl")
	want := mustGroups(t, clean)
	fingerprints := files{"main.hcl": clean}.load(t, Options{}).Fingerprints()
	windows := strings.ReplaceAll(clean, "\n", "\r\n")
	blocks := strings.SplitAfter(clean, "\n}\n")
	reversed := lo.Map(blocks, func(_ string, i int) string { return blocks[len(blocks)-1-i] })

	for name, variant := range map[string]files{
		"CRLF":             {"main.hcl": windows},
		"BOM":              {"main.hcl": "\ufeff" + clean},
		"UTF-16 LE":        {"main.hcl": lo.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows))},
		"UTF-16 BE":        {"main.hcl": lo.Must(unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(clean))},
		"no final newline": {"main.hcl": strings.TrimSpace(clean)},
		"spacing":          {"main.hcl": strings.NewReplacer(" = ", "\t=", ", ", " ,", " {\n", " { # note\n\n").Replace(clean)},
		"order":            {"main.hcl": strings.Join(reversed, "")},
		"split":            {"b.hcl": strings.Join(blocks[:4], ""), "A.HCL": strings.Join(blocks[4:], ""), ".#b.hcl": "junk", "notes.txt": "junk"},
	} {
		t.Run(name, func(t *testing.T) {
			config := variant.load(t, Options{})
			got, err := config.Groups(schemas)
			require.NoError(t, err)
			assert.Equal(t, want, got)
			assert.Equal(t, fingerprints, config.Fingerprints())
		})
	}
}

func TestJSONSyntaxMeansTheSame(t *testing.T) {
	native := files{"main.hcl": `
variable "ports" {
  type    = map(number)
  default = { a = 1 }
}
variable "token" {
  sensitive = true
  default   = "$${literal}"
}
instance "fake" "lab" {
  dir = "run/${var.token}"
  plugin { env = { B = 2, A = upper("x") } }
}
registry "old" { provider = instance.fake.lab }
group "db" {
  provider = instance.fake.lab
  members  = var.ports
  template {
    image = "db-${each.key}"
    port  = each.value
    env   = { T = var.token }
    disks { id = "x" }
    disks { id = "y" }
  }
  update { ignore_changes = [env.T] }
  dynamic "hook" {
    for_each = ["after_healthy"]
    labels   = [hook.value]
    content { command = ["true"] }
  }
}`}.load(t, Options{})
	inJSON := files{"main.hcl.json": "\ufeff" + `{
"//": "a comment",
"variable": {"ports": {"type": "map(number)", "default": {"a": 1}}, "token": {"sensitive": true, "default": "${literal}"}},
"instance": {"fake": {"lab": {"plugin": {"env": {"A": "${upper(\"x\")}", "B": 2}}, "dir": "run/${var.token}"}}},
"registry": {"old": {"provider": "instance.fake.lab"}},
"group": {"db": {
  "provider": "instance.fake.lab",
  "members": "${var.ports}",
  "template": {"image": "db-${each.key}", "port": "${each.value}", "env": {"T": "${var.token}"}, "disks": [{"id": "x"}, {"id": "y"}]},
  "update": {"ignore_changes": ["env.T"]},
  "dynamic": {"hook": {"for_each": ["after_healthy"], "labels": ["${hook.value}"], "content": {"command": ["true"]}}}
}}}`}.load(t, Options{})

	want, err := native.Groups(schemas)
	require.NoError(t, err)
	got, err := inJSON.Groups(schemas)
	require.NoError(t, err)
	assert.Equal(t, want, got)
	assert.Equal(t, native.Fingerprints(), inJSON.Fingerprints())
}

func TestTemplatesAreCanonical(t *testing.T) {
	for text, want := range map[string]string{
		"":                                    `{"image":"v1"}`,
		"zone = null\nenv = { A = null }":     `{"env":{},"image":"v1"}`,
		`timeout = "90s"`:                     `{"image":"v1","timeout":"1m30s"}`,
		"port = \"80\"\nspot = \"true\"":      `{"image":"v1","port":80,"spot":true}`,
		"port = 8e1\nprice = 0.10":            `{"image":"v1","port":80,"price":0.1}`,
		"price = -0.0":                        `{"image":"v1","price":0}`,
		`env = { B = 2, A = true }`:           `{"env":{"A":"true","B":"2"},"image":"v1"}`,
		`command = toset(["b", "a"])`:         `{"command":["a","b"],"image":"v1"}`,
		`key_file = "${path.module}/key.pem"`: `{"image":"v1","key_file":"./key.pem"}`,
		"dynamic \"disks\" {\nfor_each = []\ncontent { id = disks.value }\n}":         `{"image":"v1"}`,
		"dynamic \"disks\" {\nfor_each = [\"x\"]\ncontent { id = disks.value }\n}":    `{"disks":[{"id":"x"}],"image":"v1"}`,
		"dynamic \"root\" {\nfor_each = [1]\niterator = d\ncontent { id = d.key }\n}": `{"image":"v1","root":{"id":"0"}}`,
	} {
		assert.Equal(t, want, string(mustGroups(t, scaler(text))[0].Slots[0].Template), text)
	}
}

func TestPlacementsMergeOverTheGroupsTemplate(t *testing.T) {
	slots := mustGroups(t, `
group "web" {
  provider = instance.fake.lab
  size     = 0
  template {
    command = ["a", "b"]
    env     = { A = 1, B = 1 }
    root { size = 10 }
    disks { id = "shared" }
  }
  placement "own" {
    provider = true ? instance.fake.other : instance.fake.lab
    template { image = "alone" }
  }
  placement "merged" {
    template {
      image   = "v1"
      command = ["c"]
      env     = { B = 2 }
      root { id = "r" }
      disks { id = "mine" }
    }
  }
}`)[0].Slots
	assert.Equal(t, []fleet.Slot{
		{Name: "merged", Provider: "fake.lab", Template: []byte(
			`{"command":["c"],"disks":[{"id":"mine"}],"env":{"A":"1","B":"2"},"image":"v1","root":{"id":"r","size":10}}`)},
		{Name: "own", Provider: "fake.other", Template: []byte(`{"image":"alone"}`)},
	}, slots)
}

func TestMembersMayBeAListOfAddresses(t *testing.T) {
	slots := mustGroups(t, `
group "db" {
  provider = instance.fake.lab
  members  = [for i in [6, 5] : cidrhost("10.0.0.0/24", i)]
  template { image = "${each.key} ${each.value}" }
}`)[0].Slots
	require.Len(t, slots, 2)
	assert.Equal(t, "10.0.0.5", slots[0].Name)
	assert.JSONEq(t, `{"image":"10.0.0.6 10.0.0.6"}`, string(slots[1].Template))
}

func TestRebalancingIsOffByDefaultWithoutSurge(t *testing.T) {
	specs := mustGroups(t, group("size = 1\nupdate {\nmax_surge = 0\nmax_unavailable = 1\n}"))
	assert.Zero(t, specs[0].Policy.RebalanceAfter)
}

func TestIgnoreChanges(t *testing.T) {
	for text, want := range map[string][][]string{
		`[zone, image, "image"]`:                 {{"image"}, {"zone"}},
		`[env["a.b"], "env.kubernetes.io/role"]`: {{"env", "a.b"}, {"env", "kubernetes.io/role"}},
		`[root.size, disks, local.one]`:          {{"disks"}, {"root", "size"}, {"zone"}},
		`concat(["port"], [local.one])`:          {{"port"}, {"zone"}},
		`[]`:                                     nil,
	} {
		specs := mustGroups(t, "locals { one = \"zone\" }\n"+group("size = 1\nupdate { ignore_changes = "+text+" }"))
		assert.Equal(t, want, specs[0].Policy.Update.IgnoreChanges, text)
	}
}

func TestPathsStartFromTheFileThatHoldsThem(t *testing.T) {
	files{
		"conf/main.hcl":    scaler(`script = templatefile("${path.module}/t/boot.tpl", { names = ["a", "b"] })` + "\nzone = local.zone"),
		"conf/t/boot.tpl":  "\ufeff%{ for name in names }${name}\r\n%{ endfor }${file(\"tail.sh\")}",
		"conf/t/tail.sh":   "exit\r\n",
		"shared/zones.hcl": "locals {\nzone = fileexists(\"override\") ? \"\" : file(\"zone\")\nunused = file(\"unread\")\n}",
		"shared/zone":      "west",
	}.write(t)
	config, err := Load([]string{"conf", "shared/zones.hcl", "./conf/main.hcl"}, Options{})
	require.NoError(t, err)
	specs, err := config.Groups(schemas)
	require.NoError(t, err)
	assert.JSONEq(t, `{"image":"v1","script":"a\nb\nexit\n","zone":"west"}`, string(specs[0].Slots[0].Template))

	want := []string{"conf/main.hcl", "conf/t/boot.tpl", "conf/t/tail.sh", "shared/override", "shared/zone", "shared/zones.hcl"}
	assert.Equal(t, lo.Map(want, func(name string, _ int) string { return lo.Must(filepath.Abs(name)) }), config.Files())
}

func TestAHeredocMayEndTheFile(t *testing.T) {
	specs, err := files{
		"main.hcl":      "variable \"script\" {}\n" + scaler("script = var.script"),
		"prod.vars.hcl": "script = <<EOT\r\nhello\r\nEOT",
	}.groups(t, Options{VarFiles: []string{"prod.vars.hcl"}})
	require.NoError(t, err)
	assert.JSONEq(t, `{"image":"v1","script":"hello\n"}`, string(specs[0].Slots[0].Template))
}

func TestFormat(t *testing.T) {
	formatted, err := Format("a.hcl", []byte("\ufeffgroup   \"a\" {\r\nsize=1\r\n      provider = x # why\r\n}"))
	require.NoError(t, err)
	assert.Equal(t, "group \"a\" {\n  size     = 1\n  provider = x # why\n}\n", string(formatted))

	clean := sample(t, "everything.hcl")
	assert.Equal(t, clean, string(lo.Must(Format("a.hcl", []byte(clean)))))
	assert.Equal(t, `{ "a":1}`, string(lo.Must(Format("a.hcl.json", []byte(`{ "a":1}`)))))

	_, err = Format("a.hcl", []byte("\ngroup \"a\" {"))
	assert.Equal(t, 2, diagnostics(t, err)[0].Line)
}

func BenchmarkThousandGroups(b *testing.B) {
	_, web, _ := strings.Cut(sample(b, "everything.hcl"), `group "web"`)
	web, _, _ = strings.Cut(web, `group "workers"`)
	groups := lo.Times(1000, func(i int) string { return `group "web-` + strconv.Itoa(i) + `"` + web })
	files{"main.hcl": `variable "version" { default = 1 }` + "\n" + strings.Join(groups, "")}.write(b)
	for b.Loop() {
		lo.Must(lo.Must(Load([]string{"."}, Options{})).Groups(schemas))
	}
}

func BenchmarkLargestQuorum(b *testing.B) {
	config := files{"main.hcl": `
group "db" {
  provider = instance.fake.lab
  members  = { for i in range(10000) : "db-${i}" => { port = 1000 + i } }
  template {
    image = each.key
    port  = each.value.port
  }
  health { tcp = true }
}`}.load(b, Options{})
	for b.Loop() {
		lo.Must(config.Groups(schemas))
	}
}
