package api

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
)

// reloadGap is the least time between two looks at a certificate's files.
const reloadGap = time.Second

// reloading returns a function that gives what parse makes of some files, as they are now. While they cannot be
// used, as halfway through a renewal, it gives the last good value.
func reloading[T any](log hclog.Logger, parse func(contents [][]byte) (T, error), paths ...string) (func() T, error) {
	var (
		mu       sync.Mutex
		value    T
		loaded   [][]byte
		lookedAt time.Time
		failing  bool
	)
	load := func() (changed bool, err error) {
		lookedAt = time.Now()
		contents := make([][]byte, len(paths))
		for i, path := range paths {
			if contents[i], err = os.ReadFile(path); err != nil {
				return false, err
			}
		}
		if slices.EqualFunc(contents, loaded, bytes.Equal) {
			return false, nil
		}
		next, err := parse(contents)
		if err == nil {
			value, loaded = next, contents
		}
		return err == nil, err
	}
	_, err := load()
	return func() T {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(lookedAt) >= reloadGap {
			changed, err := load()
			if changed {
				log.Info("reloaded a certificate", "files", strings.Join(paths, ", "))
			} else if err != nil && !failing {
				log.Warn("a certificate's files cannot be used, so the last good one stays", "files", strings.Join(paths, ", "), "error", err)
			}
			failing = err != nil
		}
		return value
	}, err
}
