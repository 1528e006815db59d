package fleet

import (
	"encoding/json"
	"slices"
	"strings"
)

// Redacted stands where a secret would.
const Redacted = "(sensitive)"

// minSecret is the length below which a secret would match too much ordinary text to be worth hiding.
const minSecret = 4

// minSecretLine is the same for one line of a longer secret. It is higher because scripts have lines such as "done".
const minSecretLine = 8

// Scrubber takes secrets out of text that Remuda did not write, such as errors and hook output.
type Scrubber struct {
	forms    []string
	replacer *strings.Replacer
}

// NewScrubber returns a scrubber for the secrets, as they are and as they look inside a quoted string.
// Their lines count too, since the end of a log or of a hook's output may hold only some of them.
func NewScrubber(secrets []string) *Scrubber {
	var forms []string
	for _, secret := range secrets {
		if secret = strings.TrimSpace(secret); len(secret) >= minSecret {
			forms = append(forms, secret, escaped(secret))
		}
		for line := range strings.Lines(secret) {
			if line = strings.TrimSpace(line); len(line) >= minSecretLine && line != secret {
				forms = append(forms, line, escaped(line))
			}
		}
	}
	// The longest go first, or a secret that starts with another would leave its tail behind.
	slices.SortFunc(forms, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, form := range forms {
		pairs = append(pairs, form, Redacted)
	}
	return &Scrubber{forms, strings.NewReplacer(pairs...)}
}

// escaped returns the text as it stands between the quotes of a JSON string.
func escaped(text string) string {
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a string always encodes
	return quoted.String()[1 : quoted.Len()-2]
}

// Scrub returns the text without the secrets.
func (s *Scrubber) Scrub(text string) string { return s.replacer.Replace(text) }

// ScrubExcerpt is Scrub for text that may have been cut off, at either end, in the middle of a secret.
func (s *Scrubber) ScrubExcerpt(text string) string {
	head, tail := 0, 0
	for _, form := range s.forms {
		for n := minSecret; n < len(form); n++ {
			if strings.HasPrefix(text, form[len(form)-n:]) {
				head = max(head, n)
			}
			if strings.HasSuffix(text, form[:n]) {
				tail = max(tail, n)
			}
		}
	}
	// A whole secret that overlaps an end must still be found, so each end is hidden only if it is left.
	scrubbed := s.Scrub(text)
	if rest, left := strings.CutPrefix(scrubbed, text[:head]); left && head > 0 {
		scrubbed = Redacted + rest
	}
	if rest, left := strings.CutSuffix(scrubbed, text[len(text)-tail:]); left && tail > 0 {
		scrubbed = rest + Redacted
	}
	return scrubbed
}

// SecretsIn returns those of the secrets that a value holds as they are.
func SecretsIn[T any](value T, secrets []string) []string {
	text := readable(AsJSON(value))
	return slices.DeleteFunc(slices.Clone(secrets), func(secret string) bool { return !strings.Contains(text, escaped(secret)) })
}
