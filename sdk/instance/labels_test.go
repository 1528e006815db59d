package instance_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

var (
	anyKey    = regexp.MustCompile(`^[a-z][-_a-z0-9]{0,19}$`)
	lowercase = instance.LabelCodec{Key: anyKey, Plain: regexp.MustCompile(`^[-_a-z0-9]*$`), MaxLength: 24}
	bounded   = instance.LabelCodec{
		Key: anyKey, Plain: regexp.MustCompile(`^[a-zA-Z0-9]([-_.a-zA-Z0-9]*[a-zA-Z0-9])?$`), MaxLength: 24, AlphanumericEnds: true,
	}
)

func ExampleLabelCodec() {
	codec := instance.LabelCodec{
		Key:       regexp.MustCompile(`^[a-z][-_a-z0-9]{0,62}$`),
		Plain:     regexp.MustCompile(`^[-_a-z0-9]*$`),
		MaxLength: 63,
	}
	labels, _ := codec.Labels(nil, map[string]string{instance.TagGroup: "db", instance.TagMember: "10.0.0.5"})
	fmt.Println(labels)
	fmt.Println(codec.Tags(labels))
	// Output:
	// map[remuda-group:db remuda-member:10__2e0__2e0__2e5]
	// map[remuda-group:db remuda-member:10.0.0.5]
}

func TestAnyValueSurvivesLabelRules(t *testing.T) {
	values := rapid.OneOf(
		rapid.StringN(0, -1, 40), rapid.StringMatching(`[_2ex.]{0,40}`), rapid.StringMatching(`x__[a_x]{0,20}__x`),
		rapid.StringMatching(`[a-]{17,19}|[a-]{23,25}|[a-]{35,37}|[a-]{47,49}`),
	)
	for allowed, codec := range map[string]instance.LabelCodec{
		`^[-_a-z0-9]{0,24}$`:               lowercase,
		`^$|^[^\W_]([-.\w]{0,22}[^\W_])?$`: bounded,
	} {
		for seed := range 1000 {
			before, err := codec.Labels(map[string]string{"owner": "ops"}, map[string]string{"member": values.Example(seed + 1)})
			require.NoError(t, err)
			value := values.Example(seed)
			labels, err := codec.Labels(before, map[string]string{"member": value})
			require.NoError(t, err)
			for _, label := range labels {
				require.Regexp(t, allowed, label)
			}
			require.Equal(t, map[string]string{"owner": "ops", "member": value}, codec.Tags(labels))
		}
	}
}

func TestOnlyWhatNeedsItIsFramed(t *testing.T) {
	labels, err := bounded.Labels(nil, map[string]string{"a": "DB-0.x", "b": "-", "c": "x__a__x", "d": strings.Repeat("A", 25), "e": ""})
	require.NoError(t, err)
	assert.Equal(t, map[string]string{
		"a": "DB-0.x", "b": "x__-__x", "c": "x__x__5f__5fa__5f__5f__x", "c__2": "x__x__x",
		"d": "x__AAAAAAAAAAAAAAAAAA__x", "d__2": "x__AAAAAAA__x", "e": "",
	}, labels)
}

func TestTagsThatCannotBeLabels(t *testing.T) {
	_, err := lowercase.Labels(nil, map[string]string{"a": strings.Repeat("a", 9*24)})
	require.NoError(t, err)
	for says, tags := range map[string]map[string]string{
		"too long for 9 labels":      {"a": strings.Repeat("a", 9*24+1)},
		`tag "Owner" cannot be`:      {"Owner": "ops"},
		`tag "kkkkkkkkkkkkkkkkkkkk"`: {strings.Repeat("k", 20): strings.Repeat("a", 25)},
	} {
		_, err := lowercase.Labels(nil, tags)
		assert.ErrorContains(t, err, says)
		assert.Equal(t, sdk.Invalid, sdk.ClassOf(err))
	}
}
