package wire

import (
	"fmt"
	"os"
	"path/filepath"
)

// longestTempDir leaves room for two folders and a name within the 104 bytes of a socket's path on macOS.
const longestTempDir = 40

// MakeSocketDir makes a private folder whose path is short enough to hold a Unix socket.
func MakeSocketDir() (string, error) {
	parent := os.TempDir()
	if len(parent) > longestTempDir {
		parent = "/tmp"
	}
	dir, err := os.MkdirTemp(parent, "remuda")
	if err != nil {
		return "", fmt.Errorf("making a folder for the plugin's socket: %w; set TMPDIR to a short, writable folder", err)
	}
	return filepath.Abs(dir)
}
