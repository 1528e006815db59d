// Package apitest is a scripted core behind the real API, for tests of the API and of its clients.
package apitest

import (
	"context"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"
	"github.com/samber/lo/it"

	"github.com/remuda/remuda/core/internal/access"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/schema"
)

// State is what a Backend answers with, and what it has been asked.
type State struct {
	Name    string
	Groups  []fleet.GroupStatus
	Events  []fleet.Event
	Nodes   []fleet.Node
	Cores   []fleet.CoreStatus
	Schemas map[string][]schema.Field
	Wiring  map[string]string
	History []fleet.RevisionSummary
	// Output is what every instance has printed.
	Output  string
	Preview fleet.Preview
	Ledger  []byte
	Audit   []fleet.AuditEntry
	Tokens  []access.Token
	// Unreported are groups that the ledger holds and that have no status yet.
	Unreported []fleet.Receipt
	// LedgerLost leaves Groups with a status and nothing else.
	LedgerLost bool
	// Leaderless has the core know of no leader.
	Leaderless bool
	// Now is the core's clock.
	Now time.Time

	// Leader and LeaderErr are the results of Leader.
	Leader    string
	LeaderErr error
	// Err fails Preview and every change.
	Err error
	// BeforeChange runs, unlocked, at the start of each change.
	BeforeChange func()

	// Calls names each Writer call, and each Status call, in order.
	Calls     []string
	Proposals []fleet.Proposal
	Commands  []fleet.Command
	// Authors has the author of each command.
	Authors []fleet.Author
}

// Backend implements api.Backend.
type Backend struct {
	mu      sync.Mutex
	state   State
	changed chan struct{}
}

// Update changes the state and wakes watchers.
func (b *Backend) Update(change func(*State)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change(&b.state)
	close(b.changed)
	b.changed = make(chan struct{})
}

// State returns the present state.
func (b *Backend) State() State { return b.note(func(*State) {}) }

// Count returns how many calls of the given name there have been.
func (b *Backend) Count(call string) int {
	return len(slices.DeleteFunc(b.State().Calls, func(name string) bool { return name != call }))
}

func (b *Backend) note(record func(*State)) State {
	b.mu.Lock()
	defer b.mu.Unlock()
	record(&b.state)
	state := b.state
	state.Groups, state.Calls = slices.Clone(state.Groups), slices.Clone(state.Calls)
	return state
}

func (b *Backend) called(name string) State {
	return b.note(func(s *State) { s.Calls = append(s.Calls, name) })
}

func (b *Backend) change(name string) State {
	state := b.called(name)
	if state.BeforeChange != nil {
		state.BeforeChange()
	}
	return state
}

func (s State) receipts(name string) (receipts []fleet.Receipt, err error) {
	receipts = slices.Clone(s.Unreported)
	for _, group := range s.Groups {
		if !s.LedgerLost {
			receipts = append(receipts, fleet.Receipt{Group: group.Name, Generation: group.Generation, Change: group.Change})
		}
	}
	if name == "" {
		return receipts, nil
	}
	if receipts = slices.DeleteFunc(receipts, func(r fleet.Receipt) bool { return r.Group != name }); len(receipts) == 0 {
		return nil, noGroup(name)
	}
	return receipts, nil
}

func noGroup(name string) error { return fleet.Refuse(fleet.ErrNotFound, "there is no group %q", name) }

func (b *Backend) Changed() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.changed
}

func (b *Backend) Status() fleet.ClusterStatus {
	state := b.called("Status")
	for i := range state.Groups {
		state.Groups[i].Instances = nil
	}
	return fleet.ClusterStatus{Cluster: "demo", Core: state.Name, Leader: lo.Ternary(state.Leaderless, "", "a"), Groups: state.Groups}
}

func (b *Backend) SelectInstances(name string, query fleet.Query) (fleet.GroupStatus, iter.Seq[fleet.InstanceStatus], error) {
	for _, group := range b.State().Groups {
		if all := slices.Values(group.Instances); group.Name == name {
			group.Instances = nil
			return group, it.Filter(all, func(i fleet.InstanceStatus) bool { return query.Matches(i.Cursor(), i.Address) }), nil
		}
	}
	return fleet.GroupStatus{}, nil, noGroup(name)
}

func (b *Backend) SelectNodes(query fleet.Query) iter.Seq[fleet.Node] {
	return it.Filter(slices.Values(b.State().Nodes), func(n fleet.Node) bool { return query.Matches(n.Cursor(), n.Address) })
}

