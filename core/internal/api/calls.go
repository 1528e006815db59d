package api

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/remuda/remuda/core/internal/access"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/schema"
)

// Read says who answers a read, and when. The zero Read is answered at once by the core that is asked.
type Read struct {
	// ChangedSince holds the answer until something has changed, or a few seconds have passed.
	ChangedSince Cursor
	FromLeader   bool
	// SteadySince has a held answer come at once when its groups are steady, as observed since then.
	SteadySince time.Time

	// The rest ask for less. An older core ignores them, and answers with everything.

	// Group leaves the other groups out of a status.
	Group string
	// ID leaves the other instances out of a group.
	ID string
	// Limit, unless zero, bounds a group's instances, and Exceptions leaves out the ordinary ones.
	Limit      int
	Exceptions bool
}

func (r Read) query() url.Values {
	query := url.Values{}
	if r.ChangedSince != "" {
		query.Set("changed_since", string(r.ChangedSince))
	}
	if r.FromLeader {
		query.Set("leader", "true")
	}
	if !r.SteadySince.IsZero() {
		query.Set("steady_since", r.SteadySince.Format(time.RFC3339Nano))
	}
	if r.Group != "" {
		query.Set("group", r.Group)
	}
	if r.ID != "" {
		query.Set("id", r.ID)
	}
	if r.Limit > 0 {
		query.Set("limit", strconv.Itoa(r.Limit))
	}
	if r.Exceptions {
		query.Set("exceptions", "true")
	}
	return query
}

// segment escapes dots too, or the name ".." would be read as a step up the path.
func segment(name string) string { return strings.ReplaceAll(url.PathEscape(name), ".", "%2E") }

func groupPath(name string) string { return "/v1/groups/" + segment(name) }

func withoutCursor[T any](result T, _ Cursor, err error) (T, error) { return result, err }

// Status calls Reader.Status.
func (c *Client) Status(ctx context.Context, read Read) (fleet.ClusterStatus, Cursor, error) {
	return get[fleet.ClusterStatus](ctx, c, "/v1/status", read.query())
}

// Group calls Reader.SelectInstances.
func (c *Client) Group(ctx context.Context, name string, read Read) (fleet.GroupStatus, Cursor, error) {
	return get[fleet.GroupStatus](ctx, c, groupPath(name), read.query())
}

// CheckGroup fails unless the core knows the group.
func (c *Client) CheckGroup(ctx context.Context, name string) error {
	_, _, err := c.Group(ctx, name, Read{Limit: 1})
	return err
}

// GroupNodes returns the nodes of a group or a registry block, or with no name all of them.
func (c *Client) GroupNodes(ctx context.Context, group string) ([]fleet.Node, error) {
	nodes, _, err := get[[]fleet.Node](ctx, c, "/v1/nodes", Read{Group: group}.query())
	// An older core sends every group's.
	return slices.DeleteFunc(nodes, func(node fleet.Node) bool { return group != "" && node.Group != group }), err
}

// Nodes returns the whole registry.
func (c *Client) Nodes(ctx context.Context) ([]fleet.Node, error) { return c.GroupNodes(ctx, "") }

// Cores calls Reader.Cores.
func (c *Client) Cores(ctx context.Context) ([]fleet.CoreStatus, error) {
	return withoutCursor(get[[]fleet.CoreStatus](ctx, c, "/v1/cores", nil))
}

// Schemas calls Reader.Schemas.
func (c *Client) Schemas(ctx context.Context) (map[string][]schema.Field, error) {
	return withoutCursor(get[map[string][]schema.Field](ctx, c, "/v1/schemas", nil))
}

// Wiring calls Reader.Wiring.
func (c *Client) Wiring(ctx context.Context) (map[string]string, error) {
	return withoutCursor(get[map[string]string](ctx, c, "/v1/wiring", nil))
}

// Events returns the kept events of a group, or with no name all of them.
func (c *Client) Events(ctx context.Context, group string) ([]fleet.Event, error) {
	return withoutCursor(get[[]fleet.Event](ctx, c, "/v1/events", url.Values{"group": {group}}))
}

// FollowEvents calls emit with each event after the given ID, until ctx ends, emit fails or the stream
// breaks. It always returns an error; a broken stream is an ErrUnreachable.
func (c *Client) FollowEvents(ctx context.Context, group, after string, emit func(fleet.Event) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	silence := time.AfterFunc(stallTimeout, cancel)
	defer silence.Stop()

	query := url.Values{"follow": {"true"}, "group": {group}, "after": {after}}
	response, err := c.send(ctx, request{method: http.MethodGet, path: "/v1/events", query: query})
	if err != nil {
		return err
	}
	defer response.Body.Close()
	for lines := bufio.NewReader(response.Body); ; silence.Reset(stallTimeout) {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return c.unanswered(err, false)
		}
		silence.Stop()
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		var event fleet.Event
		if err := json.Unmarshal(line, &event); err != nil {
			return fmt.Errorf("reading an event from %s: %w", c.address, err)
		}
		if err := emit(event); err != nil {
			return err
		}
	}
}

