package jsonstream

import (
	"encoding/json"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAStreamIsWhatEncodingItWholeGives(t *testing.T) {
	type object struct {
		Name  string   `json:"name"`
		Items []string `json:"items,omitzero"`
	}
	for _, length := range []int{0, 1, 2, 10_000} {
		items := slices.Repeat([]string{"<a>\n"}, length)
		var list, whole strings.Builder
		require.NoError(t, List(&list, slices.Values(items)))
		require.NoError(t, Object(&whole, object{Name: "}"}, "items", slices.Values(items)))
		assert.Equal(t, string(lo.Must(json.Marshal(items)))+"\n", list.String())
		assert.Equal(t, string(lo.Must(json.Marshal(object{"}", items})))+"\n", whole.String())
	}
}

func TestItemsAreTakenAtTheReadersSpeed(t *testing.T) {
	reader, writer := io.Pipe()
	go func() {
		_, _ = reader.Read(make([]byte, 1))
		_ = reader.Close()
	}()
	taken := 0
	err := List(writer, func(yield func(string) bool) {
		for taken < 100_000 && yield(strings.Repeat("x", 1000)) {
			taken++
		}
	})
	require.ErrorIs(t, err, io.ErrClosedPipe)
	assert.Less(t, taken, 100)
}
