package hetzner

import (
	"context"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/remuda/remuda/sdk/instance"
)

// offState says why a server is stopped.
type offState int

const (
	turnedOff offState = iota
	// neverStarted is a server whose launch was cut short before it was assembled.
	neverStarted
)

// The commands of the actions that leave a server running, or that come just before one, and of those that stop it.
var (
	startCommands = []string{"create_server", "attach_to_network", "attach_volume", "start_server", "reset_server", "reboot_server", "rebuild_server"}
	stopCommands  = []string{"shutdown_server", "stop_server"}
)

// confirmStop corrects the state of a server that only seems to be stopped, which the core would destroy.
// Hetzner also calls one "off" while it is being made or reset, and only its actions tell the difference.
func (p *provider) confirmStop(ctx context.Context, server *hcloud.Server, described *instance.Instance, listedAt time.Time) error {
	off := server.Status == hcloud.ServerStatusOff
	if !off {
		p.off.forget(server.ID)
	}
	if !off && server.Status != hcloud.ServerStatusStopping || server.Labels[instance.TagCluster] == "" {
		return nil
	}
	state, known := p.off.get(server.ID)
	if !known {
		history, _, err := p.api.Server.Action.ListFor(ctx, server, hcloud.ActionListOpts{Sort: []string{"id:desc"}})
		if err != nil && !isNotFound(err) {
			return classify(err, "reading the actions of server %s", server.Name)
		}
		if startsSince(history, listedAt.Add(-p.settings.ListLag)) {
			described.State = instance.Pending
			return nil
		}
		if server.Labels[instance.TagLaunch] != "" && has(history, "create_server") && !has(history, "start_server") {
			state = neverStarted
		}
	}
	if off {
		p.off.put(server.ID, state)
		described.Detail = "its power is off"
	}
	if state == neverStarted {
		// The notice keeps the loss from being held against the template.
		described.Detail, described.Notice = "its launch was interrupted", instance.Notice{Kind: instance.Termination, At: server.Created}
	}
	return nil
}

// startsSince reports whether actions, newest first, were taking a server toward running at some time since the given one.
func startsSince(history []*hcloud.Action, since time.Time) bool {
	for _, action := range history {
		starts := slices.Contains(startCommands, action.Command)
		switch {
		case slices.Contains(stopCommands, action.Command), starts && action.Status == hcloud.ActionStatusError:
			return false
		// Hetzner's times are cut to the second.
		case starts && (action.Status == hcloud.ActionStatusRunning || action.Finished.Add(time.Second).After(since)):
			return true
		}
	}
	return false
}

func has(history []*hcloud.Action, command string) bool {
	return slices.ContainsFunc(history, func(action *hcloud.Action) bool { return action.Command == command })
}
