package cli

import (
	"context"
	"net/url"
	"os/exec"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remuda/remuda/core/internal/api"
	"github.com/remuda/remuda/core/internal/cli/display"
)

func (a *app) uiCommand() *cobra.Command {
	var noOpen bool
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Print the dashboard's link, and on a terminal open it",
		Long:  "Print the dashboard's link, and on a terminal open it. The link holds the API's token.",
		Args:  argsAsInUse,
		RunE: a.withCore(func(ctx context.Context, core *api.Client, _ []string) error {
			endpoint, err := a.endpoint()
			if err != nil {
				return err
			}
			if _, _, err := core.Status(ctx, api.Read{}); err != nil {
				return err
			}
			// Browsers keep a fragment to themselves, so the token reaches no log.
			link := core.Address() + "/#token=" + strings.ReplaceAll(url.QueryEscape(endpoint.Token), "+", "%20")
			result := struct {
				URL string `json:"url"`
			}{link}
			return a.report(result, func(p *display.Printer) {
				p.Line("%s", link)
				if p.Terminal() && !noOpen {
					openBrowser(link)
				}
			})
		}),
	}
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
