package cli

import (
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/cli/display"
)

func newRoot() *cobra.Command {
	return (&app{stdout: display.New(io.Discard), stderr: display.New(io.Discard)}).rootCommand()
}

// family returns a command and all below it, in the order of the help.
func family(cmd *cobra.Command) []*cobra.Command {
	commands := []*cobra.Command{cmd}
	for _, child := range cmd.Commands() {
		commands = append(commands, family(child)...)
	}
	return commands
}

const shellWord = `(?:'[^']*'|"[^"]*"|[^\s|<>#;&()'"])+`

var (
	invocation = regexp.MustCompile(`(?:^|[\s(])remuda((?: +` + shellWord + `)*)`)
	word       = regexp.MustCompile(shellWord)
)

// parse checks a command line as far as can be done without running it, and returns its command's path.
func parse(line string) (string, error) {
	args := word.FindAllString(line, -1)
	for i, arg := range args {
		args[i] = strings.Trim(arg, `'"`)
	}
	cmd, args, err := newRoot().Find(args)
	if err == nil {
		err = cmd.ParseFlags(args)
	}
	if err == nil {
		err = cmd.ValidateArgs(cmd.Flags().Args())
	}
	if err == nil && cmd.PreRunE != nil {
		err = cmd.PreRunE(cmd, cmd.Flags().Args())
	}
	return cmd.CommandPath(), err
}

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	for _, cmd := range family(newRoot()) {
		t.Run(cmd.CommandPath(), func(t *testing.T) {
			shown := false
			for _, match := range invocation.FindAllStringSubmatch(cmd.Example, -1) {
				path, err := parse(match[1])
				require.NoError(t, err, match[0])
				shown = shown || strings.HasPrefix(path+" ", cmd.CommandPath()+" ")
			}
			require.True(t, shown, "no example uses this command")
			help := remuda(t, append(strings.Fields(cmd.CommandPath())[1:], "--help")...)
			assert.Contains(t, help.stdout, "Examples:\n"+cmd.Example)
		})
	}
}

func TestAWrongExampleDoesNotParse(t *testing.T) {
	for _, line := range []string{"stats", "rollout redo web", "scale web", "pause web --wait", "nodes --format xml", "wait --timeout -1s"} {
		_, err := parse(line)
		assert.Error(t, err, line)
	}
}
