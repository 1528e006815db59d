package cli

import (
	"context"
	"os/exec"
	"runtime"
	"time"

	"github.com/spf13/cobra"

	"github.com/remuda/remuda/core/internal/api"
	"github.com/remuda/remuda/core/internal/cli/display"
)

func (a *app) uiCommand() *cobra.Command {
	var noOpen bool
	var expires time.Duration
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Print the dashboard's link, and on a terminal open it",
		Long:  "Print the dashboard's link, and on a terminal open it. The link holds a viewer's token, which\nsees what yours does and ends with it at the latest.",
		Example: `  remuda ui
  remuda ui --no-open --expires 1h   # a link to share`,
		Args: argsAsInUse,
		RunE: a.withCore(func(ctx context.Context, core *api.Client, _ []string) error {
			pass, err := core.Pass(ctx, expires)
			if err != nil {
				return err
			}
			// Browsers keep a fragment to themselves, so the token reaches no log.
			link := core.Address() + "/#token=" + pass.Secret
			result := struct {
				URL       string    `json:"url"`
				ExpiresAt time.Time `json:"expires_at"`
			}{link, pass.ExpiresAt}
			return a.report(result, func(p *display.Printer) {
				p.Line("%s", link)
				if p.Terminal() && !noOpen {
					openBrowser(link)
				}
			})
		}),
	}
	cmd.Flags().DurationVar(&expires, "expires", 12*time.Hour, "how long the link works, at most 720h")
	cmd.Flags().BoolVar(&noOpen, "no-open", false, "only print the link")
	return cmd
}

// openBrowser may fail in silence, as on a server: the link has been printed.
func openBrowser(link string) {
	opener := "xdg-open"
	if runtime.GOOS == "darwin" {
		opener = "open"
	}
	_ = exec.Command(opener, link).Start()
}
