package command

import (
	"strings"
	"sync"
	"time"
)

// MaxOutput is how many bytes of a program's output are kept.
const MaxOutput = 8 << 10

// progressInterval keeps a program that prints without pause from keeping its follower busy.
const progressInterval = 250 * time.Millisecond

// tail is a writer that remembers the last MaxOutput bytes.
type tail struct {
	mu   sync.Mutex
	kept []byte
	cut  bool
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.kept = append(t.kept, p...)
	if excess := len(t.kept) - MaxOutput; excess > 0 {
		t.kept, t.cut = append(t.kept[:0], t.kept[excess:]...), true
	}
	return len(p), nil
}

// follow reports the text whenever it has changed, until it is stopped.
func (t *tail) follow(report func(string)) (stop func()) {
	if report == nil {
		return func() {}
	}
	ticker, stopped := time.NewTicker(progressInterval), make(chan struct{})
	go func() {
		for last := ""; ; {
			select {
			case <-stopped:
				return
			case <-ticker.C:
				if text := t.String(); text != last {
					last = text
					report(text)
				}
			}
		}
	}()
	return func() { ticker.Stop(); stopped <- struct{}{} }
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	text := strings.ToValidUTF8(string(t.kept), "\uFFFD")
	if !t.cut {
		return text
	}
	// The line that was cut may start with half a secret, which scrubbing would not recognise.
	if end := strings.IndexAny(text, "\r\n"); end >= 0 {
		return "…\n" + strings.TrimPrefix(text[end+1:], "\n")
	}
	return "…\n"
}
