package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/remuda/remuda/core/internal/api/apitest"
	"github.com/remuda/remuda/core/internal/fleet"
)

func TestLinesAfter(t *testing.T) {
	for name, c := range map[string]struct{ earlier, later, want string }{
		"the first read":         {"", "a\nb\n", "a\nb\n"},
		"nothing new":            {"a\nb\n", "a\nb\n", ""},
		"grown":                  {"a\nb\n", "a\nb\nc\n", "c\n"},
		"grown by a repeat":      {"a\na\n", "a\na\na\n", "a\n"},
		"moved on":               {"a\nb\nc\n", "b\nc\nd\ne\n", "d\ne\n"},
		"only shortened":         {"a\nb\nc\n", "b\nc\n", ""},
		"cut in a line":          {"one\ntwo\nthree\n", "wo\nthree\nfour\n", "four\n"},
		"cut twice in one line":  {"eleven\ntwelve\n", "ven\ntwelve\nthirteen\n", "thirteen\n"},
		"the longest overlap":    {"x\na\nb\na\nb\n", "a\nb\na\nb\nc\n", "c\n"},
		"an overlap at the end":  {"a\nb\nc\na\n", "a\nb\nd\n", "b\nd\n"},
		"moved past all, or new": {"a\nb\n", "y\nz\n", "y\nz\n"},
	} {
		assert.Equal(t, c.want, linesAfter(c.earlier, c.later), name)
	}
}

func printing(output string) apitest.State {
	state := holding(steadyWeb())
	state.Output = output
	return state
}

func TestLogs(t *testing.T) {
	core := startCore(t, printing("100%s\r\n\x1b[2Jtwo\nthr"))
	all := remuda(t, "logs", "web", "p-1").stdout
	assert.Regexp(t, "^100%s\n.*two\nthr\n$", all)
	assert.NotContains(t, all, "\x1b", "an instance must not command the terminal")
	assert.Equal(t, result{stdout: "thr\n"}, remuda(t, "logs", "web", "p-1", "--tail", "1"))
	assert.Equal(t, result{}, remuda(t, "logs", "web", "p-1", "--tail", "0"))
	assert.Equal(t, all, remuda(t, "logs", "web", "p-1", "--tail", "9").stdout)
	assert.Equal(t, fleet.Logs{ID: "p-1", Output: "\x1b[2Jtwo\nthr"}, decode[fleet.Logs](t, remuda(t, "logs", "web", "p-1", "--tail", "2", "--json")))
	assert.Contains(t, remuda(t, "logs", "web", "p-1", "--tail", "-1").stderr, "0 or more")

	core.Update(func(state *apitest.State) { state.Output = "" })
	assert.Equal(t, result{stderr: "The provider has no output of p-1.\n"}, remuda(t, "logs", "web", "p-1"))
}

func TestFollowingLogsShowsEachLineOnceAndWhole(t *testing.T) {
	core := startCore(t, printing("one\ntwo\nthr"))
	following := inBackground(t, "logs", "web", "p-1", "--follow", "--tail", "1")
	following.awaitOutput(t, "two\n")
	for _, output := range []string{"one\n", "two\nthree\nfour\n"} {
		core.Update(func(state *apitest.State) { state.Output = output })
		core.AwaitCalls(t, "Logs", core.Count("Logs")+1)
	}
	core.Update(func(state *apitest.State) { state.Groups = nil })
	following.awaitOutput(t, "is gone")
	assert.Zero(t, <-following.code)
	assert.Equal(t, "two\nthree\nfour\np-1 is gone.\n", following.String())
}
