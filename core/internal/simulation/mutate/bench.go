package mutate

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

// mutant is one small edit that breaks a guarantee.
type mutant struct {
	name string
	// seeds are tried first, since they have caught it before.
	seeds string
	// file is relative to core/internal, and has the text old exactly once.
	file, old, new string
}

// apply returns the mutant's file under root, edited.
func (m *mutant) apply(root string) ([]byte, error) {
	source, err := os.ReadFile(filepath.Join(root, m.file))
	if err != nil {
		return nil, err
	}
	if n := strings.Count(string(source), m.old); n != 1 {
		return nil, fmt.Errorf("%s has the text %q %d times, and must have it once; update the mutant", m.file, m.old, n)
	}
	return []byte(strings.Replace(string(source), m.old, m.new, 1)), nil
}

// bench builds and runs the simulation.
type bench struct {
	// root is core/internal, and scratch a folder of its own.
	root, scratch string
}

func newBench(ctx context.Context) (*bench, error) {
	module, err := exec.CommandContext(ctx, "go", "env", "GOMOD").Output()
	if err != nil {
		return nil, fmt.Errorf("finding the module: %w", err)
	}
	scratch, err := os.MkdirTemp("", "remuda-mutate-")
	return &bench{filepath.Join(filepath.Dir(strings.TrimSpace(string(module))), "core", "internal"), scratch}, err
}

func (b *bench) close() { _ = os.RemoveAll(b.scratch) } // what is left is in the system's temporary folder

// build compiles the simulation, with a mutant or with none, into a folder of its own.
func (b *bench) build(ctx context.Context, m *mutant) (simulation, error) {
	dir, err := os.MkdirTemp(b.scratch, "")
	if err != nil {
		return "", err
	}
	overlay, err := b.writeOverlay(dir, m)
	if err != nil {
		return "", err
	}
	program := filepath.Join(dir, "simulation.test")
	build := exec.CommandContext(ctx, "go", "test", "-c", "-vet=off", "-ldflags=-w", "-overlay", overlay, "-o", program, "./simulation")
	build.Dir = b.root
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("it does not compile: %w\n%s", err, output)
	}
	return simulation(program), nil
}

// simulation is the path of a compiled one.
type simulation string

// failure is a seed that has failed, and why.
type failure struct{ seed, why string }

var failureLine = regexp.MustCompile(`(?m)^seed (\S+): (.*)$`)

// run returns the first failure, or nil if every seed passes.
func (s simulation) run(ctx context.Context, seeds string) (*failure, error) {
	program := string(s)
	output, err := exec.CommandContext(ctx, program, "-test.failfast", "-test.timeout=20m", "-histories", filepath.Dir(program), "-seeds", seeds).CombinedOutput()
	if match := failureLine.FindStringSubmatch(string(output)); match != nil {
		return &failure{match[1], match[2]}, nil
	}
	if err != nil {
		return nil, fmt.Errorf("the simulation ended without naming a seed: %w\n%.2000s", err, output)
	}
	return nil, nil
}

func (b *bench) writeOverlay(dir string, m *mutant) (path string, err error) {
	overlay := struct{ Replace map[string]string }{map[string]string{}}
	if m != nil {
		edited, err := m.apply(b.root)
		if err != nil {
			return "", err
		}
		standIn := filepath.Join(dir, "mutant.go")
		if err := os.WriteFile(standIn, edited, 0o600); err != nil {
			return "", err
		}
		overlay.Replace[filepath.Join(b.root, m.file)] = standIn
	}
	text, err := json.Marshal(overlay)
	if err != nil {
		return "", err
	}
	path = filepath.Join(dir, "overlay.json")
	return path, os.WriteFile(path, text, 0o600)
}
