package engine

import (
	"fmt"
	"slices"

	"github.com/hashicorp/go-hclog"
	"github.com/samber/lo"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/registry"
)

// address returns the notifications for events. If there are any, it has stamped the events, which tells record
// that they are seen to.
func (e *Engine) address(events []fleet.Event) []fleet.Notification {
	if !slices.ContainsFunc(events, e.notifier.Wants) {
		return nil
	}
	e.registry.Stamp(events)
	return e.notifier.Address(events)
}

// record logs events, keeps them, and has them sent to the receivers that want them.
func (e *Engine) record(events ...fleet.Event) {
	for i, event := range events {
		level, fields := hclog.Info, []any{"event", event.Type}
		if event.Level == fleet.Warning {
			level = hclog.Warn
		}
		if event.Group != "" {
			fields = append(fields, "group", event.Group)
		}
		e.log.Log(level, event.Message, fields...)
		if e.parts.Audit && fleet.EventTypes[event.Type] == "" {
			e.log.Error("an event's type is not listed, so no notify block can name it", "event", event.Type)
		}
		if event.ID == "" {
			e.notifier.Post(e.address(events[i : i+1]))
		} else {
			e.notifier.Wake()
		}
	}
	e.registry.Record(events...)
}

// clusterWarnings are those of the named leader, and those that the cores' heartbeats give.
func (e *Engine) clusterWarnings(leaderName string) []string {
	cores := e.registry.Cores()
	leader, _ := lo.Find(cores, func(core fleet.CoreStatus) bool { return core.Name == leaderName })
	warnings := slices.Clone(leader.Warnings)
	for _, core := range cores {
		if leader.LedgerKey != "" && core.Role != registry.Unreachable && !slices.Contains(core.LedgerKeys, leader.LedgerKey) {
			warnings = append(warnings, fmt.Sprintf("core %s lacks the ledger's key, so it cannot take over; restart it with the key", core.Name))
		}
	}
	return warnings
}

// warnings are what only the leader knows of.
func (e *Engine) warnings() []string {
	l := e.leading()
	if l == nil {
		return nil
	}
	warnings := e.notifier.Warnings()
	if l.inClear.Load() {
		warnings = append(warnings, inClearWarning)
	}
	return warnings
}

func (e *Engine) warningsChanged() {
	e.registry.Announce()
	e.changed.send()
}
