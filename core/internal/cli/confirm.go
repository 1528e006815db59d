package cli

import (
	"bufio"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/remuda/remuda/core/internal/cli/display"
)

// pipedAnswerTimeout keeps a script whose input is open but silent from hanging at a question.
const pipedAnswerTimeout = 10 * time.Second

var (
	errDeclined = errors.New("cancelled; nothing was changed")
	errNoAnswer = errors.New("this needs a confirmation and standard input gave none; pass --yes to go ahead without one")
)

// addChangeFlags is for every command that changes something, so that a script need not know which of them ask.
func (a *app) addChangeFlags(cmd *cobra.Command, yes *bool) {
	cmd.Flags().BoolVarP(yes, "yes", "y", false, "do not ask for confirmation")
	cmd.Flags().StringVar(&a.message, "message", "", "`text` for the audit trail, such as a commit or a ticket")
}

// confirm returns nil only if the user answers yes.
func (a *app) confirm(ctx context.Context, question string) error {
	a.stderr.Prompt("%s [y/N] ", display.Bold.Of(question))
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReaderSize(a.streams.In, 256).ReadSlice('\n')
		answers <- string(line)
	}()
	var silence <-chan time.Time
	typed := display.IsTerminal(a.streams.In)
	if !typed {
		silence = time.After(pipedAnswerTimeout)
	}

	var answer string
	select {
	case answer = <-answers:
	case <-silence:
	case <-ctx.Done():
	}
	if !typed || !strings.HasSuffix(answer, "\n") {
		a.stderr.Line("") // no terminal has echoed the end of the line
	}
	switch word := strings.ToLower(strings.TrimSpace(answer)); {
	case word == "y" || word == "yes":
		return nil
	case answer == "" && !typed && ctx.Err() == nil:
		return errNoAnswer
	default:
		return errDeclined
	}
}
