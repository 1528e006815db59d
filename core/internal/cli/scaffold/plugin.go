package scaffold

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"text/template"
)

const sdkModule = "github.com/remuda/remuda"

// Kinds lists the kinds of plugin.
var Kinds = []string{"instance", "elector", "state"}

var (
	// validName fits a file name, a module path and an HCL reference alike.
	validName = regexp.MustCompile(`^[a-z][a-z0-9]*(-[a-z0-9]+)*$`)
	// fetchable leaves out builds of a changed checkout, whose version no module proxy knows.
	fetchable = regexp.MustCompile(`^v\d+\.\d+\.\d+[^+]*$`)
)

// Plugin describes a module to write in the current folder.
type Plugin struct {
	Kind, Name string
	// SDKDir is a checkout of Remuda to build against. Without it, the module requires SDKVersion.
	SDKDir     string
	SDKVersion string
}

// Program names the module, its folder and its binary.
func (p Plugin) Program() string { return "remuda-" + p.Kind + "-" + p.Name }

// Write creates the module's folder, and returns the paths of its files.
func (p Plugin) Write() ([]string, error) {
	files, err := p.render()
	if err != nil {
		return nil, err
	}
	if err := os.Mkdir(p.Program(), 0o755); errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("%s exists already, and was left as it is; move it, or choose another name", p.Program())
	} else if err != nil {
		return nil, err
	}
	var paths []string
	for name, content := range files {
		path := filepath.Join(p.Program(), name)
		if err := os.WriteFile(path, content, 0o644); err != nil {
			return nil, errors.Join(err, os.RemoveAll(p.Program()))
		}
		paths = append(paths, path)
	}
	slices.Sort(paths)
	return paths, nil
}

func (p Plugin) render() (map[string][]byte, error) {
	if !slices.Contains(Kinds, p.Kind) {
		return nil, fmt.Errorf("%q is not a kind of plugin; choose one of %s", p.Kind, strings.Join(Kinds, ", "))
	}
	if !validName.MatchString(p.Name) || len(p.Name) > 40 {
		return nil, fmt.Errorf("%q cannot name a plugin: use up to 40 lower-case letters, digits and single hyphens, starting with a letter", p.Name)
	}
	files := map[string][]byte{}
	if p.SDKDir != "" {
		var err error
		if p.SDKDir, err = findCheckout(p.SDKDir); err != nil {
			return nil, err
		}
		// The checkout's checksums save Go from looking each one up.
		if files["go.sum"], err = os.ReadFile(filepath.Join(p.SDKDir, "go.sum")); err != nil {
			return nil, err
		}
	}
	if !fetchable.MatchString(p.SDKVersion) {
		p.SDKVersion = ""
	}
	patterns := []string{"templates/common/*", "templates/" + p.Kind + "/*"}
	if p.Kind != "instance" {
		patterns = append(patterns, "templates/shared/store.go.tmpl")
	}
	parsed, err := template.ParseFS(templates, patterns...)
	if err != nil {
		return nil, err
	}
	for _, file := range parsed.Templates() {
		var content bytes.Buffer
		if err := file.Execute(&content, p); err != nil {
			return nil, err
		}
		files[strings.TrimSuffix(file.Name(), ".tmpl")] = content.Bytes()
	}
	return files, nil
}

// findCheckout takes the top of a checkout, or its sdk folder.
func findCheckout(dir string) (string, error) {
	top, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	for _, candidate := range []string{top, strings.TrimSuffix(top, "/sdk")} {
		mod, _ := os.ReadFile(filepath.Join(candidate, "go.mod"))
		words := strings.Fields(string(mod))
		if i := slices.Index(words, sdkModule); i > 0 && words[i-1] == "module" {
			return candidate, nil
		}
	}
	return "", fmt.Errorf("--sdk %s is not a checkout of Remuda: it has no go.mod for %s", dir, sdkModule)
}

// ResolveModules has Go add to go.mod just what the plugin and its test import, so that it builds at once.
func (p Plugin) ResolveModules(ctx context.Context) error {
	var complaints strings.Builder
	list := exec.CommandContext(ctx, "go", "list", "-mod=mod", "-deps", "-test", "-buildvcs=false", ".")
	list.Dir, list.Env, list.Stderr = p.Program(), append(os.Environ(), "GOWORK=off"), &complaints
	if err := list.Run(); err != nil {
		return fmt.Errorf("%w\n%s", err, &complaints)
	}
	return nil
}
