package engine

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"

	"github.com/remuda/remuda/core/internal/config"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/pause"
)

// watchInterval is how often --watch reads the files. A save counts once two readings agree, so that a
// file that is half written is not taken for a smaller fleet.
const watchInterval = 200 * time.Millisecond

// watchRetry is the pause after an apply that found a plugin or its platform out of reach.
const watchRetry = time.Second

// watcher applies the core's own files whenever they are saved.
type watcher struct {
	engine *Engine
	source Source
	// files is the latest parse, which knows what else the configuration reads.
	files *config.Config
	// started keeps a later term from applying the files as they were at start, over the saves since.
	started sync.Once
}

// start applies the files before the first term takes requests, so that no client sees the groups without them.
func (w *watcher) start(ctx context.Context, l *leader) {
	w.started.Do(func() { w.apply(ctx, l, fleet.Proposal{Groups: w.engine.parts.Groups, Moves: w.engine.parts.Moves}) }) // if that fails, run tries again
}

func (w *watcher) run(ctx context.Context) {
	tick := time.NewTicker(watchInterval)
	defer tick.Stop()
	// Nothing counts as handled at first, in case a save slipped in while the core was starting.
	var handled, previous string
	for {
		select {
		case <-tick.C:
		case <-ctx.Done():
			return
		}
		digest := w.digest(w.files)
		if l := w.engine.leading(); l != nil && digest == previous && digest != handled && w.reload(ctx, l, digest) {
			handled = digest
		}
		previous = digest
	}
}

func (w *watcher) digest(files *config.Config) string {
	found, _ := config.Find(w.source.Paths) // a path that is missing shows as a change, and then as an error
	sum := sha256.New()
	for _, path := range slices.Concat(found, w.source.Options.VarFiles, files.Files()) {
		content, err := os.ReadFile(path)
		fmt.Fprintln(sum, path, err, len(content))
		sum.Write(content)
	}
	return string(sum.Sum(nil))
}

// reload applies the files if they still have the given digest. It reports false if that is worth trying again.
func (w *watcher) reload(ctx context.Context, l *leader, digest string) bool {
	digested := w.files
	proposal, err := w.read()
	if w.digest(digested) != digest {
		return false // another save has begun, and half of it may have been read
	}
	if err != nil {
		w.reject(err)
		return true
	}
	if !maps.Equal(w.files.Fingerprints(), w.engine.parts.Fingerprints) {
		w.engine.log.Warn("the file's wiring has changed, which takes effect when the core is restarted")
	}
	return w.apply(ctx, l, proposal)
}

func (w *watcher) read() (fleet.Proposal, error) {
	files, err := config.Load(w.source.Paths, w.source.Options)
	if err != nil {
		return fleet.Proposal{}, err
	}
	w.files = files
	wiring, err := files.Wiring()
	if err != nil {
		return fleet.Proposal{}, err
	}
	if running := w.engine.parts.Wiring.Cluster; wiring.Cluster != running {
		return fleet.Proposal{}, fmt.Errorf("it is for cluster %q, and this core runs %q", wiring.Cluster, running)
	}
	groups, err := files.Groups(schemasOf(w.engine.parts.Templates))
	if err != nil {
		return fleet.Proposal{}, err
	}
	return files.Propose(groups)
}

// apply never prunes: a save that lost a block by accident must not destroy machines.
func (w *watcher) apply(ctx context.Context, l *leader, proposal fleet.Proposal) bool {
	if _, err := l.apply(l.asCore(ctx), proposal); err != nil {
		if errors.Is(err, fleet.ErrUnavailable) || l.term.Check() != nil {
			w.engine.log.Warn("the file is not applied yet", "error", err)
			pause.For(ctx, watchRetry)
			return false
		}
		w.reject(err)
		return true
	}
	inFile := lo.SliceToMap(proposal.Groups, func(spec fleet.Spec) (string, bool) { return spec.Name, true })
	for _, group := range l.groups() {
		if !inFile[group.Name] {
			w.engine.log.Warn("a group is no longer in the file, and stays until `remuda destroy`", "group", group.Name)
		}
	}
	return true
}

func (w *watcher) reject(err error) {
	w.engine.record(fleet.Event{Level: fleet.Warning, Type: "save-rejected", Message: "the saved file changes nothing: " + err.Error()})
}
