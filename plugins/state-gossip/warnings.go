package gossip

import (
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
)

// warnings logs each lasting problem once.
type warnings struct {
	log hclog.Logger
	// raised holds when each problem was last met.
	raised sync.Map
}

func (w *warnings) raise(problem, message string, fields ...any) {
	if _, repeated := w.raised.Swap(problem, time.Now()); !repeated {
		w.log.Warn(message, fields...)
	}
}

func (w *warnings) clear(problem string) { w.raised.Delete(problem) }

// expire forgets the problems that are no longer met, such as the address of a core that left for good.
func (w *warnings) expire() {
	for problem, at := range w.raised.Range {
		if time.Since(at.(time.Time)) > collectInterval {
			w.raised.Delete(problem)
		}
	}
}
