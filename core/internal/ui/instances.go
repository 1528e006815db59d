package ui

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strconv"

	"github.com/remuda/remuda/core/internal/access"
	"github.com/remuda/remuda/core/internal/describe"
	"github.com/remuda/remuda/core/internal/fleet"
)

// maxPage bounds the instances in an answer.
const maxPage = 1000

// row is an instance as the page shows it.
type row struct {
	owner
	fleet.InstanceStatus
	Cell string `json:"cell"`
}

// found is one page of the instances that match a search.
type found struct {
	Instances []row `json:"instances"`
	// Total counts the matches on all pages, and Owners has those that they belong to. Without a search, the
	// count ends with the page.
	Total  int     `json:"total"`
	Owners []owner `json:"owners"`
	// Partial reports that nothing matched exactly, so that these only contain the text.
	Partial bool `json:"partial,omitempty"`
}

// search looks through one owner's instances, or through all that the caller sees.
func (d *Dashboard) search(r *http.Request) (found, error) {
	query := r.URL.Query()
	text := query.Get("q")
	offset, _ := strconv.Atoi(query.Get("offset"))
	limit, _ := strconv.Atoi(query.Get("limit"))
	if offset = max(offset, 0); limit < 1 || limit > maxPage {
		limit = maxPage
	}
	if err := d.searching.Acquire(r.Context(), 1); err != nil {
		return found{}, err
	}
	defer d.searching.Release(1)

	fits := matcher(text)
	byFit := [...]found{partial: {Instances: []row{}, Partial: true}, exact: {Instances: []row{}, Owners: []owner{}}}
	for _, o := range d.searched(r) {
		_, instances, err := o.read(d.core, "")
		if errors.Is(err, fleet.ErrNotFound) {
			continue
		} else if err != nil {
			return found{}, err
		}
		for i, cell := range instances {
			if err := r.Context().Err(); err != nil { // each key that is typed gives up the search before
				return found{}, err
			}
			if fit := fits(i, cell); fit != none && byFit[fit].add(o, i, cell, offset, limit) && text == "" {
				return byFit[exact], nil
			}
		}
	}
	if byFit[exact].Total == 0 && byFit[partial].Total > 0 {
		return byFit[partial], nil
	}
	return byFit[exact], nil
}

func (d *Dashboard) searched(r *http.Request) []owner {
	all := []owner{ownerOf(r)}
	if all[0].Name == "" {
		all = owners(d.core)
	}
	return access.Seen(access.CallerOf(r.Context()).Grant, all, func(o owner) string { return o.Name })
}

// add counts a match, keeps it if it is on the page, and reports whether that is full.
func (f *found) add(o owner, i *fleet.InstanceStatus, cell byte, offset, limit int) bool {
	if len(f.Owners) == 0 || f.Owners[len(f.Owners)-1] != o {
		f.Owners = append(f.Owners, o)
	}
	if f.Total++; f.Total > offset && len(f.Instances) < limit {
		f.Instances = append(f.Instances, row{o, *i, string(cell)})
	}
	return len(f.Instances) == limit
}

// inspection has an instance, or else why it is gone.
type inspection struct {
	Instance row    `json:"instance,omitzero"`
	Gone     string `json:"gone,omitempty"`
}

func (d *Dashboard) inspect(r *http.Request) (inspection, error) {
	o, provider, id := ownerOf(r), r.URL.Query().Get("provider"), r.URL.Query().Get("id")
	if err := access.CallerOf(r.Context()).RequireGroup(o.Name); err != nil {
		return inspection{}, err
	}
	if id == "" {
		return inspection{}, fleet.Refuse(fleet.ErrNotFound, "no instance has an empty ID")
	}
	group, instances, err := o.read(d.core, id)
	if err != nil {
		return inspection{}, err
	}
	for i, cell := range instances {
		if i.ID == id && i.Provider == provider {
			return inspection{Instance: row{o, *i, string(cell)}}, nil
		}
	}
	if o.Registry {
		return inspection{Gone: describe.NodeDeparture}, nil
	}
	last, remembered := d.core.Departed(o.Name, provider, id)
	if !remembered && group.Phase == fleet.Unknown { // a new leader lists no instance until it has seen them
		return inspection{}, errors.New(group.Reason)
	}
	last.ID = id
	tag := group.GroupTag() // the name may have been another group's
	events := slices.DeleteFunc(d.core.Events(""), func(event fleet.Event) bool { return cmp.Or(event.Tag, event.Group) != tag })
	return inspection{Gone: describe.Departure(last, events)}, nil
}
