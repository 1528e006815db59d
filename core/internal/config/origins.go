package config

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/samber/lo"
	"github.com/zclconf/go-cty/cty"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk"
)

// origins remembers where the values of one top-level block were written, and which are secret, so
// that an objection raised later can point at a line.
type origins struct {
	header  hcl.Range
	ranges  map[place]hcl.Range
	secrets map[string]bool
	// inherits says of each placement whether its template lies over the group's.
	inherits map[string]bool
	// label is that of a group's block, and dependencies are the groups that it refers to.
	label        string
	dependencies usage
}

// place is a dotted path in a block, as seen by one slot or, with no slot, by all.
type place struct{ slot, path string }

func (e *evaluation) newOrigins(block *hcl.Block) *origins { return e.originsOf(blockID(block), block) }

func (e *evaluation) originsOf(id string, block *hcl.Block) *origins {
	o := &origins{header: block.DefRange, ranges: map[place]hcl.Range{}, secrets: map[string]bool{}, inherits: map[string]bool{}}
	e.origins[id] = o
	return o
}

// note records a range. Members mostly share theirs, so each keeps only those that differ.
func (o *origins) note(p place, at hcl.Range) {
	shared := place{path: p.path}
	_, isPlacement := o.inherits[p.slot]
	if existing, ok := o.ranges[shared]; !ok && !isPlacement {
		o.ranges[shared] = at
	} else if existing != at {
		o.ranges[p] = at
	}
}

// find returns the range of a path or, if that was left unset, of the nearest block around it.
func (o *origins) find(slot, path string) hcl.Range {
	fallback := ""
	if inherits, isPlacement := o.inherits[slot]; isPlacement && !inherits && strings.HasPrefix(path, "template") {
		fallback = slot
	}
	for {
		for _, p := range []place{{slot, path}, {fallback, path}} {
			if at, ok := o.ranges[p]; ok {
				return at
			}
		}
		if path == "" {
			return o.header
		}
		path = path[:max(strings.LastIndexByte(path, '.'), 0)]
	}
}

// keepSecrets notes a value's sensitive strings, and those of the variables that they came from.
func (e *evaluation) keepSecrets(o *origins, value cty.Value) {
	for _, part := range cty.DeepValues(value) {
		if !part.IsMarked() {
			continue
		}
		derived := stringsIn(part)
		for _, text := range derived {
			o.secrets[text] = true
		}
		for mark := range part.Marks() {
			// Of a variable that holds many secrets, a group learns only those that it uses.
			inputs := e.variableSecrets[mark.(sensitiveMark).variable]
			e.meter.charge(len(inputs)*(len(derived)+costOf(part).size/bytesPerWeight), o.header)
			if e.meter.overrun != nil {
				return
			}
			for _, input := range inputs {
				if len(inputs) == 1 || slices.ContainsFunc(derived, func(text string) bool { return strings.Contains(text, input) }) {
					o.secrets[input] = true
				}
			}
		}
	}
}

func (o *origins) sortedSecrets() []string { return slices.Sorted(maps.Keys(o.secrets)) }

// scrub removes the block's secrets from a plugin's words.
func (o *origins) scrub(text string) string { return fleet.NewScrubber(o.sortedSecrets()).Scrub(text) }

// Locate turns the fleet.Problems in err into Diagnostics at the lines that Groups read them from.
// It returns any other error as it is.
func (c *Config) Locate(err error) error {
	problems, ok := errors.AsType[fleet.Problems](err)
	if !ok || len(problems) == 0 {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	originsOf := func(p fleet.Problem) *origins { return cmp.Or(c.origins["group."+p.Group], &origins{}) }
	// One line's mistake is told once, however many members or placements share it.
	type mistake struct {
		at                   hcl.Range
		group, path, message string
	}
	mistakes := lo.PartitionBy(problems, func(p fleet.Problem) mistake {
		return mistake{originsOf(p).find(p.Slot, p.Path()), p.Group, p.Path(), p.Message}
	})
	var diags hcl.Diagnostics
	for _, alike := range mistakes[:min(len(mistakes), maxDiagnostics+1)] {
		first := alike[0]
		o, path := originsOf(first), first.Path()
		diags = diags.Extend(errorAt(o.find(first.Slot, path), "Invalid "+path, "%s: %s",
			subject(first.Group, slotsOf(alike)), o.scrub(first.Message)))
	}
	return c.sources.explain(diags)
}

// LocateSettings turns a provider's failure into Diagnostics at its block: one for each sdk.Error in
// err that names a field, at that field's line, or else one for the whole.
func (c *Config) LocateSettings(provider Provider, err error) error {
	if err == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	o := c.origins[provider.id()]
	if o == nil {
		o = &origins{}
	}
	var diags hcl.Diagnostics
	for _, cause := range fieldErrors(err) {
		diags = diags.Extend(errorAt(o.find("", cause.Field), "Invalid "+cause.Field, "%s: %s",
			provider.id(), o.scrub(cause.Err.Error())))
	}
	if len(diags) == 0 {
		diags = errorAt(o.header, "Cannot use "+provider.id(), "%s", o.scrub(err.Error()))
	}
	return c.sources.explain(diags)
}

// fieldErrors returns the errors in a tree that name a field.
func fieldErrors(err error) (found []*sdk.Error) {
	switch err := err.(type) { //nolint:errorlint // This is the walk that errors.As would cut short.
	case *sdk.Error:
		if err.Field != "" {
			return []*sdk.Error{err}
		}
		return fieldErrors(err.Err)
	case interface{ Unwrap() []error }:
		for _, joined := range err.Unwrap() {
			found = append(found, fieldErrors(joined)...)
		}
	case interface{ Unwrap() error }:
		return fieldErrors(err.Unwrap())
	}
	return found
}

func slotsOf(problems fleet.Problems) string {
	const named = 5
	slots := lo.Uniq(lo.Map(problems, func(p fleet.Problem, _ int) string { return p.Slot }))
	if len(slots) > named {
		return strings.Join(slots[:named], ", ") + " and others"
	}
	return strings.Join(slots, ", ")
}

func subject(group, slot string) string {
	return strings.TrimSuffix("In group "+strconv.Quote(group)+", "+slot, ", ")
}

func joinPath(parent, name string) string { return strings.Trim(parent+"."+name, ".") }
