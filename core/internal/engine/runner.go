package engine

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/remuda/remuda/core/internal/access"
	"github.com/remuda/remuda/core/internal/command"
	"github.com/remuda/remuda/core/internal/fleet"
)

const (
	// A command's pass outlasts its timeout by passSlack. One that has no timeout gets untimedPassLife.
	passSlack       = time.Minute
	untimedPassLife = time.Hour
)

// withPass has each command told how to read from this core. The pass is kept out of what the command prints,
// which people with fewer rights may see.
func withPass(run command.Runner, guard *access.Guard, address, caCert string) command.Runner {
	reach := []string{"REMUDA_ADDR=" + address}
	if caCert != "" {
		reach = append(reach, "REMUDA_CA_CERT="+caCert)
	}
	return func(ctx context.Context, c command.Command) (command.Output, error) {
		pass := guard.CommandPass(cmp.Or(c.Timeout, untimedPassLife) + passSlack)
		scrub := func(text string) string { return strings.ReplaceAll(text, pass, fleet.Redacted) }
		c.Env = slices.Concat(c.Env, reach, []string{access.TokenVariable + "=" + pass})
		if progress := c.Progress; progress != nil {
			c.Progress = func(output string) { progress(scrub(output)) }
		}
		output, err := run(ctx, c)
		return command.Output{Combined: scrub(output.Combined), Stdout: scrub(output.Stdout)}, err
	}
}
