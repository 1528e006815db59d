package pluginhost

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/go-hclog"
)

const (
	longestLine = 256 << 10
	tailLines   = 20
)

// lineWriter passes on what is written to it line by line, and breaks one that never ends.
type lineWriter struct {
	emit    func(line string)
	partial []byte
}

func (w *lineWriter) Write(data []byte) (int, error) {
	for piece := range bytes.Lines(data) {
		w.partial = append(w.partial, piece...)
		if piece[len(piece)-1] == '\n' || len(w.partial) >= longestLine {
			w.flush()
		}
	}
	return len(data), nil
}

func (w *lineWriter) flush() {
	if len(w.partial) > 0 {
		w.emit(strings.TrimRight(string(w.partial), "\r\n"))
		w.partial = w.partial[:0]
	}
}

// output forwards what a plugin prints to the log, and keeps its last words for a failed launch.
type output struct {
	log hclog.Logger

	mu   sync.Mutex
	tail []string
}

func (o *output) stdout(line string) { o.log.Info(line) }

// stderr takes hclog's JSON as a log entry, and anything else, such as a stack trace, as a warning.
func (o *output) stderr(line string) {
	level, message, pairs := hclog.Warn, line, []any(nil)
	var entry map[string]any
	decoder := json.NewDecoder(strings.NewReader(line))
	decoder.UseNumber()
	if decoder.Decode(&entry) == nil {
		name, _ := entry["@level"].(string)
		if text, ok := entry["@message"].(string); ok && hclog.LevelFromString(name) != hclog.NoLevel {
			level, message = hclog.LevelFromString(name), text
			for _, key := range slices.Sorted(maps.Keys(entry)) {
				if !strings.HasPrefix(key, "@") {
					pairs = append(pairs, key, entry[key])
				}
			}
		}
	}
	o.log.Log(level, message, pairs...)

	if level >= hclog.Warn {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.tail = append(o.tail[max(0, len(o.tail)-tailLines+1):], line[:min(len(line), 500)])
	}
}

// lastWords is a suffix for an error, or nothing.
func (o *output) lastWords() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.tail) == 0 {
		return ""
	}
	return "\nIts last output was:\n  " + strings.Join(o.tail, "\n  ")
}
