package ledger_test

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/fleet"
)

// stored has one of each thing that the ledger keeps about a group.
type stored struct {
	Group    fleet.Group          `json:"group"`
	Intent   fleet.Intent         `json:"intent"`
	Member   fleet.Member         `json:"member"`
	Instance fleet.InstanceRecord `json:"instance"`
}

// No real group has all of these at once. A new field is added to the sample, and none is ever changed or taken out.
func TestEveryFieldOfFormatTwoKeepsItsName(t *testing.T) {
	var sample stored
	text := read(t, "fields-v2.json")
	require.NoError(t, json.Unmarshal(text, &sample))
	assert.JSONEq(t, string(text), string(fleet.AsJSON(sample)))

	set := map[string]bool{}
	noteFields(reflect.ValueOf(sample), set)
	for field, isSet := range set {
		assert.True(t, isSet, "testdata/fields-v2.json lacks %s", field)
	}
}

// noteFields records, for each stored field of each type, whether it has a value anywhere.
func noteFields(v reflect.Value, set map[string]bool) {
	switch v.Kind() {
	case reflect.Pointer:
		noteFields(v.Elem(), set)
	case reflect.Slice, reflect.Map:
		for _, item := range v.Seq2() {
			noteFields(item, set)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			if field := v.Type().Field(i); field.IsExported() && field.Tag.Get("json") != "-" {
				name := v.Type().String() + "." + field.Name
				set[name] = set[name] || !v.Field(i).IsZero()
				noteFields(v.Field(i), set)
			}
		}
	default:
	}
}
