package access

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/remuda/remuda/core/internal/secretfile"
)

// TokenVariable is the environment variable that holds the token, for cores and clients alike.
const TokenVariable = "REMUDA_TOKEN"

// RootToken returns a core's own token: that in REMUDA_TOKEN, or else one that is generated once and
// kept in the data folder, so that dashboards and scrapers outlast a restart.
func RootToken(dataDir string) (string, error) {
	if token := strings.TrimSpace(os.Getenv(TokenVariable)); token != "" {
		return token, nil
	}
	path := filepath.Join(dataDir, "token")
	kept, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("reading the token: %w", err)
	}
	if token := strings.TrimSpace(string(kept)); token != "" {
		return token, nil
	}
	token := rand.Text()
	return token, secretfile.Write(path, func(w io.Writer) error {
		_, err := fmt.Fprintln(w, token)
		return err
	})
}

// CheckSecret refuses a token that could not travel in a header.
func CheckSecret(token string) error {
	if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r < ' ' || r > '~' }) {
		return fmt.Errorf("the token must be one line of printable ASCII; check %s", TokenVariable)
	}
	return nil
}
