package spine_test

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/internal/testkit/testbin"
)

const clean = `cluster "demo" {}

instance "mock" "lab" {
  dir = "cloud"
}

group "web" {
  provider = instance.mock.lab
  size     = 2
  template {
    image     = "café"
    user_data = <<-EOT
      one
      two
    EOT
  }
}

group "db" {
  provider = instance.mock.lab
  members  = ["db-0", "db-1", "db-2"]
  template { image = each.key }
}
`

const rearranged = `# The same, as someone else would type it.
group "db" {
	template {
		image="${each.key}"
	}
	members=[ "db-2","db-0",
		"db-1", ]
	provider=instance.mock.lab
}
group "web" {
	template {
		user_data = "one\ntwo\n" // no heredoc
		zone = null
		image = "cafe\u0301"
	}
	size = 1 + 1
	provider = instance.mock.lab
}
instance "mock" "lab" { dir = "cloud" }
cluster "demo" {
}`

const asJSON = `{
  "cluster": {"demo": {}},
  "instance": {"mock": {"lab": {"dir": "cloud"}}},
  "group": {
    "web": {"provider": "instance.mock.lab", "size": 2, "template": {"image": "café", "user_data": "one\ntwo\n"}},
    "db": {"provider": "instance.mock.lab", "members": ["db-0", "db-1", "db-2"], "template": {"image": "${each.key}"}}
  }
}`

func inUTF16(order binary.AppendByteOrder, text string) string {
	var encoded []byte
	for _, unit := range utf16.Encode([]rune("\uFEFF" + text)) {
		encoded = order.AppendUint16(encoded, unit)
	}
	return string(encoded)
}

func TestHowAFileIsSavedChangesNothing(t *testing.T) {
	r := startSteady(t, clean)
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	for name, text := range map[string]string{
		"crlf.hcl":             crlf,
		"bom.hcl":              "\uFEFF" + clean,
		"utf-16le.hcl":         inUTF16(binary.LittleEndian, crlf),
		"utf-16be.hcl":         inUTF16(binary.BigEndian, clean),
		"no-final-newline.hcl": strings.TrimSpace(clean),
		"rearranged.hcl":       rearranged,
		"same.hcl.json":        asJSON,
	} {
		r.Write(name, text)
		result := r.core.Run("plan", name, "--detailed-exitcode")
		assert.Zero(t, result.Code, "%s: %s", name, result)
		assert.Empty(t, result.Stderr, name)
	}
	r.core.Must("fmt", "rearranged.hcl")
	r.core.Must("plan", "rearranged.hcl", "--detailed-exitcode")

	r.Write("other.hcl", strings.Replace(clean, "two", "three", 1))
	assert.Equal(t, 2, r.core.Run("plan", "other.hcl", "--detailed-exitcode").Code, "a real change")
}

func TestBadFilesNameThePlaceAndChangeNothing(t *testing.T) {
	r := startSteady(t, mock(), web(2))
	// Each bad file also holds a good change, which must not be committed without the rest.
	good := mock() + web(9)
	bad := func(body ...string) string { return group("bad", body...) }
	const here = " # here"
	for _, c := range []struct{ name, text, says string }{
		{"negative-size", bad("size = -1" + here), "not -1"},
		{"fractional-size", bad("size = 2.5" + here), "whole number"},
		{"huge-size", bad("size = 1000001" + here), "from 0 to 1000000"},
		{"repeated-member", bad(`members = ["a", "b", "a"]` + here), "Duplicate member"},
		{"repeated-member-in-a-map", bad(`members = { a = 1, a = 2 }` + here), "already set"},
		{"too-many-members", bad(`members = [for i in range(10001) : "m${i}"]` + here), "the limit is 10000"},
		{"repeated-group", strings.Replace(web(1), "{", "{"+here, 1), "Duplicate group"},
		{"size-and-members", bad("size = 1"+here, `members = ["a"]`), "Both size and members"},
		{"unknown-provider", strings.Replace(bad("size = 1"), "mock.lab", "mock.lbb"+here, 1), `Did you mean "instance.mock.lab"`},
		{"unknown-field", bad("size = 1", `max_gae = "1h"`+here), `Did you mean "max_age"`},
		{"unknown-template-field", strings.Replace(bad("size = 1"), `image = "v1" }`, `imgae = "v1" }`+here, 1), `Did you mean "image"`},
		{"deep-nesting", bad("size = " + strings.Repeat("(", 100_000) + "1" + strings.Repeat(")", 100_000) + here), "Nesting is limited"},
		{"huge-range", bad("size = length(range(1e12))" + here), "limited to 100000"},
		{"huge-number", bad("size = 1e999999999" + here), "1e300"},
		{"huge-file", strings.Repeat("# padding\n", 500_000), "4 MiB"},
	} {
		name, text := c.name+".hcl", good+c.text
		r.Write(name, text)
		place := name
		if before, _, marked := strings.Cut(text, here); marked {
			place = fmt.Sprintf("%s:%d:", name, 1+strings.Count(before, "\n"))
		}
		for _, args := range [][]string{{"validate", name}, {"apply", name, "--yes"}} {
			result := r.core.Run(args...)
			assert.Equal(t, 1, result.Code, "%v", args)
			assert.Less(t, len(result.Stderr), 2000, "%v: the error is too long to read", args)
			assert.Contains(t, result.Stderr, place, "%v", args)
			assert.Contains(t, result.Stderr, c.says, "%v", args)
		}
	}
	refused(t, r.Run("run", "negative-size.hcl", "--listen", "127.0.0.1:0"), "negative-size.hcl:")
	assert.EqualValues(t, 1, r.core.AwaitSteady("web").Generation)
	assert.Len(t, r.core.Status().Groups, 1)
	r.expectOnly("web", 2)
}

func TestExamplesValidate(t *testing.T) {
	t.Parallel()
	root := testbin.Root(t)
	plugins, err := filepath.Glob(filepath.Join(root, "plugins", "*", "cmd", "*"))
	require.NoError(t, err)
	for _, plugin := range plugins {
		testbin.Build(t, strings.TrimPrefix(plugin, root+"/"))
	}
	examples := filepath.Join(root, "examples", "hcl")
	entries, err := os.ReadDir(examples)
	require.NoError(t, err)
	require.NotEmpty(t, entries)
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		t.Run(entry.Name(), func(t *testing.T) {
			lab := harness.New(t)
			lab.Spawn(harness.Command{Args: []string{"validate", filepath.Join(examples, entry.Name())}, Env: []string{"REMUDA_VAR_env=staging"}}).Must()
			lab.Spawn(harness.Command{Args: []string{"fmt", "--check", filepath.Join(examples, entry.Name())}}).Must()
			made, err := os.ReadDir(lab.Dir)
			require.NoError(t, err)
			assert.Empty(t, made)
		})
	}
}
