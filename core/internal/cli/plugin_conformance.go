package cli

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/cobra"

	"github.com/remuda/remuda/core/internal/cli/display"
	"github.com/remuda/remuda/core/internal/cli/plugintest"
	"github.com/remuda/remuda/core/internal/pluginhost"
	"github.com/remuda/remuda/internal/conformance"
)

func (a *app) pluginTestCommand(host *pluginhost.Host) *cobra.Command {
	var subject plugintest.Subject
	var timeout time.Duration
	var instances int
	var verbose bool
	cmd := &cobra.Command{
		Use:   "test PLUGIN",
		Short: "Check that a plugin, in any language, keeps the SDK's rules",
		Long: `Check that a plugin, in any language, keeps the SDK's rules.
The checks are real: on a cloud they start a few machines, and destroy them again.
They also stop and kill the plugin. To check paging, raise --instances above what one
page of the platform's lists holds.

Settings and a template come from --config, or else from an example.hcl beside the
plugin or in this folder: the first block of the plugin's type, and the first scaler that
uses it. --setting and --template set single fields over those. A setting named dir is a
temporary folder unless you give it. An elector runs as two cores.

` + pluginNaming,
		Example: `  remuda plugin test ./remuda-instance-mycloud
  remuda plugin test process --template 'command=["sleep", "600"]'`,
		Args:              argsAsInUse,
		ValidArgsFunction: completePlugins(host),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if instances < 1 {
				return fmt.Errorf("--instances must be at least 1, not %d", instances)
			}
			subject.Host = *host
			if verbose {
				subject.Host.Log = hclog.New(&hclog.LoggerOptions{Output: a.streams.Err, Level: hclog.Debug})
			}
			if subject.Plugin, err = findPlugin(host, args); err != nil {
				return err
			}
			bench, err := subject.Start(cmd.Context())
			if err != nil {
				return err
			}
			bench.Suite.Timeout, bench.Suite.MaxInstances = timeout, instances
			return cmp.Or(a.runSuite(cmd.Context(), args[0], bench), bench.Close())
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&subject.Config, "config", "", "take the settings and a template from the configuration at this `path`")
	flags.StringArrayVar(&subject.Settings, "setting", nil, "set a setting, as `name=value`; JSON unless it is text (repeatable)")
	flags.StringArrayVar(&subject.Template, "template", nil, "set a template field, as `name=value`; JSON unless it is text (repeatable)")
	flags.BoolVar(&subject.Peer, "peer", false, "run a state plugin as two cores, to check that they agree")
	flags.StringArrayVar(&subject.PeerSettings, "peer-setting", nil, "set a setting of the second core alone, as `name=value` (implies --peer)")
	flags.DurationVar(&timeout, "timeout", 2*time.Minute, "how long each check may take")
	flags.IntVar(&instances, "instances", conformance.DefaultMaxInstances, "the most instances that may exist at a time")
	flags.BoolVarP(&verbose, "verbose", "v", false, "show the plugin's log")
	addVariableFlags(cmd, &subject.Variables)
	return cmd
}

type checkResult struct {
	Check string `json:"check"`
	// Outcome is passed, failed or skipped.
	Outcome string `json:"outcome"`
	Rule    string `json:"rule"`
	Detail  string `json:"detail,omitempty"`
}

type suiteResult struct {
	Kind   pluginhost.Kind `json:"kind"`
	Passed bool            `json:"passed"`
	Checks []checkResult   `json:"checks"`
}

func (a *app) runSuite(ctx context.Context, name string, bench *plugintest.Bench) error {
	p := a.human()
	p.Line("Testing the %s plugin %s", bench.Kind, display.Bold.Of(name))
	if bench.Source != "" {
		p.Line("with the values in %s", bench.Source)
	}
	p.Line("")
	result, counts := suiteResult{Kind: bench.Kind}, map[string]int{}
	err := bench.Suite.Run(ctx, func(r conformance.Result) {
		check := checkResult{Check: r.Check, Outcome: "passed", Rule: r.Rule}
		switch {
		case r.Err != nil:
			check.Outcome, check.Detail = "failed", r.Err.Error()
			p.Line("%s  %s", display.Red.Of("FAIL"), r.Check)
			p.Paragraph(display.Plain.Of("      "), check.Detail)
		case r.Skipped != "":
			check.Outcome, check.Detail = "skipped", r.Skipped
			p.Line("%s  %s: %s", display.Yellow.Of("skip"), r.Check, display.Faint.Of(r.Skipped))
		default:
			p.Line("%s    %s %s", display.Green.Of("ok"), r.Check, display.Faint.Of(fmt.Sprintf("(%s)", r.Took.Round(time.Millisecond))))
		}
		counts[check.Outcome]++
		result.Checks = append(result.Checks, check)
	})
	p.Line("\n%s passed, %s failed, %s skipped", counts["passed"], counts["failed"], counts["skipped"])
	if result.Passed = err == nil; !result.Passed {
		err = exitFailure
	}
	return cmp.Or(a.printJSON(result), err)
}
