package ledger

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/remuda/remuda/core/internal/access"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/jsonlimit"
)

// HandedOffReason explains a ledger that no longer acts.
const HandedOffReason = "this ledger was handed off to other cores and no longer acts; to take the groups back, stop those cores and import their export here"

// export is a ledger as one document, whose groups are in the format that its header names.
type export[G any] struct {
	header
	Groups []*G `json:"groups"`
	team
}

// team is what an export holds beside its groups.
type team struct {
	Tokens []access.Token     `json:"tokens,omitzero"`
	Audit  []fleet.AuditEntry `json:"audit,omitempty"`
}

func (e export[G]) text() ([]byte, error) {
	text, err := json.MarshalIndent(e, "", "  ")
	return append(text, '\n'), err
}

// document is a fleet.Snapshot with its records in lists.
type document struct {
	*fleet.Group
	Intents   []fleet.Intent         `json:"intents,omitempty"`
	Members   []fleet.Member         `json:"members,omitempty"`
	Instances []fleet.InstanceRecord `json:"instances,omitempty"`
}

func documentOf(s *fleet.Snapshot) *document {
	return &document{
		Group: s.Group, Intents: s.OpenIntents(),
		Members:   slices.SortedFunc(maps.Values(s.Members), func(a, b fleet.Member) int { return cmp.Compare(a.Name, b.Name) }),
		Instances: slices.SortedFunc(maps.Values(s.Instances), func(a, b fleet.InstanceRecord) int { return compareRefs(a.Ref, b.Ref) }),
	}
}

func (d *document) snapshot() *fleet.Snapshot {
	return &fleet.Snapshot{Group: d.Group, Records: fleet.Records{
		Intents:   lo.KeyBy(d.Intents, func(intent fleet.Intent) string { return intent.ID }),
		Members:   lo.KeyBy(d.Members, func(member fleet.Member) string { return member.Name }),
		Instances: lo.KeyBy(d.Instances, func(known fleet.InstanceRecord) fleet.Ref { return known.Ref }),
	}}
}

func (l *Ledger) snapshots() []*fleet.Snapshot {
	return lo.Map(l.Groups(), func(g *fleet.Group, _ int) *fleet.Snapshot { return l.Snapshot(g.Name) })
}

// Export returns the ledger as JSON, encrypted if the ledger is. It lacks the outbox, which is for this ledger's cores to deliver.
func (l *Ledger) Export() ([]byte, error) {
	l.lockWithTrail()
	defer l.writing.Unlock()
	return l.export(nil)
}

func (l *Ledger) export(latest []fleet.AuditEntry) ([]byte, error) {
	trail := l.Audit()
	for _, e := range latest {
		trail = append(trail, e.Abridged()) // as it will be stored, or an import would take it for another entry
	}
	text, err := export[document]{
		header: header{Version: version, Cluster: l.header.Cluster},
		Groups: lo.Map(l.snapshots(), func(s *fleet.Snapshot, _ int) *document { return documentOf(s) }),
		team:   team{Tokens: l.Tokens(), Audit: trail},
	}.text()
	return l.sealExport(text, l.key), err
}

// HandOff is Export, after which no group is written but by an import.
func (l *Ledger) HandOff(notes fleet.Notes) ([]byte, error) {
	l.lockWithTrail()
	defer l.writing.Unlock()
	text, err := l.export(notes.Audit)
	if err != nil {
		return nil, err
	}
	next := l.header
	if !next.HandedOff {
		next.HandedOff, next.HandedOffAt = true, time.Now().UTC()
	}
	if err := l.newCommit(&next, notes).send(); err != nil {
		return nil, err
	}
	return text, nil
}