func (b *Backend) Events(after string) []fleet.Event {
	return slices.DeleteFunc(slices.Clone(b.State().Events), func(e fleet.Event) bool { return e.ID <= after })
}

func (b *Backend) AwaitState(context.Context) error { return nil }

func (b *Backend) Cores() []fleet.CoreStatus { return b.State().Cores }
func (b *Backend) Wiring() map[string]string { return b.State().Wiring }

func (b *Backend) Schemas(context.Context) (map[string][]schema.Field, error) {
	return b.State().Schemas, nil
}

func (b *Backend) Leader(context.Context) (string, error) {
	state := b.State()
	return state.Leader, state.LeaderErr
}

func (b *Backend) Preview(context.Context, fleet.Proposal) (fleet.Preview, error) {
	state := b.called("Preview")
	return state.Preview, state.Err
}

func (b *Backend) Apply(ctx context.Context, proposal fleet.Proposal) ([]fleet.Receipt, error) {
	state := b.change("Apply")
	if state.Err != nil {
		return nil, state.Err
	}
	if ctx.Err() == nil {
		b.note(func(s *State) { s.Proposals = append(s.Proposals, proposal) })
	}
	return state.receipts("")
}

func (b *Backend) Command(ctx context.Context, group string, command fleet.Command) (fleet.Receipt, error) {
	state := b.change("Command")
	receipts, err := state.receipts(group)
	if state.Err != nil {
		err = state.Err
	}
	if err != nil {
		return fleet.Receipt{}, err
	}
	b.note(func(s *State) {
		s.Commands, s.Authors = append(s.Commands, command), append(s.Authors, fleet.AuthorOf(ctx))
	})
	receipts[0].Message = string(command.Verb) + " " + group
	return receipts[0], nil
}

func (b *Backend) Observe(_ context.Context, group string) (time.Time, []fleet.Receipt, error) {
	state := b.called("Observe")
	receipts, err := state.receipts(group)
	return state.Now, receipts, err
}

func (b *Backend) History(group string) ([]fleet.RevisionSummary, error) {
	state := b.called("History")
	_, err := state.receipts(group)
	return state.History, err
}

func (b *Backend) Logs(_ context.Context, group, id string) (fleet.Logs, error) {
	state := b.called("Logs")
	_, err := state.receipts(group)
	return fleet.Logs{ID: id, Output: state.Output}, err
}

func (b *Backend) StepDown(context.Context) error { return b.change("StepDown").Err }

func (b *Backend) Export(_ context.Context, handoff bool) ([]byte, error) {
	state := b.change(map[bool]string{false: "Export", true: "Handoff"}[handoff])
	return state.Ledger, state.Err
}

func (b *Backend) Import(_ context.Context, export []byte) ([]fleet.Receipt, error) {
	b.change("Import")
	return b.note(func(s *State) { s.Ledger = export }).receipts("")
}

func (b *Backend) RevisionDiff(_ string, revision int) (fleet.RevisionDiff, error) {
	return fleet.RevisionDiff{Number: revision}, b.called("RevisionDiff").Err
}

func (b *Backend) Audit(string, time.Time) ([]fleet.AuditEntry, error) {
	return b.called("Audit").Audit, nil
}

func (b *Backend) Rekey(context.Context) (fleet.Rekeyed, error) {
	return fleet.Rekeyed{}, b.change("Rekey").Err
}

func (b *Backend) Tokens() ([]access.Token, error) {
	if state := b.State(); state.Leader == "" && state.LeaderErr == nil {
		return state.Tokens, nil
	}
	return nil, fleet.Refuse(fleet.ErrUnavailable, "this core does not lead")
}

func (b *Backend) CreateToken(ctx context.Context, request access.Request) (issued access.Issued, err error) {
	b.change("CreateToken")
	b.note(func(s *State) {
		var tokens []access.Token
		if tokens, issued, err = access.Add(s.Tokens, request, fleet.AuthorOf(ctx).Actor, time.Now()); err == nil {
			s.Tokens = tokens
		}
	})
	return issued, err
}

func (b *Backend) RevokeToken(_ context.Context, name string) (err error) {
	b.change("RevokeToken")
	b.note(func(s *State) {
		var tokens []access.Token
		if tokens, err = access.Revoke(s.Tokens, name); err == nil {
			s.Tokens = tokens
		}
	})
	return err
}
