package fleet

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
)

// The actors that are no token's. A token cannot have one of these names.
const (
	// ActorRoot is whoever holds the core's own token.
	ActorRoot       = "root"
	ActorAutoscaler = "autoscaler"
	ActorRevert     = "auto-revert"
)

// CoreActor is the actor for what a core does by itself, such as committing its own file.
func CoreActor(core string) string { return "core:" + core }

// MaxMessageBytes bounds what a user says about a change.
const MaxMessageBytes = 1000

// Author is who asks for a change, and what they say about it.
type Author struct {
	Actor   string `json:"actor"`
	Message string `json:"message"`
}

type authorKey struct{}

// WithAuthor returns a context whose changes are the author's.
func WithAuthor(ctx context.Context, author Author) context.Context {
	return context.WithValue(ctx, authorKey{}, author)
}

// AuthorOf returns the author of a context's changes.
func AuthorOf(ctx context.Context) Author {
	author, _ := ctx.Value(authorKey{}).(Author)
	return author
}

// AuditEntry is one change in the audit trail. It holds no secret.
type AuditEntry struct {
	Time time.Time `json:"time"`
	Author
	// Action is a stable word for programs, such as "apply" or "token-revoke".
	Action string `json:"action"`
	// Group is empty for a change to the cluster.
	Group string `json:"group"`
	// Tag is as in Event.
	Tag    string       `json:"tag,omitempty"`
	Detail string       `json:"detail"`
	Diff   []Difference `json:"diff,omitempty"`
}

// Limits on an entry, so that an export with a full trail can still be imported.
const (
	maxAuditDifferences = 30
	maxAuditDiffBytes   = 4 << 10
	maxAuditValue       = 200
	maxAuditSlots       = 8
	maxAuditDetail      = 1000
)

// Abridged returns the entry as the trail keeps it.
func (e AuditEntry) Abridged() AuditEntry {
	var kept []Difference
	room := maxAuditDiffBytes
	for _, d := range e.Diff[:min(len(e.Diff), maxAuditDifferences)] {
		d.Path, d.Old, d.New = Clip(d.Path, maxAuditValue), Clip(d.Old, maxAuditValue), Clip(d.New, maxAuditValue)
		if len(d.Slots) > maxAuditSlots {
			d.Slots = append(slices.Clip(d.Slots[:maxAuditSlots]), "…")
		}
		if room -= len(AsJSON(d)); room < 0 {
			break
		}
		kept = append(kept, d)
	}
	var more string
	if len(kept) < len(e.Diff) {
		more = fmt.Sprintf(" (%d more differences are not kept)", len(e.Diff)-len(kept))
	}
	e.Time, e.Detail, e.Diff = e.Time.UTC(), Clip(e.Detail, maxAuditDetail)+more, kept
	return e
}

// Clip keeps the first bytes of a text, and marks the cut.
func Clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

// Notes are what the ledger commits together with a change, so that no crash keeps one and loses the other.
type Notes struct {
	Audit         []AuditEntry
	Notifications []Notification
}

// Empty reports notes that say nothing.
func (n Notes) Empty() bool { return len(n.Audit)+len(n.Notifications) == 0 }
