package cli

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remuda/remuda/core/internal/config"
)

// choice is a flag that takes one of a few words.
type choice struct {
	word  string
	words []string
}

// addChoiceFlag adds a choice whose default is the first word.
func addChoiceFlag(cmd *cobra.Command, name string, words ...string) *choice {
	c := &choice{word: words[0], words: words}
	cmd.Flags().Var(c, name, "one of "+strings.Join(words, ", "))
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
	return c
}

func (c *choice) String() string { return c.word }
func (c *choice) Type() string   { return "word" }

func (c *choice) Set(word string) error {
	word = strings.ToLower(word)
	if !slices.Contains(c.words, word) {
		return fmt.Errorf("choose one of %s", strings.Join(c.words, ", "))
	}
	c.word = word
	return nil
}

// addFormatFlag adds --format, which takes the word for people, json, or one of the other words.
func (a *app) addFormatFlag(cmd *cobra.Command, forPeople string, others ...string) *choice {
	format := addChoiceFlag(cmd, "format", append([]string{forPeople, "json"}, others...)...)
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if a.json && slices.Contains(others, format.word) {
			return usageError(cmd, fmt.Errorf("give either --json or --format %s", format))
		}
		a.json = a.json || format.word == "json"
		return nil
	}
	return format
}

// addVariableFlags is for commands that evaluate a configuration.
func addVariableFlags(cmd *cobra.Command, options *config.Options) {
	options.Environ = os.Environ()
	cmd.Flags().StringArrayVar(&options.Vars, "var", nil, "set a variable, as `name=value` (repeatable)")
	cmd.Flags().StringArrayVar(&options.VarFiles, "var-file", nil, "read variables from a `file` (repeatable)")
}

// orHere makes the current folder the default PATH.
func orHere(paths []string) []string {
	if len(paths) == 0 {
		return []string{"."}
	}
	return paths
}
