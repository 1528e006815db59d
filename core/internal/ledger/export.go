package ledger

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/jsonlimit"
)

// HandedOffReason explains a ledger that no longer acts.
const HandedOffReason = "this ledger was handed off to other cores and no longer acts; to take the groups back, stop those cores and import their export here"

// export is a ledger as one document, whose groups are in the format that its header names.
type export[G any] struct {
	header
	Groups []*G `json:"groups"`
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

// Export returns the whole ledger as JSON. With handoff, nothing is written after it but an import.
func (l *Ledger) Export(handoff bool) ([]byte, error) {
	l.writing.Lock()
	defer l.writing.Unlock()
	h := header{Version: version, Cluster: l.header.Cluster}
	text, err := export[document]{h, lo.Map(l.snapshots(), func(s *fleet.Snapshot, _ int) *document { return documentOf(s) })}.text()
	if err == nil && handoff {
		h.HandedOff = true
		err = l.commit(&h)
	}
	if err != nil {
		return nil, err
	}
	return text, nil
}

// Import commits the groups of an export, all or none. For each, admit is given the group that has its
// name now, or nil, and returns the group to store, or nil to leave it out.
//
// Other cores have acted since a handoff, so nothing from before one may outweigh their export or carry on
// unasked: a group that the export has counts as removed here, and any other is imported from itself.
func (l *Ledger) Import(text []byte, admit func(present, imported *fleet.Snapshot) (*fleet.Snapshot, error)) ([]*fleet.Group, error) {
	l.writing.Lock()
	defer l.writing.Unlock()
	h := header{Version: version, Cluster: l.header.Cluster}
	imported, err := readExport(text, h.Cluster)
	if err != nil {
		return nil, fleet.Refuse(fleet.ErrInvalid, "%v", err)
	}
	handedOff := l.HandedOff()
	if handedOff {
		imported = lo.UniqBy(slices.Concat(imported, l.snapshots()), func(s *fleet.Snapshot) string { return s.Name })
	}
	var groups []*fleet.Group
	var writes []write
	for _, group := range imported {
		stored := l.Snapshot(group.Name)
		present := stored
		if stored != nil && handedOff {
			present = fleet.NewSnapshot(&fleet.Group{
				Definition: fleet.Definition{Name: stored.Name, Life: fleet.Removed, Generation: stored.Generation},
				Progress:   fleet.Progress{LastClosed: stored.LastClosed},
			})
		}
		admitted, err := admit(present, group)
		if err != nil {
			return nil, err
		}
		if admitted != nil {
			mutation := cmp.Or(stored, fleet.NewSnapshot(nil)).Until(admitted)
			groups, writes = append(groups, admitted.Group), append(writes, write{name: group.Name, mutation: mutation, edit: true})
		}
	}
	return groups, l.commit(&h, writes...)
}

func readExport(text []byte, cluster string) ([]*fleet.Snapshot, error) {
	// The header is read alone first, because it says what types the groups fit.
	var h header
	if err := json.Unmarshal(text, &h); err != nil {
		return nil, fmt.Errorf("this is not an export of a ledger: %w", err)
	}
	if err := h.check("the export", cluster); err != nil {
		return nil, err
	}
	if h.Version == 1 {
		return readGroups(text, (*groupV1).upgrade)
	}
	return readGroups(text, (*document).snapshot)
}

func readGroups[G any](text []byte, convert func(*G) *fleet.Snapshot) (snapshots []*fleet.Snapshot, _ error) {
	if err := jsonlimit.Check[export[G]](text, nil); err != nil {
		return nil, fmt.Errorf("the export is over a limit: %w", err)
	}
	var whole export[G]
	if err := json.Unmarshal(text, &whole); err != nil {
		return nil, fmt.Errorf("the export is damaged: %w", err)
	}
	seen := map[string]bool{}
	for i, group := range whole.Groups {
		var s *fleet.Snapshot
		if group != nil {
			s = convert(group)
		}
		if s == nil || s.Group == nil || seen[s.Name] {
			return nil, fmt.Errorf("the export is damaged: group %d is null or repeated", i+1)
		}
		if err := checkImported(s); err != nil {
			return nil, fmt.Errorf("the export is damaged at group %.80q: %w", s.Name, err)
		}
		seen[s.Name], snapshots = true, append(snapshots, s)
	}
	return snapshots, nil
}

func checkImported(s *fleet.Snapshot) error {
	if err := fleet.CheckName(s.Name); err != nil {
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
