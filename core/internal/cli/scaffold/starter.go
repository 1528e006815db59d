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
	entries, err := os.ReadDir(folder)
	if err != nil {
		return "", err
	}
	for _, entry := range entries {
		// The files of a folder are read as one, so a second cluster block would break those that are there.
		name := strings.TrimSuffix(strings.ToLower(entry.Name()), ".json")
		if strings.HasSuffix(name, ".hcl") && !strings.HasPrefix(name, ".") {
			return "", fmt.Errorf("%s is there already, and was left as it is; name an empty folder, as in `remuda init demo`",
				filepath.Join(folder, entry.Name()))
		}
	}
	text, err := templates.ReadFile("templates/remuda.hcl")
	if err != nil {
		return "", err
	}
	path := filepath.Join(folder, "remuda.hcl")
	return path, os.WriteFile(path, text, 0o644)
}
