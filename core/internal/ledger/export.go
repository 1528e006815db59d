package ledger

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/remuda/remuda/core/internal/fleet"
)

// HandedOffReason explains a ledger that no longer acts.
const HandedOffReason = "this ledger was handed off to other cores and no longer acts; to take the groups back, stop those cores and import their export here"

// export is a ledger as one document.
type export struct {
	header
	Groups []*fleet.Group `json:"groups"`
}

// Export returns the whole ledger as JSON. With handoff, nothing is written after it but an import.
func (l *Ledger) Export(handoff bool) ([]byte, error) {
	l.writing.Lock()
	defer l.writing.Unlock()
	h := header{Version: version, Cluster: l.header.Cluster}
	text, err := json.MarshalIndent(export{header: h, Groups: l.Groups()}, "", "  ")
	if err != nil {
		return nil, err
	}
	if handoff {
		h.HandedOff = true
		if err := l.commit(&h); err != nil {
			return nil, err
		}
	}
	return append(text, '\n'), nil
}

// Import commits the groups of an export, all or none. For each, admit is given the group that has its
// name now, or nil, and returns the group to store, or nil to leave it out.
//
// Other cores have acted since a handoff, so nothing from before one may outweigh their export or carry on
// unasked: a group that the export has counts as removed here, and any other is imported from itself.
func (l *Ledger) Import(text []byte, admit func(present, imported *fleet.Group) (*fleet.Group, error)) ([]*fleet.Group, error) {
	l.writing.Lock()
	defer l.writing.Unlock()
	h := header{Version: version, Cluster: l.header.Cluster}
	imported, err := readExport(text, h.Cluster)
	if err != nil {
		return nil, fleet.Refuse(fleet.ErrInvalid, "%v", err)
	}
	handedOff := l.HandedOff()
	if handedOff {
		imported = lo.UniqBy(slices.Concat(imported, l.Groups()), func(g *fleet.Group) string { return g.Name })
	}
	var groups []*fleet.Group
	for _, group := range imported {
		present := l.Group(group.Name)
		if present != nil && handedOff {
			present = &fleet.Group{Name: present.Name, Life: fleet.Removed, Generation: present.Generation, LastClosed: present.LastClosed}
		}
		admitted, err := admit(present, group)
		if err != nil {
			return nil, err
		}
		if admitted != nil {
			groups = append(groups, admitted)
		}
	}
	return groups, l.commit(&h, groups...)
}

func readExport(text []byte, cluster string) ([]*fleet.Group, error) {
	// The header is read alone first, because a newer format's groups may not fit these types.
	var document export
	if err := json.Unmarshal(text, &document.header); err != nil {
		return nil, fmt.Errorf("this is not an export of a ledger: %w", err)
	}
	if err := document.checkVersion("the export"); err != nil {
		return nil, err
	}
	if err := document.check("the export", cluster); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(text, &document); err != nil {
		return nil, fmt.Errorf("the export is damaged: %w", err)
	}
	seen := map[string]bool{}
	for i, group := range document.Groups {
		if group == nil || seen[group.Name] {
			return nil, fmt.Errorf("the export is damaged: group %d is null or repeated", i+1)
		}
		seen[group.Name] = true
		if err := checkImported(group); err != nil {
			return nil, fmt.Errorf("the export is damaged at group %q: %w", group.Name, err)
		}
	}
	return document.Groups, nil
}

func checkImported(g *fleet.Group) error {
	if err := fleet.CheckName(g.Name); err != nil {
		return err
	}
	if err := checkGroup(g); err != nil || g.Life == fleet.Removed {
		return err
	}
	return fleet.Spec{Name: g.Name, Policy: g.Policy, Slots: g.Revision(g.Target).Slots}.Validate()
}
