package api

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/remuda/remuda/core/internal/secretfile"
)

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
