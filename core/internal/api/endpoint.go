package api

import (
	"crypto/rand"
	"encoding/json"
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

const endpointVersion = 1

// Endpoint is all that a client needs to reach a core.
type Endpoint struct {
	Address string `json:"address"`
	Token   string `json:"token"`
	// CACert names a PEM file whose certificates are trusted beside the system's.
	CACert string `json:"ca_cert,omitempty"`
}

type endpointFile struct {
	Version int `json:"version"`
	Endpoint
}

// EndpointPath returns where a running core keeps its Endpoint.
func EndpointPath(dataDir string) string { return filepath.Join(dataDir, "api.json") }

// WriteEndpoint replaces api.json. The caller holds the data folder's lock.
func WriteEndpoint(dataDir string, endpoint Endpoint) error {
	return secretfile.Write(EndpointPath(dataDir), func(w io.Writer) error {
		return json.NewEncoder(w).Encode(endpointFile{Version: endpointVersion, Endpoint: endpoint})
	})
}

// ReadEndpoint reads api.json. With no such file the error is an fs.ErrNotExist.
func ReadEndpoint(dataDir string) (Endpoint, error) {
	path := EndpointPath(dataDir)
	text, err := os.ReadFile(path)
	if err != nil {
		return Endpoint{}, err
	}
	var file endpointFile
	if err := json.Unmarshal(text, &file); err != nil {
		return Endpoint{}, fmt.Errorf("%s is damaged (%w); restart the core to write it anew", path, err)
	}
	if file.Version > endpointVersion {
		return Endpoint{}, fmt.Errorf("%s has version %d, from a newer remuda; upgrade this one", path, file.Version)
	}
	return file.Endpoint, nil
}

// CoreToken returns the token for a core: that in REMUDA_TOKEN, or else one that is generated once and
// kept in the data folder, so that dashboards and scrapers outlast a restart.
func CoreToken(dataDir string) (string, error) {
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

func checkToken(token string) error {
	if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r < ' ' || r > '~' }) {
		return fmt.Errorf("the token must be one line of printable ASCII; check %s", TokenVariable)
	}
	return nil
}