// Import commits the groups of an export, all or none. For each, admit is given the group that has its
// name now, or nil, and returns the group to store, or nil to leave it out.
//
// Other cores have acted since a handoff, so nothing from before one may outweigh their export or carry on
// unasked: a group that the export has counts as removed here, and any other is imported from itself.
//
// The two audit trails are merged.
func (l *Ledger) Import(text []byte, admit func(present, imported *fleet.Snapshot, notes *fleet.Notes) (*fleet.Snapshot, error)) ([]*fleet.Group, error) {
	l.lockWithTrail()
	defer l.writing.Unlock()
	imported, theirs, err := l.readExport(text)
	if err != nil {
		return nil, fleet.Refuse(fleet.ErrInvalid, "%v", err)
	}
	handedOff := l.HandedOff()
	if handedOff {
		imported = lo.UniqBy(slices.Concat(imported, l.snapshots()), func(s *fleet.Snapshot) string { return s.Name })
	}
	var groups []*fleet.Group
	var writes []write
	var notes fleet.Notes
	for _, group := range imported {
		stored := l.Snapshot(group.Name)
		present := stored
		if stored != nil && handedOff {
			present = fleet.NewSnapshot(&fleet.Group{
				Definition: fleet.Definition{Name: stored.Name, Life: fleet.Removed, Generation: stored.Generation},
				Progress:   fleet.Progress{LastClosed: stored.LastClosed},
			})
		}
		admitted, err := admit(present, group, &notes)
		if err != nil {
			return nil, err
		}
		if admitted != nil {
			mutation := cmp.Or(stored, fleet.NewSnapshot(nil)).Until(admitted)
			groups, writes = append(groups, admitted.Group), append(writes, write{name: group.Name, mutation: mutation, edit: true})
		}
	}
	next := l.header
	next.HandedOff, next.HandedOffAt = false, time.Time{}
	c := l.newCommit(&next, fleet.Notes{Notifications: notes.Notifications})
	c.mergeAudit(theirs.Audit, notes.Audit)
	if !c.importTokens(theirs.Tokens) {
		c.moveTokens(writes)
	}
	if err := c.addGroups(writes); err != nil {
		return nil, err
	}
	return groups, c.send()
}

func (l *Ledger) readExport(text []byte) ([]*fleet.Snapshot, team, error) {
	text, h, err := l.openExport(text)
	switch {
	case err != nil:
		return nil, team{}, err
	case h.Version == 1:
		return readGroups(text, (*groupV1).upgrade)
	default:
		return readGroups(text, (*document).snapshot)
	}
}

func readGroups[G any](text []byte, convert func(*G) *fleet.Snapshot) (snapshots []*fleet.Snapshot, _ team, _ error) {
	if err := jsonlimit.Check[export[G]](text, nil); err != nil {
		return nil, team{}, fmt.Errorf("the export is over a limit: %w", err)
	}
	var whole export[G]
	if err := json.Unmarshal(text, &whole); err != nil {
		return nil, team{}, fmt.Errorf("the export is damaged: %w", err)
	}
	seen := map[string]bool{}
	for i, group := range whole.Groups {
		var s *fleet.Snapshot
		if group != nil {
			s = convert(group)
		}
		if s == nil || s.Group == nil || seen[s.Name] {
			return nil, team{}, fmt.Errorf("the export is damaged: group %d is null or repeated", i+1)
		}
		if err := checkImported(s); err != nil {
			return nil, team{}, fmt.Errorf("the export is damaged at group %.80q: %w", s.Name, err)
		}
		seen[s.Name], snapshots = true, append(snapshots, s)
	}
	return snapshots, whole.team, nil
}

func checkImported(s *fleet.Snapshot) error {
	if err := cmp.Or(fleet.CheckName(s.Name), fleet.CheckName(s.Tag())); err != nil {
		return err
	}
	if err := checkSnapshot(s); err != nil {
		return err
	}
	if s.Life == fleet.Removed {
		s.Records = fleet.NewSnapshot(nil).Records
		return nil
	}
	return fleet.Spec{Name: s.Name, Policy: s.Policy, Slots: s.Revision(s.Target).Slots}.Validate()
}
