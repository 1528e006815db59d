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

	"github.com/samber/lo"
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

// buildAll compiles the simulation with every mutant that can be grafted, all switched off, and returns their names.
func (b *bench) buildAll(ctx context.Context, mutants []mutant) (_ simulation, grafted []string, _ error) {
	edited := map[string][]byte{}
	for file, ofFile := range lo.GroupBy(mutants, func(m mutant) string { return m.file }) {
		source, err := os.ReadFile(filepath.Join(b.root, file))
		if err != nil {
			return simulation{}, nil, err
		}
		text, taken, err := graft(string(source), lo.Filter(ofFile, func(m mutant, _ int) bool { return strings.Count(string(source), m.old) == 1 }))
		if err != nil {
			return simulation{}, nil, fmt.Errorf("%s: %w", file, err)
		}
		edited[file], grafted = []byte(text), append(grafted, taken...)
	}
	s, err := b.build(ctx, edited)
	return s, grafted, err
}

// buildOne compiles the simulation with one mutant for good.
func (b *bench) buildOne(ctx context.Context, m *mutant) (simulation, error) {
	edited, err := m.apply(b.root)
	if err != nil {
		return simulation{}, err
	}
	return b.build(ctx, map[string][]byte{m.file: edited})
}

// build compiles the simulation, with other text for some files, into a folder of its own.
func (b *bench) build(ctx context.Context, edited map[string][]byte) (simulation, error) {
	dir, err := os.MkdirTemp(b.scratch, "")
	if err != nil {
		return simulation{}, err
	}
	overlay, err := b.writeOverlay(dir, edited)
	if err != nil {
		return simulation{}, err
	}
	program := filepath.Join(dir, "simulation.test")
	build := exec.CommandContext(ctx, "go", "test", "-c", "-vet=off", "-ldflags=-w", "-overlay", overlay, "-o", program, "./simulation")
	build.Dir = b.root
	if output, err := build.CombinedOutput(); err != nil {
		return simulation{}, fmt.Errorf("it does not compile: %w\n%s", err, output)
	}
	return simulation{program: program}, nil
}

// simulation is a compiled one, and the grafted mutant, if any, to switch on in it.
type simulation struct{ program, mutant string }

// failure is a seed that has failed, and why.
type failure struct{ seed, why string }

var failureLine = regexp.MustCompile(`(?m)^seed (\S+): (.*)$`)

// run returns the first failure, or nil if every seed passes.
func (s simulation) run(ctx context.Context, seeds string) (*failure, error) {
	run := exec.CommandContext(ctx, s.program, "-test.failfast", "-test.timeout=20m", "-histories", filepath.Dir(s.program), "-seeds", seeds)
	run.Env = append(os.Environ(), switchVariable+"="+s.mutant)
	output, err := run.CombinedOutput()
	if match := failureLine.FindStringSubmatch(string(output)); match != nil {
		return &failure{match[1], match[2]}, nil
	}
	if err != nil {
		return nil, fmt.Errorf("the simulation ended without naming a seed: %w\n%.2000s", err, output)
	}
	return nil, nil
}

func (b *bench) writeOverlay(dir string, edited map[string][]byte) (path string, err error) {
	overlay := struct{ Replace map[string]string }{map[string]string{}}
	for file, text := range edited {
		standIn := filepath.Join(dir, strings.ReplaceAll(file, "/", "-"))
		if err := os.WriteFile(standIn, text, 0o600); err != nil {
			return "", err
		}
		overlay.Replace[filepath.Join(b.root, file)] = standIn
	}
	text, err := json.Marshal(overlay)
	if err != nil {
		return "", err
	}
	path = filepath.Join(dir, "overlay.json")
	return path, os.WriteFile(path, text, 0o600)
}
