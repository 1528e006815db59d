package engine

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/describe"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

const (
	// resolvePatience bounds the resolving of one proposal, and maxResolving its calls at a time.
	resolvePatience = 15 * time.Second
	maxResolving    = 16
	// aliasMark parts the ledger's basis from that of the aliases.
	aliasMark = "~"
)

// aliasFinder is the Templates of a plugin that declares Resolve.
type aliasFinder interface {
	HasAlias(ctx context.Context, template json.RawMessage) (bool, error)
}

// resolution is a proposal's groups as the ledger is to hold them.
type resolution struct {
	groups []fleet.Spec
	// basis changes with what any alias is taken to name. It is empty if there is none.
	basis string
	// generations has, for each group with aliases, the generation of the one whose pins were read.
	generations map[string]int64
	// warnings and errs are by group. One that has an error is not resolved.
	warnings map[string][]string
	errs     map[string]error
}

// resolveAsPlanned resolves a proposal's aliases, and leaves it the ledger's part of its basis.
// One that has neither a basis nor a review was not planned, and so moves no pin.
func (l *leader) resolveAsPlanned(ctx context.Context, proposal *fleet.Proposal, moved moves) (resolution, error) {
	r, err := l.resolve(ctx, *proposal, moved, proposal.Basis != "" || proposal.Review != nil)
	if err != nil {
		return r, err
	}
	ofLedger, _, _ := strings.Cut(proposal.Basis, aliasMark)
	if proposal.Basis != "" && (ofLedger == "" || proposal.Basis != ofLedger+r.basis) {
		return r, fleet.Refuse(fleet.ErrConflict, "an alias no longer resolves as it did in the plan, so nothing was applied; apply again to see the new plan")
	}
	proposal.Groups, proposal.Basis = r.groups, ofLedger
	return r, nil
}

// checkPins refuses a resolution whose pins may be out of date, since committing it could move them back.
// It is worth trying again, as --watch does.
func (l *leader) checkPins(r resolution, moved moves) error {
	for name, generation := range r.generations {
		if generationOf(l.continued(name, moved)) != generation {
			return fleet.Refuse(fleet.ErrUnavailable, "group %q changed while its aliases were being resolved, so nothing was applied; try again", name)
		}
	}
	return nil
}

func generationOf(group *fleet.Group) int64 {
	if group == nil {
		return 0
	}
	return group.Generation
}

// question is a template with aliases, and answer what its provider makes of that now.
type question struct{ provider, template string }

type answer struct {
	// changed holds the fields that resolving changes, with their new values.
	changed fleet.Fields
	err     error
}

// use is a slot that has aliases, and the group and slot in the ledger, if any, that may have pinned them.
type use struct {
	spec       *fleet.Spec
	group      *fleet.Group
	slot, held *fleet.Slot
}

// resolve pins the aliases in a proposal's groups, and notes their in-place fields. Aliases that the ledger has pinned
// keep their values unless they are to follow, or if their provider is out of reach.
func (l *leader) resolve(ctx context.Context, proposal fleet.Proposal, moved moves, follow bool) (resolution, error) {
	r := l.resolveEach(ctx, proposal.Groups, moved, proposal.Review.Covers, follow)
	for _, spec := range proposal.Groups {
		if err := r.errs[spec.Name]; err != nil {
			return r, err
		}
	}
	return r, nil
}

// resolveEach is resolve for groups that do not stand or fall together. It leaves those that are not wanted.
func (l *leader) resolveEach(ctx context.Context, specs []fleet.Spec, moved moves, wanted func(group string) bool, follow bool) resolution {
	r := resolution{groups: slices.Clone(specs), generations: map[string]int64{}, warnings: map[string][]string{}, errs: map[string]error{}}
	uses := l.findAliases(ctx, r, moved, wanted)
	if len(uses) == 0 {
		return r
	}
	answers := map[question]*answer{}
	ask := func(provider string, template json.RawMessage) *answer {
		q := question{provider, string(template)}
		if answers[q] == nil {
			answers[q] = &answer{}
		}
		return answers[q]
	}
	now, then := make([]*answer, len(uses)), make([]*answer, len(uses))
	for i, u := range uses {
		if follow || !u.unchanged() {
			now[i] = ask(u.slot.Provider, u.slot.Template)
		}
		if !follow && !u.unchanged() && u.held != nil && len(u.held.Aliases) > 0 {
			then[i] = ask(u.slot.Provider, u.held.Written())
		}
	}
	l.answer(ctx, answers)

	sum := sha256.New()
	for i, u := range uses {
		var values fleet.Fields
		switch a := now[i]; {
		case r.errs[u.spec.Name] != nil:
		case a == nil:
			values = u.pins()
		case a.err != nil && (!u.unchanged() || needsPerson(a.err)):
			r.errs[u.spec.Name] = l.refusal(u, a.err)
		case a.err != nil:
			values = u.pins()
			if len(r.warnings[u.spec.Name]) == 0 {
				kept := cause.Cause{Code: cause.KeepsPin, Provider: u.slot.Provider, Detail: l.scrub(u, a.err)}
				r.warnings[u.spec.Name] = []string{describe.Cause(&fleet.Group{}, kept)}
			}
		case then[i] != nil && then[i].err != nil && sdk.ClassOf(then[i].err) != sdk.Invalid:
			r.errs[u.spec.Name] = l.refusal(u, then[i].err)
		case then[i] != nil && then[i].err == nil && u.sameAliases(then[i].changed, a.changed):
			values = u.pins() // the template has changed, but not in what it asks for by alias
		default:
			values = a.changed
		}
		pin(u.spec, u.slot, values, l.parts.Templates[u.slot.Provider].Schema().Template)
		hash, _ := fleet.HashTemplate(fleet.AsJSON(values)) // it is an object
		fmt.Fprintf(sum, "%q %q %s\n", u.spec.Name, u.slot.Name, hash)
	}
	r.basis = fmt.Sprintf("%s%x", aliasMark, sum.Sum(nil)[:12])
	return r
}

