package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/remuda/remuda/core/internal/api"
	"github.com/remuda/remuda/core/internal/cli/display"
	"github.com/remuda/remuda/core/internal/fleet"
)

type clusterResult struct {
	Cluster string             `json:"cluster"`
	Core    string             `json:"core"`
	Leader  string             `json:"leader"`
	Problem string             `json:"problem,omitempty"`
	Cores   []fleet.CoreStatus `json:"cores"`
}

func (a *app) clusterCommand() *cobra.Command {
	cmd := parent("cluster", "Show the cores, their plugins and the leader", a.stepDownCommand())
	cmd.Example = "  remuda cluster\n" + cmd.Example
	cmd.RunE = a.withCore(func(ctx context.Context, core *api.Client, _ []string) error {
		status, _, err := core.Status(ctx, api.Read{})
		if err != nil {
			return err
		}
		cores, err := core.Cores(ctx)
		if err != nil {
			return err
		}
		result := clusterResult{Cluster: status.Cluster, Core: status.Core, Leader: status.Leader, Problem: status.Problem, Cores: cores}
		return a.report(result, func(p *display.Printer) {
			drawHeadline(p, status)
			drawCores(p, cores, time.Now())
		})
	})
	return cmd
}

func drawCores(p *display.Printer, cores []fleet.CoreStatus, now time.Time) {
	roleStyles := map[string]display.Style{"leader": display.Green, "retired": display.Yellow, "unreachable": display.Red}
	table := display.NewTable("CORE", "ROLE", "TERM", "ADDRESS", "VERSION", "SEEN")
	plugins := display.NewTable("CORE", "KIND", "PROVIDER", "STATE", "PID", "RESTARTS", "PROBLEM")
	for _, core := range cores {
		table.Row(core.Name, roleStyles[core.Role].Of(core.Role), unlessZero(core.Term), core.Address, core.Version, ago(core.SeenAt, now))
		if core.Role == "unreachable" {
			continue // what it last said of its plugins may no longer hold
		}
		for _, plugin := range core.Plugins {
			state := display.Red.Of("down")
			if plugin.Running {
				state = display.Green.Of("running")
			}
			plugins.Row(core.Name, plugin.Kind, plugin.Name, state, unlessZero(plugin.PID), plugin.Restarts, plugin.Problem)
		}
	}
	p.Table(table)
	p.Section(plugins)
}

func (a *app) stepDownCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "step-down",
		Short:   "Have the leader end its term, and name the next leader",
		Example: `  remuda cluster step-down --message "patching its host"`,
		Args:    argsAsInUse,
		RunE: a.withCore(func(ctx context.Context, core *api.Client, _ []string) error {
			if err := core.StepDown(ctx); err != nil {
				return err
			}
			next, _, err := core.Status(ctx, api.Read{FromLeader: true})
			if err != nil {
				a.warn("no successor has answered yet: %v", err) // the step-down itself is done
			}
			result := struct {
				Leader string `json:"leader"`
			}{next.Leader}
			return a.report(result, func(p *display.Printer) {
				if p.Line("The leader stepped down."); next.Leader != "" {
					p.Line("%s leads now.", display.Bold.Of(next.Leader))
				}
			})
		}),
	}
	a.addChangeFlags(cmd, new(bool))
	return cmd
}
