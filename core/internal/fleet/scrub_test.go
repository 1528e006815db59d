package fleet_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/fleet"
)

func TestScrubberHidesSecretsHoweverTheyAreQuoted(t *testing.T) {
	scrubber := fleet.NewScrubber([]string{"hunter2", "hunter2-and-more", "line\n\"two\"", "on"})
	require.Equal(t, `(sensitive) (sensitive) "(sensitive)" is on`, scrubber.Scrub(`hunter2-and-more hunter2 "line\n\"two\"" is on`))
}

func TestScrubberHidesSingleLinesOfASecret(t *testing.T) {
	scrubber := fleet.NewScrubber([]string{"for f in *; do\r\n  login --password \"hunter2\"\r\ndone\r\n"})
	require.Equal(t, "done; its log ends: + (sensitive)", scrubber.Scrub(`done; its log ends: + login --password "hunter2"`))
	require.Equal(t, `{"line":"(sensitive)"}`, scrubber.Scrub(`{"line":"login --password \"hunter2\""}`))
}

func TestScrubberHidesWhatIsLeftOfASecretThatWasCut(t *testing.T) {
	scrubber := fleet.NewScrubber([]string{"correct-horse", "abcdXabcd"})
	for text, want := range map[string]string{
		"t-horse was set\nnow correct-ho": "(sensitive) was set\nnow (sensitive)",
		"a horse is correct here":         "a horse is correct here",
		"abcdXabcd":                       "(sensitive)",
		"":                                "",
	} {
		require.Equal(t, want, scrubber.ScrubExcerpt(text))
	}
}
