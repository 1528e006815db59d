package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/remuda/remuda/core/internal/api"
	"github.com/remuda/remuda/core/internal/cli/display"
	"github.com/remuda/remuda/core/internal/fleet"
)

const completionTimeout = 2 * time.Second

// completeFromCore completes the GROUP, ID and INTENT in a command's Use line. With no core it offers nothing.
func (a *app) completeFromCore(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	names := strings.Fields(cmd.Use)[1:]
	core, err := a.connect()
	if err != nil || len(args) >= len(names) {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	defer core.Close()
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()

	var choices []cobra.Completion
	offer := func(choice, description string) {
		choices = append(choices, cobra.CompletionWithDesc(display.Clean(choice), display.Clean(description)))
	}
	switch name := strings.Trim(names[len(args)], "[]"); {
	case name == "GROUP":
		status, _, _ := core.Status(ctx, api.Read{})
		for _, group := range status.Groups {
			offer(group.Name, string(group.Phase))
		}
	case name == "ID" && cmd.Name() == string(fleet.VerbAdopt):
		nodes, _ := core.Nodes(ctx)
		for _, node := range nodes {
			if !node.Managed {
				offer(node.ID, node.Name)
			}
		}
	case name == "ID":
		group, _, _ := core.Group(ctx, args[0], api.Read{})
		for _, instance := range group.Instances {
			offer(instance.ID, strings.TrimSpace(instance.Member+" "+string(instance.Health)))
		}
	case name == "INTENT":
		group, _, _ := core.Group(ctx, args[0], api.Read{Limit: 1})
		for _, intent := range group.AllIntents() {
			offer(intent.ID, intent.Kind)
		}
	}
	choices = slices.DeleteFunc(choices, func(choice string) bool { return !strings.HasPrefix(choice, typed) })
	return choices, cobra.ShellCompDirectiveNoFileComp
}

func completeFiles(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return []string{"hcl", "json"}, cobra.ShellCompDirectiveFilterFileExt
}
