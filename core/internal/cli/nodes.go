package cli

import (
	"context"
	"slices"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/remuda/remuda/core/internal/api"
	"github.com/remuda/remuda/core/internal/cli/display"
	"github.com/remuda/remuda/core/internal/cli/nodelist"
	"github.com/remuda/remuda/core/internal/fleet"
)

func (a *app) nodesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "nodes [GROUP]",
		Short: "List the machines in the registry",
		Long: `List the machines in the registry, or those of one group or registry block.

--format ansible writes an INI inventory with a section for each group (my-db becomes my_db).
Hosts have ansible_host, remuda_id, remuda_member, remuda_health, remuda_port, remuda_cpus
and remuda_memory_mb, where known.

--format hosts writes lines such as "10.0.0.1 db-0.db.demo.remuda db-0".

In both, a host is named after its member, or else its instance's name, with the ID added
where two would share a name. Characters that mean something in the format become "-".
Nodes with no address are left out.

An answer that may be out of date comes with a warning on standard error.`,
		Example: `  remuda nodes web --in-service --json
  remuda nodes --format ansible > inventory.ini`,
		Args:              argsAsInUse,
		ValidArgsFunction: a.completeFromCore,
	}
	format := a.addFormatFlag(cmd, "table", "ansible", "hosts")
	inService := cmd.Flags().Bool("in-service", false, "only nodes that are healthy and not on their way out")
	cmd.RunE = a.withCore(func(ctx context.Context, core *api.Client, args []string) error {
		group := optional(args)
		nodes, err := core.GroupNodes(ctx, group)
		if err != nil {
			return err
		}
		nodes = slices.DeleteFunc(nodes, func(node fleet.Node) bool { return *inService && !node.InService })
		if group != "" && len(nodes) == 0 {
			if err := checkNodeGroup(ctx, core, group); err != nil {
				return err
			}
		}
		status, _, err := core.Status(ctx, api.Read{Group: group})
		if err != nil {
			return err
		}
		a.warnOfStaleNodes(status, group)
		return a.printNodes(status.Cluster, nodes, format.word)
	})
	return cmd
}

// checkNodeGroup keeps a mistyped name from passing for an empty inventory.
func checkNodeGroup(ctx context.Context, core *api.Client, name string) error {
	wiring, err := core.Wiring(ctx)
	if _, isRegistry := wiring["registry."+name]; err != nil || isRegistry {
		return err
	}
	return core.CheckGroup(ctx, name)
}

// warnOfStaleNodes is about one group, or with no name all of them. An inventory has no place to say its age.
func (a *app) warnOfStaleNodes(status fleet.ClusterStatus, name string) {
	stale := lo.Filter(status.Groups, func(g fleet.GroupStatus, _ int) bool {
		return g.Phase == fleet.Unknown && (name == "" || name == g.Name)
	})
	switch {
	case status.Leader == "":
		a.warn("these nodes may be out of date, since core %s knows of no leader; see `remuda status`", status.Core)
	case len(stale) > 0:
		names := lo.Map(stale, func(g fleet.GroupStatus, _ int) string { return g.Name })
		a.warn("the nodes of %s may be out of date; `remuda status` says why", someOf(names))
	}
}

func (a *app) printNodes(cluster string, nodes []fleet.Node, format string) error {
	var listing nodelist.Listing
	switch format {
	case "ansible":
		listing = nodelist.Ansible(nodes)
	case "hosts":
		listing = nodelist.Hosts(cluster, nodes)
	default:
		return a.report(nodes, func(p *display.Printer) { drawNodes(p, nodes) })
	}
	if len(listing.Omitted) > 0 {
		a.warn("left out for want of a usable address: %s", display.Clean(someOf(listing.Omitted)))
	}
	_, err := a.stdout.Write(listing.Text)
	return err
}

func drawNodes(p *display.Printer, nodes []fleet.Node) {
	if len(nodes) == 0 {
		p.Line("No nodes.")
	}
	table := display.NewTable("ID", "NAME", "GROUP", "MEMBER", "ADDRESS", "HEALTH", "CPUS", "MEMORY-MB", "PROVIDER")
	for _, node := range nodes {
		if node.Name == node.ID {
			node.Name = ""
		}
		table.Row(node.ID, node.Name, node.Group, node.Member, hostPort(node.Address, node.Port), healthText(node.Health),
			unlessZero(node.CPUs), unlessZero(node.MemoryMB), node.Provider)
	}
	p.Table(table)
}
