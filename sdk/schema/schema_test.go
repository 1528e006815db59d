package schema

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/sdk"
)

type disk struct {
	ID   string `remuda:"id,required"`
	Size uint8  `remuda:"size" default:"8"`
}

type shared struct {
	Zones []string `remuda:"zones" default:"[\"a\"]"`
}

type machine struct {
	shared
	Key     string                   `remuda:"key,sensitive,path" doc:"A file."`
	Public  bool                     `remuda:"public" default:"true"`
	Price   *float64                 `remuda:"price"`
	Waits   map[string]time.Duration `remuda:"waits"`
	Root    disk                     `remuda:"root"`
	Spare   *disk                    `remuda:"spare"`
	Volumes []disk                   `remuda:"volumes"`
	Ignored chan int                 `remuda:"-"`
}

func TestOf(t *testing.T) {
	block := Type{Kind: Block, Fields: []Field{{Name: "id", Type: Type{Kind: String}, Required: true}, {Name: "size", Type: Type{Kind: Int}, Default: "8"}}}
	fields, err := Of[machine]()
	require.NoError(t, err)
	assert.Equal(t, []Field{
		{Name: "zones", Type: Type{Kind: List, Elem: &Type{Kind: String}}, Default: `["a"]`},
		{Name: "key", Type: Type{Kind: String}, Doc: "A file.", Sensitive: true, Path: true},
		{Name: "public", Type: Type{Kind: Bool}, Default: "true"},
		{Name: "price", Type: Type{Kind: Float}},
		{Name: "waits", Type: Type{Kind: Map, Elem: &Type{Kind: Duration}}},
		{Name: "root", Type: block},
		{Name: "spare", Type: block},
		{Name: "volumes", Type: Type{Kind: List, Elem: &block}},
	}, fields)
}

func TestDecode(t *testing.T) {
	for _, nothing := range []string{"", "null", "{}", `{"public": null, "spare": null}`} {
		got, err := Decode[machine]([]byte(nothing))
		require.NoError(t, err)
		assert.Equal(t, machine{shared: shared{[]string{"a"}}, Public: true, Root: disk{Size: 8}}, got)
		got.Zones[0] = "must not reach the next default"
	}

	got, err := Decode[machine]([]byte(`{"zones": [], "public": false, "price": 0, "waits": {"boot": "1m30s"},
		"root": {"id": "r", "size": 0}, "spare": {"id": "s"}, "volumes": [{"id": "v"}]}`))
	require.NoError(t, err)
	assert.Equal(t, machine{
		shared: shared{[]string{}}, Price: new(0.0), Waits: map[string]time.Duration{"boot": 90 * time.Second},
		Root: disk{"r", 0}, Spare: &disk{"s", 8}, Volumes: []disk{{"v", 8}},
	}, got)
}

func TestDecodeNamesEveryFaultAndNoValue(t *testing.T) {
	_, err := Decode[machine]([]byte(`{"zones": [null], "key": ["secret"], "waits": {"boot": "secret"},
		"volumes": [{"id": "v", "size": 256}, {"size": 1.5}], "Public": true}`))
	require.Error(t, err)
	assert.Equal(t, sdk.Invalid, sdk.ClassOf(err))
	assert.Equal(t, []string{
		"zones.0: must be a string",
		"key: must be a string",
		`waits.boot: must be a duration such as "30s"`,
		"volumes.0.size: must be a whole number within range",
		"volumes.1.id: is required",
		"volumes.1.size: must be a whole number within range",
		"Public: is not a field of this plugin: remove it, or upgrade the plugin",
	}, strings.Split(err.Error(), "\n"))
}

func refuses[T any](t *testing.T, want string) {
	t.Helper()
	_, err := Of[T]()
	assert.ErrorContains(t, err, want)
}

func TestWrongTagsAreExplained(t *testing.T) {
	type tree struct {
		Children []tree `remuda:"children"`
	}
	refuses[tree](t, "contains itself")
	refuses[string](t, "use a struct")
	refuses[struct{ Image string }](t, "Image: it has no tag")
	refuses[struct {
		A string `remuda:"Image"`
	}](t, "lowercase")
	refuses[struct {
		A string `remuda:"a,optional"`
	}](t, `"optional" is unknown`)
	refuses[struct {
		shared
		A string `remuda:"zones"`
	}](t, "two fields")
	refuses[struct {
		A time.Duration `remuda:"a" default:"10"`
	}](t, "the default: must be a duration")
	refuses[struct {
		A int `remuda:"a,required" default:"1"`
	}](t, "required and has a default")
	refuses[struct {
		A int `remuda:"a,path"`
	}](t, "only strings")
	refuses[struct {
		A map[string]disk `remuda:"a"`
	}](t, "plain slice")
	refuses[struct {
		A time.Time `remuda:"a"`
	}](t, "not supported")
}
