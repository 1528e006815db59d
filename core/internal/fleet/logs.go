package fleet

import (
	"slices"
	"strings"
)

// Logs is the end of what an instance has printed. It holds no secret.
type Logs struct {
	ID     string `json:"id"`
	Output string `json:"output"`
	// Gone reports an instance that will print no more, though its provider still has its logs.
	Gone bool `json:"gone,omitempty"`
}

// LastLines returns the end of a text. Its last line need not have ended.
func LastLines(text string, n int) string {
	lines := slices.Collect(strings.Lines(text))
	return strings.Join(lines[max(len(lines)-n, 0):], "")
}