// History calls Writer.History.
func (c *Client) History(ctx context.Context, group string) ([]fleet.RevisionSummary, error) {
	return withoutCursor(get[[]fleet.RevisionSummary](ctx, c, groupPath(group)+"/history", nil))
}

// RevisionDiff calls Writer.RevisionDiff.
func (c *Client) RevisionDiff(ctx context.Context, group string, revision int) (fleet.RevisionDiff, error) {
	return withoutCursor(get[fleet.RevisionDiff](ctx, c, groupPath(group)+"/history/"+strconv.Itoa(revision), nil))
}

// Audit calls Writer.Audit.
func (c *Client) Audit(ctx context.Context, group string, since time.Time) ([]fleet.AuditEntry, error) {
	query := url.Values{"group": {group}, "since": {since.UTC().Format(time.RFC3339Nano)}}
	return withoutCursor(get[[]fleet.AuditEntry](ctx, c, "/v1/audit", query))
}

// Logs calls Writer.Logs.
func (c *Client) Logs(ctx context.Context, group, instance string) (fleet.Logs, error) {
	return withoutCursor(get[fleet.Logs](ctx, c, groupPath(group)+"/logs", url.Values{"instance": {instance}}))
}

// Preview calls Writer.Preview.
func (c *Client) Preview(ctx context.Context, proposal fleet.Proposal) (fleet.Preview, error) {
	return withoutCursor(post[fleet.Preview](ctx, c, "/v1/plan", proposal, false))
}

// Observe calls Writer.Observe.
func (c *Client) Observe(ctx context.Context, group string) (Observation, error) {
	observation, cursor, err := post[Observation](ctx, c, "/v1/observe", observeRequest{Group: group}, false)
	observation.Cursor = cursor
	return observation, err
}

// Apply calls Writer.Apply.
func (c *Client) Apply(ctx context.Context, proposal fleet.Proposal) ([]fleet.Receipt, error) {
	return withoutCursor(post[[]fleet.Receipt](ctx, c, "/v1/apply", proposal, true))
}

// Command calls Writer.Command.
func (c *Client) Command(ctx context.Context, group string, command fleet.Command) (fleet.Receipt, error) {
	return withoutCursor(post[fleet.Receipt](ctx, c, groupPath(group)+"/"+string(command.Verb), command, !command.DryRun))
}

// StepDown calls Writer.StepDown.
func (c *Client) StepDown(ctx context.Context) error {
	_, _, err := post[struct{}](ctx, c, "/v1/step-down", struct{}{}, true)
	return err
}

// Export calls Writer.Export.
func (c *Client) Export(ctx context.Context, handoff bool) ([]byte, error) {
	return withoutCursor(post[json.RawMessage](ctx, c, "/v1/ledger/export", exportRequest{Handoff: handoff}, handoff))
}

// Import calls Writer.Import.
func (c *Client) Import(ctx context.Context, export []byte) ([]fleet.Receipt, error) {
	return withoutCursor(call[[]fleet.Receipt](ctx, c, request{method: http.MethodPost, path: "/v1/ledger/import", body: export, changes: true}))
}

// Rekey calls Writer.Rekey.
func (c *Client) Rekey(ctx context.Context) (fleet.Rekeyed, error) {
	return withoutCursor(post[fleet.Rekeyed](ctx, c, "/v1/ledger/rekey", struct{}{}, true))
}

// Tokens calls Writer.Tokens. The answer has no hashes.
func (c *Client) Tokens(ctx context.Context) ([]access.Token, error) {
	return withoutCursor(get[[]access.Token](ctx, c, "/v1/tokens", nil))
}

// CreateToken calls Writer.CreateToken.
func (c *Client) CreateToken(ctx context.Context, request access.Request) (access.Issued, error) {
	return withoutCursor(post[access.Issued](ctx, c, "/v1/tokens", request, true))
}

// RevokeToken calls Writer.RevokeToken.
func (c *Client) RevokeToken(ctx context.Context, name string) error {
	_, _, err := post[struct{}](ctx, c, "/v1/tokens/"+segment(name)+"/revoke", struct{}{}, true)
	return err
}

// Pass returns a viewer's token that expires.
func (c *Client) Pass(ctx context.Context, life time.Duration) (access.Issued, error) {
	return withoutCursor(post[access.Issued](ctx, c, "/v1/passes", passRequest{Expires: fleet.Duration(life)}, false))
}
