package ledger

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/elector"
)

// Format 1 has these keys. Its types are frozen, apart from those that format 2 shares and only adds to.
//
//	group/NAME                        groupV1, less the three below
//	group/NAME/revision/NUMBER        fleet.Revision
//	group/NAME/intent/ID              intentV1
//	group/NAME/instance/PROVIDER/ID   knownV1
type groupV1 struct {
	Name           string                 `json:"name"`
	Life           fleet.Life             `json:"life"`
	Policy         fleet.Policy           `json:"policy"`
	Generation     int64                  `json:"generation"`
	Change         int64                  `json:"change"`
	Reverted       *fleet.Reversion       `json:"reverted,omitempty"`
	Size           int                    `json:"size"`
	Scaled         bool                   `json:"scaled,omitempty"`
	Paused         bool                   `json:"paused,omitempty"`
	Provisional    bool                   `json:"provisional,omitempty"`
	Hold           string                 `json:"hold,omitempty"`
	Target         int                    `json:"target"`
	Stable         int                    `json:"stable"`
	Rollout        rolloutV1              `json:"rollout,omitzero"`
	Scopes         map[string]string      `json:"scopes,omitempty"`
	Seats          []seatV1               `json:"seats,omitempty"`
	Marks          []fleet.InstanceRecord `json:"marks,omitempty"`
	FailedLaunches []string               `json:"failed_launches,omitempty"`
	LastClosed     time.Time              `json:"last_closed,omitzero"`
	Revisions      []*fleet.Revision      `json:"revisions,omitempty"`
	Intents        []intentV1             `json:"intents,omitempty"`
	Roster         []knownV1              `json:"roster,omitempty"`
}

type rolloutV1 struct {
	Promoted bool     `json:"promoted,omitempty"`
	Failure  string   `json:"failure,omitempty"`
	Rolled   []string `json:"rolled,omitempty"`
}

type seatV1 struct {
	Member string       `json:"member"`
	Reason fleet.Reason `json:"reason"`
}

type knownV1 struct {
	Provider string `json:"provider"`
	fleet.Subject
}

// intentV1 has a sentence where format 2 has a cause.
type intentV1 struct {
	fleet.Intent
	Subject *knownV1 `json:"subject,omitempty"`
	Why     string   `json:"why,omitempty"`
}

// migrate rewrites a ledger of format 1 in one commit.
func (l *Ledger) migrate(entries []elector.Entry, backUp func(version int, export []byte) error) error {
	groups, err := gather(entries, func(g *groupV1, part string, value []byte) error {
		switch part {
		case "":
			return json.Unmarshal(value, g)
		case "revision":
			return appendDecoded(&g.Revisions, value)
		case "intent":
			return appendDecoded(&g.Intents, value)
		case "instance":
			return appendDecoded(&g.Roster, value)
		default:
			return fmt.Errorf("a group has no part %q", part)
		}
	})
	if err != nil {
		return err
	}
	old := export[groupV1]{header: header{Version: 1, Cluster: l.header.Cluster}, Groups: []*groupV1{}}
	l.header.Version = version
	changes := elector.Changes{Put: []elector.Entry{entry(headerKey, l.header)}}
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		g := groups[name]
		sortRevisions(g.Revisions)
		slices.SortStableFunc(g.Intents, func(a, b intentV1) int { return a.CreatedAt.Compare(b.CreatedAt) })
		snapshot := g.upgrade()
		if err := checkSnapshot(snapshot); err != nil {
			return damagedGroup(name, err)
		}
		log := encode(&changes, name, newGroup(), fleet.NewSnapshot(nil).Until(snapshot))
		old.Groups, l.groups[name] = append(old.Groups, g), &group{Snapshot: snapshot, log: log}
	}
	kept := map[string]bool{}
	for _, e := range changes.Put {
		kept[e.Key] = true
	}
	for _, e := range entries {
		if !kept[e.Key] {
			changes.Delete = append(changes.Delete, e.Key)
		}
	}
	text, err := old.text()
	if err == nil {
		err = backUp(1, l.sealExport(text, l.keys.First()))
	}
	if err != nil {
		return fmt.Errorf("the ledger is not migrated, since no export of it could be saved first: %w", err)
	}
	return l.send(changes)
}

// causesV1 are the sentences that format 1 acted on, or that format 2 has to.
var causesV1 = map[string]cause.Code{
	"moving an instance to a better placement": cause.Rebalance,
	"the revision is outdated":                 cause.Outdated,
	"it has reached max_age":                   cause.Expired,
	"a replacement was asked for":              cause.Requested,
	"it is not a member":                       cause.NotAMember,
}

func quoted(sentence string) *cause.Cause {
	if sentence == "" {
		return nil
	}
	return &cause.Cause{Code: cause.Quoted, Detail: sentence}
}

func (g *groupV1) upgrade() *fleet.Snapshot {
	s := fleet.NewSnapshot(&fleet.Group{
		Definition: fleet.Definition{
			Name: g.Name, Life: g.Life, Policy: g.Policy, Generation: g.Generation, Change: g.Change, Reverted: g.Reverted,
			Target: g.Target, Size: g.Size, Scaled: g.Scaled, Paused: g.Paused, Provisional: g.Provisional, Hold: quoted(g.Hold),
		},
		Progress: fleet.Progress{Stable: g.Stable, Scopes: g.Scopes, FailedLaunches: g.FailedLaunches, LastClosed: g.LastClosed},
	})
	if s.Rolling() {
		s.Rollout = fleet.Rollout{ID: max(g.Change, 1), Promoted: g.Rollout.Promoted, Halted: quoted(g.Rollout.Failure)}
	}
	for _, revision := range g.Revisions {
		// Format 1 does not say which were proven. Those that are older than the stable one and did not fail are taken to be.
		if revision != nil {
			revision = new(*revision)
			stable := slices.IndexFunc(g.Revisions, func(r *fleet.Revision) bool { return r != nil && r.Number == g.Stable })
			revision.Proven = revision.Number == g.Stable || revision.Failure == "" && len(s.Revisions) < stable
		}
		s.Revisions = append(s.Revisions, revision)
	}
	for _, seat := range g.Seats {
		member := fleet.Member{Name: seat.Member, Reason: seat.Reason}
		if slices.Contains(g.Rollout.Rolled, seat.Member) {
			member.Turn = s.Rollout.ID
		}
		s.Members[member.Name] = member
	}
	for _, mark := range g.Marks {
		s.Instances[mark.Ref] = mark
	}
	for _, known := range g.Roster {
		ref := fleet.Ref{Scope: g.Scopes[known.Provider], ID: known.ID}
		record := s.Instances[ref]
		record.Ref, record.Seen = ref, known.Subject
		s.Instances[ref] = record
	}
	for _, old := range g.Intents {
		intent := old.Intent
		switch code := causesV1[old.Why]; {
		case code != "":
			intent.Cause = cause.Cause{Code: code}
		case intent.Kind == fleet.Removal && intent.Reason == fleet.Retire && g.Policy.Kind == fleet.Scaler:
			intent.Cause = cause.Cause{Code: cause.Surplus, Count: g.Size}
		case old.Why != "":
			intent.Cause = *quoted(old.Why)
		}
		if old.Subject != nil {
			intent.Subject = &old.Subject.Subject
		}
		s.Intents[intent.ID] = intent
	}
	return s
}
