package harness

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/internal/testkit/testbin"
)

// Readme runs the lines of an example's README.md in order, in a lab that is laid out like the repository.
type Readme struct {
	lab *Lab
	// lines have yet to be run, and exports are those that the later ones inherit.
	lines   []string
	exports string
}

var shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)\n```")

// Readme copies an example, such as "examples/hcl/etcd", to that path of the lab. Overrides are pairs of
// old and new text, for its ports. The lab's bin/ holds what testbin has built, in place of a line that runs make.
func (l *Lab) Readme(example string, overrides ...string) *Readme {
	l.t.Helper()
	require.NoError(l.t, os.Symlink(filepath.Dir(l.remuda), l.Path("bin")))
	source := filepath.Join(testbin.Root(l.t), example)
	entries, err := os.ReadDir(source)
	require.NoError(l.t, err)
	for _, entry := range entries {
		if entry.Type().IsRegular() {
			text, err := os.ReadFile(filepath.Join(source, entry.Name()))
			require.NoError(l.t, err)
			l.Write(filepath.Join(example, entry.Name()), strings.NewReplacer(overrides...).Replace(string(text)))
		}
	}
	r := &Readme{lab: l}
	for _, block := range shellBlock.FindAllStringSubmatch(l.Read(filepath.Join(example, "README.md")), -1) {
		for line := range strings.SplitSeq(block[1], "\n") {
			if !strings.HasPrefix(line, "make ") {
				r.lines = append(r.lines, line)
			}
		}
	}
	return r
}

// Next starts the next line, which must hold some text.
func (r *Readme) Next(text string) *Process {
	r.lab.t.Helper()
	return r.spawn(text, "")
}

// Start runs the next line, which is a `remuda run`, on a free port, and waits until its API answers.
func (r *Readme) Start() *Core {
	r.lab.t.Helper()
	core := r.lab.Core("readme")
	core.DataDir = r.lab.Path(".remuda")
	core.attach(r.spawn("remuda run", " --listen 127.0.0.1:0"))
	return core
}

// Finished requires that every line has been run.
func (r *Readme) Finished() {
	r.lab.t.Helper()
	require.Empty(r.lab.t, r.lines, "lines of the README that were not run")
}

func (r *Readme) spawn(text, flags string) *Process {
	r.lab.t.Helper()
	for len(r.lines) > 0 && strings.HasPrefix(r.lines[0], "export ") {
		r.exports, r.lines = r.exports+r.lines[0]+"\n", r.lines[1:]
	}
	require.NotEmpty(r.lab.t, r.lines, "the README has no more lines")
	line := r.lines[0]
	r.lines = r.lines[1:]
	require.Contains(r.lab.t, line, text)
	return r.lab.Spawn(Command{Program: "sh", Args: []string{"-c", r.exports + "exec " + line + flags}})
}
