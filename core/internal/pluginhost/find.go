package pluginhost

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

// ErrNotFound is wrapped by the error for a plugin that is not installed.
var ErrNotFound = errors.New("not found")

var programName = regexp.MustCompile(`^remuda-(instance|elector|state)-([A-Za-z0-9_-]+)$`)

func (p Plugin) program() string { return fmt.Sprintf("remuda-%s-%s", p.Kind, p.Type) }

// Find returns the absolute path of the plugin's program. One that cannot be run is still found,
// since passing over it would run some other copy than the user meant.
func (h Host) Find(plugin Plugin) (string, error) {
	if plugin.Path != "" {
		if _, err := os.Stat(plugin.Path); errors.Is(err, os.ErrNotExist) {
			return "", fmt.Errorf("the plugin %s was %w: correct the path", plugin.Path, ErrNotFound)
		}
		return filepath.Abs(plugin.Path)
	}
	if !programName.MatchString(plugin.program()) {
		return "", fmt.Errorf("%s %q cannot name a plugin: a type has only letters, digits, - and _", plugin.Kind, plugin.Type)
	}
	for _, dir := range h.searchPath() {
		if path := filepath.Join(dir, plugin.program()); isFile(path) {
			return filepath.Abs(path)
		}
	}

	var others []string
	for _, found := range h.Discover() {
		if found.Kind == plugin.Kind {
			others = append(others, found.Type)
		}
	}
	hint := ""
	if len(others) > 0 {
		hint = fmt.Sprintf(" (installed %s plugins: %s)", plugin.Kind, strings.Join(others, ", "))
	}
	return "", fmt.Errorf("the plugin %s was %w%s: put it in %s or on PATH, or name its folder with --plugin-dir",
		plugin.program(), ErrNotFound, hint, strings.Join(h.ownDirs(), ", "))
}

func (h Host) ownDirs() []string {
	dirs := slices.Clone(h.Dirs)
	if self, err := os.Executable(); err == nil {
		dirs = append(dirs, filepath.Dir(self))
	}
	return dirs
}

// searchPath leaves out PATH's relative folders, which would run whatever lies in the current one.
func (h Host) searchPath() []string {
	path := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool { return !filepath.IsAbs(dir) })
	return append(h.ownDirs(), path...)
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// Discover returns the plugins that Find would find, by kind and type, and runs none of them.
func (h Host) Discover() []Plugin {
	byName := map[string]Plugin{}
	for _, dir := range slices.Backward(h.searchPath()) {
		entries, _ := os.ReadDir(dir) // PATH often names folders that don't exist
		for _, entry := range entries {
			if parts := programName.FindStringSubmatch(entry.Name()); parts != nil {
				if path, err := filepath.Abs(filepath.Join(dir, entry.Name())); err == nil && isFile(path) {
					byName[entry.Name()] = Plugin{Kind: Kind(parts[1]), Type: parts[2], Path: path}
				}
			}
		}
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b Plugin) int { return strings.Compare(a.program(), b.program()) })
}

// Installed is a plugin that was found.
type Installed struct {
	Kind    Kind   `json:"kind"`
	Type    string `json:"type"`
	Path    string `json:"path"`
	Version string `json:"version"`
	// Problem says why the plugin does not run.
	Problem string `json:"problem,omitempty"`
}

// Installed runs each discovered plugin briefly, to learn its version or what is wrong with it.
func (h Host) Installed(ctx context.Context) []Installed {
	found := h.Discover()
	installed := make([]Installed, len(found))
	var launches errgroup.Group
	launches.SetLimit(4)
	for i, plugin := range found {
		installed[i] = Installed{Kind: plugin.Kind, Type: plugin.Type, Path: plugin.Path}
		launches.Go(func() error {
			if inspector, err := h.Open(ctx, plugin); err != nil {
				installed[i].Problem = err.Error()
			} else {
				installed[i].Version = inspector.Version()
				_ = inspector.Close()
			}
			return nil
		})
	}
	_ = launches.Wait()
	return installed
}
