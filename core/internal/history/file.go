package history

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/remuda/remuda/core/internal/secretfile"
)

const (
	fileName = "history.json"
	// formatVersion rises with a change that older cores would misread.
	formatVersion = 1
	// maxFileBytes is about twice what the limits allow.
	maxFileBytes = 64 << 20
)

type file struct {
	Version int `json:"version"`
	// Through is the time of the last sample. What follows is a gap.
	Through int64 `json:"through"`
	// Groups is by tag.
	Groups map[string]*series `json:"groups"`
}

var errNewer = errors.New("it was written by a newer Remuda")

// Open returns the history that is kept in a data folder. If that cannot be read it starts afresh, and says so.
func Open(dataDir string, log hclog.Logger) *History {
	h := &History{log: log, path: filepath.Join(dataDir, fileName), byTag: map[string]*series{}}
	switch kept, err := read(h.path); {
	case err == nil:
		h.byTag, h.through = kept.Groups, kept.Through
		h.interrupt(time.Now().UnixMilli())
	case errors.Is(err, errNewer):
		h.path = ""
		h.complain(fmt.Sprintf("%s is left as it is, and the history is kept only until this core stops: %v; upgrade this core, or delete the file and restart", fileName, err))
	case !errors.Is(err, fs.ErrNotExist):
		h.complain(fileName+" cannot be read, so the history starts afresh", "error", err)
	}
	return h
}

func read(path string) (kept file, _ error) {
	if info, err := os.Stat(path); err != nil {
		return kept, err
	} else if !info.Mode().IsRegular() || info.Size() > maxFileBytes {
		return kept, fmt.Errorf("it is not a plain file of at most %d MB", maxFileBytes>>20)
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return kept, err
	}
	switch err := json.Unmarshal(text, &kept); {
	case kept.Version > formatVersion:
		return kept, fmt.Errorf("%w, in format %d, and this core reads format %d", errNewer, kept.Version, formatVersion)
	case err != nil:
		return kept, err
	case kept.Version < 1 || kept.Groups == nil:
		return kept, errors.New("it has no version or no groups")
	}
	for tag, s := range kept.Groups {
		if s == nil || !sound(s.Sizes, kept.Through) {
			return kept, fmt.Errorf("the sizes of %.80q are impossible", tag)
		}
	}
	return kept, nil
}

func sound(sizes []Size, through int64) bool {
	var last int64
	for _, size := range sizes {
		if size.At <= last || size.At > through || size.Desired < 0 || size.Healthy < 0 {
			return false
		}
		last = size.At
	}
	return true
}

const unsaved = fileName + " cannot be written, so the latest history will not outlast a restart"

func (h *History) save() {
	if h.path == "" {
		return
	}
	h.mu.Lock()
	h.trim()
	text, _ := json.Marshal(file{Version: formatVersion, Through: h.through, Groups: h.byTag}) // these types always encode
	h.mu.Unlock()
	err := secretfile.Write(h.path, func(w io.Writer) error {
		_, err := w.Write(text)
		return err
	})
	h.mu.Lock()
	defer h.mu.Unlock()
	if failing := h.problem == unsaved; err != nil && !failing {
		h.complain(unsaved, "error", err)
	} else if err == nil && failing {
		h.problem = ""
	}
}

// complain keeps the details, which name this machine's paths, for the log.
func (h *History) complain(problem string, details ...any) {
	h.problem = problem
	h.log.Warn(problem, details...)
}
