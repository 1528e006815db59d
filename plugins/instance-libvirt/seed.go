package libvirt

import (
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/diskfs/go-diskfs/backend/file"
	"github.com/diskfs/go-diskfs/filesystem/iso9660"
)

const isoBlock = 2048

// metaData is cloud-init's file of that name. JSON is YAML too.
type metaData struct {
	InstanceID string `json:"instance-id"`
	Hostname   string `json:"local-hostname"`
	Cluster    string `json:"remuda_cluster"`
	Group      string `json:"remuda_group"`
	Member     string `json:"remuda_member"`
}

// buildSeed returns an image for cloud-init's NoCloud source. It uses a folder under scratch, and removes it.
func buildSeed(scratch string, meta metaData, t Template) ([]byte, error) {
	metaText, err := json.Marshal(meta)
	if err != nil {
		return nil, err
	}
	files := map[string]string{"meta-data": string(metaText), "user-data": t.UserData}
	if t.NetworkConfig != "" {
		files["network-config"] = t.NetworkConfig
	}
	dir, err := os.MkdirTemp(scratch, "")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	tree := filepath.Join(dir, "tree")
	if err := os.Mkdir(tree, 0o700); err != nil {
		return nil, err
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(tree, name), []byte(text), 0o600); err != nil {
			return nil, err
		}
	}
	image, err := os.Create(filepath.Join(dir, "seed.iso"))
	if err != nil {
		return nil, err
	}
	defer image.Close()
	iso, err := iso9660.Create(file.New(image, false), 0, 0, isoBlock, tree)
	if err != nil {
		return nil, err
	}
	if err := iso.Finalize(iso9660.FinalizeOptions{RockRidge: true, VolumeIdentifier: "cidata"}); err != nil {
		return nil, err
	}
	return os.ReadFile(image.Name())
}

// warmingFlag is the content of a disk through which the guest sees whether it is in a warm pool. Unlike a file
// on the seed, a guest that was suspended reads it afresh.
func warmingFlag(warming bool) []byte {
	sector := make([]byte, 512)
	if warming {
		copy(sector, "true\n")
	}
	return sector
}
