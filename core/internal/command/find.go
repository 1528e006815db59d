package command

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// findProgram looks for a path from dir, and for a bare name on PATH and then beside remuda.
func findProgram(name, dir string) (string, error) {
	if strings.Contains(name, "/") {
		return findFile(name, dir)
	}
	if path, err := exec.LookPath(name); err == nil {
		return path, nil
	}
	if self, err := os.Executable(); err == nil {
		if path, err := exec.LookPath(filepath.Join(filepath.Dir(self), name)); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%q is neither on PATH nor beside remuda; for a file in %s, write %q", name, dir, "./"+name)
}

func findFile(name, dir string) (string, error) {
	if !filepath.IsAbs(name) {
		name = filepath.Join(dir, name)
	}
	path, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	switch _, err := exec.LookPath(path); {
	case errors.Is(err, fs.ErrNotExist):
		return "", fmt.Errorf("there is no %s on the leader's host", path)
	case errors.Is(err, fs.ErrPermission):
		return "", fmt.Errorf("%s: permission denied; a script needs `chmod +x`", path)
	default:
		return path, err
	}
}

// widerPath puts remuda's folder at the end of PATH, so that a script finds what a bare Argv would.
// Without a PATH it sets none, which leaves a shell its default.
func widerPath() []string {
	self, err := os.Executable()
	if path := os.Getenv("PATH"); err == nil && path != "" {
		return []string{"PATH=" + path + ":" + filepath.Dir(self)}
	}
	return nil
}