// findAliases readies groups to be changed, and returns their slots that have aliases. It reaches no platform.
func (l *leader) findAliases(ctx context.Context, r resolution, moved moves, wanted func(string) bool) (uses []use) {
	known := map[question]bool{}
	for i := range r.groups {
		spec := &r.groups[i]
		if !wanted(spec.Name) {
			continue
		}
		group := l.continued(spec.Name, moved)
		spec.Slots, spec.InPlace = slices.Clone(spec.Slots), inPlaceFields(l.parts.Templates, *spec)
		for j := range spec.Slots {
			slot := &spec.Slots[j]
			slot.Aliases = nil
			plugin := l.parts.Templates[slot.Provider]
			if plugin == nil || !plugin.Declared().Resolve {
				continue
			}
			q := question{slot.Provider, string(slot.Template)}
			if _, asked := known[q]; !asked {
				has, err := plugin.(aliasFinder).HasAlias(ctx, slot.Template)
				if err != nil {
					r.errs[spec.Name] = couldNotCheck(slot.Provider, spec.Name, err)
					break
				}
				known[q] = has
			}
			if known[q] {
				uses, r.generations[spec.Name] = append(uses, use{spec, group, slot, heldFor(group, slot)}), generationOf(group)
			}
		}
	}
	return uses
}

// answer asks the providers, and leaves an error in each answer that it could not get in time.
func (l *leader) answer(ctx context.Context, answers map[question]*answer) {
	ctx, cancel := context.WithTimeout(ctx, resolvePatience)
	defer cancel()
	// Each provider has its own queue, so that one which hangs holds up no other.
	var providers errgroup.Group
	for _, source := range l.parts.Sources {
		providers.Go(func() error {
			var calls errgroup.Group
			calls.SetLimit(maxResolving)
			for q, a := range answers {
				if q.provider == source.Name {
					calls.Go(func() error {
						a.changed, a.err = changedBy(ctx, source.Provider.(instance.Resolver[json.RawMessage]), json.RawMessage(q.template))
						return nil
					})
				}
			}
			return calls.Wait()
		})
	}
	_ = providers.Wait() // the errors are in the answers
}

func changedBy(ctx context.Context, resolver instance.Resolver[json.RawMessage], template json.RawMessage) (fleet.Fields, error) {
	resolved, err := resolver.Resolve(ctx, template)
	if err != nil {
		return nil, err
	}
	fields := fleet.FieldsOf(resolved)
	if fields == nil {
		return nil, sdk.Errorf(sdk.Invalid, "the plugin's answer is not a template")
	}
	return fields.Only(fields.Differing(fleet.FieldsOf(template))), nil
}

func needsPerson(err error) bool { return (&fleet.Failure{Class: sdk.ClassOf(err)}).NeedsPerson() }

func (l *leader) refusal(u use, err error) error {
	if !needsPerson(err) {
		return fleet.Refuse(fleet.ErrUnavailable, "instance.%s could not resolve the aliases of group %q: %s", u.slot.Provider, u.spec.Name, l.scrub(u, err))
	}
	problem := fleet.Problem{Group: u.spec.Name, Slot: u.slot.Name, Message: l.scrub(u, err)}
	if fault, ok := errors.AsType[*sdk.Error](err); ok {
		problem.Field, problem.Message = fault.Field, strings.TrimPrefix(problem.Message, fault.Field+": ")
	}
	return fleet.Problems{problem}
}

func (l *leader) scrub(u use, err error) string {
	secrets := slices.Clone(u.spec.Secrets)
	for _, source := range l.parts.Sources {
		secrets = append(secrets, source.Secrets...)
	}
	if u.group != nil {
		secrets = append(secrets, u.group.Revision(u.group.Target).Secrets...)
	}
	return fleet.NewScrubber(secrets).Scrub(err.Error())
}
