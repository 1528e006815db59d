// Package scaffold writes the files that people start from: a configuration, and a plugin's module.
// It never overwrites anything.
package scaffold

import (
	"embed"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

//go:embed templates
var templates embed.FS

// Starter writes a starter configuration in a folder that has none, and returns its path.
func Starter(folder string) (string, error) {
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return "", err
	}
	// The files of a folder are read as one, so a second cluster block would break those that are there.
	switch present, err := Configuration(folder); {
	case err != nil:
		return "", err
	case present != "":
		return "", fmt.Errorf("%s is there already, and was left as it is; name an empty folder, as in `remuda init demo`", present)
	}
	text, err := templates.ReadFile("templates/remuda.hcl")
	if err != nil {
		return "", err
	}
	path := filepath.Join(folder, "remuda.hcl")
	return path, os.WriteFile(path, text, 0o644)
}

// Configuration returns the path of a folder's first configuration file, or nothing if it has none.
func Configuration(folder string) (string, error) {
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		name := strings.TrimSuffix(strings.ToLower(entry.Name()), ".json")
		if strings.HasSuffix(name, ".hcl") && !strings.HasPrefix(name, ".") {
			return filepath.Join(folder, entry.Name()), nil
		}
	}
	return "", err
}
