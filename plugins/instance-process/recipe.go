package process

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

const (
	recipeFolder  = "commands"
	recipeVersion = 1
)

// recipe is what it takes to run an instance's program again. It may hold secrets, so it has a private
// file of its own, which goes as soon as the instance does.
type recipe struct {
	Version int               `json:"version"`
	Dir     string            `json:"dir"`
	Command []string          `json:"command"`
	Env     map[string]string `json:"env,omitempty"`
}

func (r *record) recipeFile(dir string) string { return filepath.Join(dir, recipeFolder, r.ID+".json") }

func (c recipe) write(path string) error {
	text, err := json.Marshal(c)
	if err != nil {
		return err
	}
	return writePrivate(path, text)
}

func writePrivate(path string, text []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o600)
}

func (p *provider) readRecipe(r *record) (read recipe, _ error) {
	path := r.recipeFile(p.dir)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return read, sdk.Errorf(sdk.Invalid, "%s cannot be started again, since the plugin that launched it kept no command; replace it", r.ID)
	}
	if err != nil {
		return read, err
	}
	err = json.Unmarshal(text, &read)
	if read.Version > recipeVersion {
		return read, sdk.Errorf(sdk.Invalid, "%s has format %d and this plugin reads %d; upgrade the plugin", path, read.Version, recipeVersion)
	}
	if err != nil || len(read.Command) == 0 {
		return read, sdk.Errorf(sdk.Invalid, "%s is damaged; replace the instance", path)
	}
	return read, nil
}

// removeRecipe removes what only a further run would need.
func (p *provider) removeRecipe(r *record) {
	if err := errors.Join(os.RemoveAll(r.recipeFile(p.dir)), os.RemoveAll(r.warmingFile(p.dir))); err != nil {
		p.env.Log.Warn("cannot remove an instance's command", "id", r.ID, "error", err)
	}
}

// removeStrayRecipes tidies up after a plugin that died before it recorded a launch, or that knew of no recipes.
func (p *provider) removeStrayRecipes() error {
	files, err := os.ReadDir(filepath.Join(p.dir, recipeFolder))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, file := range files {
		id := strings.TrimSuffix(file.Name(), ".json")
		if r := p.store.find(id); instanceID.MatchString(id) && (r == nil || r.State == instance.Gone) {
			p.removeRecipe(&record{ID: id})
		}
	}
	return err
}
