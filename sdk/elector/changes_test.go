package elector_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/elector"
)

func TestMalformedChangesAreInvalid(t *testing.T) {
	longest := strings.Repeat("k", elector.MaxKeyBytes)
	entry := []elector.Entry{{Key: "a", Value: []byte("1")}}
	assert.NoError(t, elector.Changes{Put: entry, Delete: []string{longest}}.Validate())

	for name, changes := range map[string]elector.Changes{
		"empty key":    {Delete: []string{""}},
		"long key":     {Delete: []string{longest + "k"}},
		"binary key":   {Delete: []string{"\xff"}},
		"empty value":  {Put: []elector.Entry{{Key: "a"}}},
		"repeated key": {Put: entry, Delete: []string{"a"}},
	} {
		assert.Equal(t, sdk.Invalid, sdk.ClassOf(changes.Validate()), name)
	}
}
