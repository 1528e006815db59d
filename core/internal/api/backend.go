// Package api serves a core over HTTP, and is the client of that service. It decides only who may ask what.
package api

import (
	"context"
	"iter"
	"time"

	"github.com/remuda/remuda/core/internal/access"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/schema"
)

// Reader is what every core answers by itself, with or without a leader.
type Reader interface {
	// Changed returns a channel that is closed when status, nodes or events next change.
	Changed() <-chan struct{}
	Status() fleet.ClusterStatus
	// AwaitState waits briefly for a follower that knows no groups or nodes to learn them, or says why it has not.
	AwaitState(ctx context.Context) error
	// SelectInstances returns a group without its instances, and those that the query picks, in the order of their
	// cursors. A group that was destroyed or released is fleet.ErrNotFound.
	SelectInstances(name string, query fleet.Query) (fleet.GroupStatus, iter.Seq[fleet.InstanceStatus], error)
	// Events returns the kept events that came after the one with the given ID, in the order that they came.
	Events(after string) []fleet.Event
	// SelectNodes yields the nodes that the query picks, in the order of their cursors.
	SelectNodes(query fleet.Query) iter.Seq[fleet.Node]
	Cores() []fleet.CoreStatus
	// Schemas returns the template fields of each of this core's instance providers, by name.
	Schemas(ctx context.Context) (map[string][]schema.Field, error)
	// Wiring returns a fingerprint of each wiring block, so that a client can warn of a difference.
	Wiring() map[string]string
	// Leader waits briefly for a leader, and returns its API's URL, or nothing if this core leads.
	// With no leader it returns a fleet.ErrUnavailable that says why.
	Leader(ctx context.Context) (url string, err error)
}

// Writer is what only the leader answers. Followers forward these requests to it. The context of a change
// has its fleet.Author.
type Writer interface {
	Preview(ctx context.Context, proposal fleet.Proposal) (fleet.Preview, error)
	// Apply returns a receipt for each group in the proposal, changed or not, and each that it pruned.
	Apply(ctx context.Context, proposal fleet.Proposal) ([]fleet.Receipt, error)
	Command(ctx context.Context, group string, command fleet.Command) (fleet.Receipt, error)
	// Observe has the group, or with no name every group, listed and probed afresh. It returns at once
	// with the latest committed changes. A status is fresh when its ObservedAt is not before since.
	Observe(ctx context.Context, group string) (since time.Time, latest []fleet.Receipt, err error)
	History(group string) ([]fleet.RevisionSummary, error)
	RevisionDiff(group string, revision int) (fleet.RevisionDiff, error)
	// Audit returns the entries from a time on, oldest first, for one group or with no name for all.
	Audit(group string, since time.Time) ([]fleet.AuditEntry, error)
	// Logs takes an instance's ID, or its member's name.
	Logs(ctx context.Context, group, instance string) (fleet.Logs, error)
	StepDown(ctx context.Context) error
	// Export returns the ledger as JSON, secrets included. With handoff this ledger stops acting until an import.
	Export(ctx context.Context, handoff bool) ([]byte, error)
	// Import commits the groups of an export, paused.
	Import(ctx context.Context, export []byte) ([]fleet.Receipt, error)
	// Rekey moves the ledger to the leader's first key.
	Rekey(ctx context.Context) (fleet.Rekeyed, error)
	// Tokens returns the named tokens at once, or on a follower an error. The caller must not change them.
	Tokens() ([]access.Token, error)
	CreateToken(ctx context.Context, request access.Request) (access.Issued, error)
	RevokeToken(ctx context.Context, name string) error
}

// Backend is the core behind the API.
type Backend interface {
	Reader
	Writer
}
