// Package tutorial follows docs/guide/tutorial.md as a reader does, at a terminal.
//
// A console block holds commands, each with what it prints. A diff block is an edit of remuda.hcl.
// An hcl block is a new file, which its first line names.
package tutorial

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/internal/testkit/testbin"
)

var (
	block  = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	prompt = regexp.MustCompile(`(?m)^\$ `)
)

type reader struct {
	t    *testing.T
	lab  *harness.Lab
	core *harness.Process
	// names holds what the page's IDs are in this run.
	names names
	// toLab swaps the quorum's ports for free ones, and toPage swaps them back, and the folder too.
	toLab, toPage *strings.Replacer
}

func TestTheTutorialPrintsWhatItShows(t *testing.T) {
	testbin.Need(t, "script", "curl")
	page, err := os.ReadFile(filepath.Join(testbin.Root(t), "docs", "guide", "tutorial.md"))
	require.NoError(t, err)
	r := &reader{t: t, lab: harness.New(t), names: names{}}
	r.lab.Env = []string{"TERM=xterm", "NO_COLOR=1", "SHELL=/bin/sh", "no_proxy=127.0.0.1"}
	var there, back []string
	for i, first := 0, harness.FreePorts(t, 3); i < 3; i++ {
		shown, free := strconv.Itoa(7100+i), strconv.Itoa(first+i)
		there, back = append(there, shown, free), append(back, "= "+free, "= "+shown)
	}
	r.toLab, r.toPage = strings.NewReplacer(there...), strings.NewReplacer(append(back, r.lab.Dir, "/tmp/demo")...)

	for _, match := range block.FindAllStringSubmatch(string(page), -1) {
		switch kind, text := match[1], match[2]; kind {
		case "console":
			for _, step := range prompt.Split(text, -1)[1:] {
				line, shown, _ := strings.Cut(step, "\n")
				r.enter(line, shown)
			}
		case "diff":
			r.lab.Edit("remuda.hcl", side(text, '-'), side(text, '+'))
		case "hcl":
			name, _, _ := strings.Cut(strings.TrimPrefix(text, "# "), "\n")
			r.lab.Write(name, r.toLab.Replace(text))
		default:
			require.Fail(t, "a block that this test would not follow", match[0])
		}
	}
	assert.Empty(t, r.lab.InstancePIDs(), "the tutorial leaves servers running")
	require.NotNil(t, r.core)
	r.core.Signal(syscall.SIGINT)
	r.core.Must()
}

// side returns a diff's text before ('-') or after ('+').
func side(diff string, sign byte) string {
	var text strings.Builder
	for line := range strings.Lines(diff) {
		if line[0] == sign || line[0] == ' ' {
			text.WriteString(line[1:])
		}
	}
	return text.String()
}

func (r *reader) enter(line, shown string) {
	var printed string
	if line == "remuda run" {
		r.core = r.lab.Spawn(harness.Command{Args: []string{"run", "--listen", "127.0.0.1:0"}})
		harness.Eventually(r.t, "the core's greeting", func() bool { return strings.HasSuffix(r.core.Stdout(), "\n") || r.core.Exited() })
		printed = r.core.Stdout()
	} else {
		result := atTerminal(r.lab, r.ours(line))
		printed = r.toPage.Replace(result.Stdout)
		require.Equal(r.t, strings.Contains(shown, "Error: "), result.Code != 0, "$ %s\n%s", line, result)
	}
	require.Equal(r.t, mask(shown), mask(printed), "$ %s\n%s", line, printed)
	require.NoError(r.t, r.names.learn(shown, printed), "$ %s\n%s", line, printed)
}

// ours returns a command as this reader would type it.
func (r *reader) ours(line string) string {
	words := strings.Fields(line)
	for i, word := range words {
		if actual, known := r.names[word]; known {
			words[i] = actual
		} else {
			words[i] = r.toLab.Replace(word)
		}
	}
	if words[0] == "kill" {
		pid, _ := strconv.Atoi(words[len(words)-1])
		require.True(r.t, r.lab.Alive(pid), "%q names no process that the tutorial started", line)
	}
	return strings.Join(words, " ")
}
