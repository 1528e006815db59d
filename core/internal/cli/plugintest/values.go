package plugintest

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/remuda/remuda/core/internal/config"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/pluginhost"
	"github.com/remuda/remuda/sdk/schema"
)

const exampleFile = "example.hcl"

// values are settings or a template, whose fields only the plugin's schema knows.
type values map[string]json.RawMessage

func (v values) encode() json.RawMessage {
	encoded, _ := json.Marshal(v) // each value is valid JSON already
	return encoded
}

// with returns a copy with assignments such as "image=v1" made. A field that is not text takes JSON.
func (v values) with(flag string, assignments []string, fields []schema.Field) (values, error) {
	result := values{}
	maps.Copy(result, v)
	for _, assignment := range assignments {
		name, text, ok := strings.Cut(assignment, "=")
		i := slices.IndexFunc(fields, func(field schema.Field) bool { return field.Name == name })
		if !ok || i < 0 {
			return nil, fmt.Errorf("%s takes NAME=VALUE, and %q is not a name that `remuda plugin schema` lists", flag, name)
		}
		field := fields[i]
		if field.Path && field.Type.Kind == schema.String {
			var err error
			if text, err = filepath.Abs(text); err != nil {
				return nil, err
			}
		}
		switch kind := field.Type.Kind; {
		case kind == schema.String || kind == schema.Duration:
			result[name], _ = json.Marshal(text)
		case json.Valid([]byte(text)):
			result[name] = json.RawMessage(text)
		default:
			return nil, fmt.Errorf(`%s %s is of type %s, so its value must be JSON, such as 3, true or ["a", "b"]`, flag, name, kind)
		}
	}
	return result, nil
}

// check names the required fields that are unset, and otherwise what the plugin objects to.
func (v values) check(flag string, fields []schema.Field, validate func(json.RawMessage) ([]pluginhost.Problem, error)) error {
	for _, field := range fields {
		if field.Required && v[field.Name] == nil {
			return fmt.Errorf("the plugin needs a value for %s: give it with %s %s=VALUE, or name a file with --config", field.Name, flag, field.Name)
		}
	}
	problems, err := validate(v.encode())
	if err != nil || len(problems) == 0 {
		return err
	}
	return fmt.Errorf("%s\nMend that with %s NAME=VALUE, or name a file with --config", strings.Join(describe(problems), "\n"), flag)
}

func describe(problems []pluginhost.Problem) (lines []string) {
	for _, problem := range problems {
		lines = append(lines, strings.TrimPrefix(problem.Field+": "+problem.Message, ": "))
	}
	return lines
}

// example is what a configuration says of the plugin under test.
type example struct {
	path, dir          string
	env                map[string]string
	settings, template values
}

// findExample reads the named configuration, or else an example file that mentions the plugin, if any.
func (s Subject) findExample(program string, described schema.Plugin) (example, error) {
	if s.Config != "" {
		found, err := s.readExample(s.Config, described)
		if err == nil && found.path == "" {
			err = fmt.Errorf("%s has no block %s %q", s.Config, s.Plugin.Kind, s.Plugin.Type)
		}
		return found, err
	}
	for _, path := range []string{filepath.Join(filepath.Dir(program), exampleFile), exampleFile} {
		if _, err := os.Stat(path); err != nil {
			continue
		}
		if found, err := s.readExample(path, described); err != nil || found.path != "" {
			delete(found.settings, folderSetting) // that folder is for the example's own runs
			return found, err
		}
	}
	return example{}, nil
}

func (s Subject) readExample(path string, described schema.Plugin) (example, error) {
	files, err := config.Load([]string{path}, s.Variables)
	if err != nil {
		return example{}, err
	}
	wiring, err := files.Wiring()
	if err != nil {
		return example{}, err
	}
	blocks := wiring.Instances
	for _, single := range []*config.Provider{wiring.Elector, wiring.State} {
		if single != nil {
			blocks = append(blocks, *single)
		}
	}
	blocks = slices.DeleteFunc(blocks, func(p config.Provider) bool { return p.Kind != string(s.Plugin.Kind) || p.Type != s.Plugin.Type })
	if len(blocks) == 0 {
		return example{}, nil
	}
	found := example{path: path, dir: wiring.Dir, env: blocks[0].Plugin.Env}
	settings, err := files.Settings(blocks[0], described.Settings)
	if err != nil {
		return example{}, err
	}
	if s.Plugin.Kind == pluginhost.KindInstance {
		if found.template, err = firstTemplate(files, blocks, described.Template); err != nil {
			return example{}, err
		}
	}
	return found, json.Unmarshal(settings.JSON, &found.settings)
}

// firstTemplate returns that of the first scaler on the first block. A quorum's would suit only one instance.
func firstTemplate(files *config.Config, blocks []config.Provider, fields []schema.Field) (template values, err error) {
	schemas := map[string][]schema.Field{}
	for _, block := range blocks {
		schemas[block.Key()] = fields
	}
	groups, err := files.Groups(schemas)
	for _, group := range groups {
		for _, slot := range group.Slots {
			if group.Policy.Kind == fleet.Scaler && slot.Provider == blocks[0].Key() {
				err = json.Unmarshal(slot.Template, &template)
				return template, err
			}
		}
	}
	return nil, err
}
