package edit

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/instance"
)

// present returns the group's instances that lists show, or have lacked for less than they may lag.
func (e *editor) present() map[fleet.Ref]*fleet.Instance {
	present := map[fleet.Ref]*fleet.Instance{}
	for _, report := range e.in.Reports {
		for _, i := range report.Instances {
			if i.State != instance.Gone && (i.Absence == nil || report.ListedAt.Before(i.Absence.Since.Add(report.Info.ListLag))) {
				present[i.Ref] = i
			}
		}
	}
	return present
}

// named returns the instance that the command names, by ID or by member.
func (e *editor) named() (*fleet.Instance, cause.Cause, error) {
	name := e.command.Instance
	matches := slices.DeleteFunc(slices.Collect(maps.Values(e.present())), func(i *fleet.Instance) bool { return name == "" || i.ID != name && i.Member != name })
	switch len(matches) {
	case 0:
		return nil, cause.Cause{Code: cause.NoSuchInstance, Other: name}, fleet.ErrNotFound
	case 1:
		return matches[0], cause.Cause{}, nil
	default:
		return nil, cause.Cause{Code: cause.Ambiguous, Other: name, Count: len(matches)}, fleet.ErrConflict
	}
}

// record changes what the ledger says about an instance.
func (e *editor) record(ref fleet.Ref, change func(*fleet.InstanceRecord)) {
	known := e.Instances[ref]
	known.Ref = ref
	if change(&known); known.Blank() {
		delete(e.Instances, ref)
	} else {
		e.Instances[ref] = known
	}
}

func (e *editor) anyIntent(match func(fleet.Intent) bool) bool {
	return slices.ContainsFunc(e.OpenIntents(), match)
}

func (e *editor) replace() (cause.Cause, error) {
	it, why, sort := e.named()
	switch {
	case sort != nil:
		return why, sort
	case e.Instances[it.Ref].Protected:
		return cause.Cause{Code: cause.ReplacesProtected, ID: it.ID}, fleet.ErrConflict
	case e.Policy.Kind == fleet.Quorum && it.Member == "":
		return cause.Cause{Code: cause.ReplacesStranger, ID: it.ID}, fleet.ErrConflict
	}
	e.record(it.Ref, func(known *fleet.InstanceRecord) {
		known.Replace, known.Force, known.Abandoned = true, known.Force || e.command.Force, false
		if known.Standby == fleet.StandbyAsked {
			known.Standby = ""
		}
	})
	if e.Instances[it.Ref].Force {
		return cause.Cause{Code: cause.DidForce, ID: it.ID}, nil
	}
	return cause.Cause{Code: cause.DidReplace, ID: it.ID}, nil
}

func (e *editor) protect() (cause.Cause, error) {
	protect := e.command.Verb == fleet.VerbProtect
	it, why, sort := lo.Ternary(protect, e.working, e.named)()
	if sort != nil {
		return why, sort
	}
	e.record(it.Ref, func(known *fleet.InstanceRecord) {
		known.Protected, known.Replace, known.Force = protect, known.Replace && !protect, known.Force && !protect
	})
	return cause.Cause{Code: cause.DidProtect, Other: string(e.command.Verb), ID: it.ID}, nil
}

func (e *editor) abandon() (cause.Cause, error) {
	const shortestPrefix = 4
	prefix := e.command.Intent
	matches := slices.DeleteFunc(e.OpenIntents(), func(intent fleet.Intent) bool {
		return len(prefix) < shortestPrefix || !strings.HasPrefix(intent.ID, prefix)
	})
	if len(matches) != 1 {
		return cause.Cause{Code: cause.NoSuchIntent, Other: prefix}, fleet.ErrNotFound
	}
	intent, consequence := matches[0], cause.StepsSkipped
	recordAll := func(change func(*fleet.InstanceRecord)) {
		for _, id := range intent.Instances {
			if !slices.Contains(intent.Unseen, id) {
				e.record(fleet.Ref{Scope: e.Scopes[intent.Provider], ID: id}, change)
			}
		}
	}
	delete(e.Intents, intent.ID)
	switch {
	case intent.Stage == fleet.StageCreate || len(intent.Unseen) > 0:
		e.GiveUp(intent.ID)
		recordAll(func(known *fleet.InstanceRecord) { known.Arrival = fleet.OnTime })
		consequence = cause.NoLongerCounted
	case intent.Stage == fleet.StageDrain && len(intent.Instances) > 0:
		recordAll(func(known *fleet.InstanceRecord) { known.SkipDrain = true })
		consequence = lo.Ternary(intent.To == fleet.ToDestroy, cause.NotDrained, cause.StepsSkipped)
	case intent.Kind == fleet.Reconfiguration:
		forgetFormer(e.Group, intent.Revision, intent.Slot)
	case intent.Kind == fleet.Stop:
		recordAll(func(known *fleet.InstanceRecord) { known.Replace = true })
		consequence = cause.DroppedFromPool
	case intent.Stage == fleet.StageReboot:
		recordAll(func(known *fleet.InstanceRecord) { known.Drained = true })
	case intent.Stage == fleet.StageDestroy:
		recordAll(func(known *fleet.InstanceRecord) { known.Abandoned = true })
		consequence = cause.TreatedAsGone
	case intent.Kind == fleet.Handover:
		e.record(fleet.Ref{Scope: e.Scopes[intent.Provider], ID: intent.Subject.ID}, func(known *fleet.InstanceRecord) { known.SkipHandover = true })
		consequence = cause.NotHandedOver
	case intent.Kind == fleet.Removal && intent.Reason != fleet.Replace:
		delete(e.Members, intent.Slot)
	}
	return cause.Cause{Code: cause.DidAbandon, Other: intent.ID, Detail: string(intent.Kind)}.For(cause.Cause{Code: consequence}), nil
}

func (e *editor) adopt() (cause.Cause, error) {
	id, found, view := e.command.Instance, e.in.Found, e.in.Reports[e.in.FoundBy].View
	about := func(code cause.Code) cause.Cause {
		return cause.Cause{Code: code, ID: id, Provider: e.in.FoundBy, Revision: e.Target, Count: e.Size}
	}
	if found == nil || found.State == instance.Gone {
		return about(cause.NotFound), fleet.ErrNotFound
	}
	cluster, group := found.Tags[instance.TagCluster], found.Tags[instance.TagGroup]
	inherited := group != "" && group != e.Tag()
	switch {
	case cluster != "" && cluster != e.in.Cluster || inherited && (cluster == "" || e.in.FoundIn == nil):
		return cause.Cause{Code: cause.AdoptsForeign, ID: id, Other: group, Detail: cluster}, fleet.ErrConflict
	case inherited && e.in.FoundIn.Life != fleet.Removed:
		return cause.Cause{Code: cause.AdoptsManaged, ID: id, Other: e.in.FoundIn.Name}, fleet.ErrConflict
	case inherited && found.Tags[instance.TagWarming] == "true":
		return cause.Cause{Code: cause.AdoptsWarming, ID: id, Other: e.in.FoundIn.Name}, fleet.ErrConflict
	case !inherited && cluster != "" && group != "" && (e.Policy.Kind == fleet.Scaler || found.Tags[instance.TagMember] != ""):
		return about(cause.AdoptsOwn), fleet.ErrConflict
	case found.State != instance.Running && found.State != instance.Pending:
		return cause.Cause{Code: cause.AdoptsDead, ID: id, Other: string(found.State)}, fleet.ErrConflict
	case !view.Abilities.Tag:
		return about(cause.CannotTag), fleet.ErrConflict
	case e.Scopes[e.in.FoundBy] != view.Scope:
		return about(cause.NotObserved), fleet.ErrConflict
	case e.anyIntent(func(intent fleet.Intent) bool { return slices.Contains(intent.Instances, id) }):
		return about(cause.AdoptsTwice), fleet.ErrConflict
	}
	choose := e.placementFor
	if e.Policy.Kind == fleet.Quorum {
		choose = e.memberFor
	}
	slot, why, sort := choose(e.Revision(e.Target))
	if sort != nil {
		return why, sort
	}
	intent := fleet.Intent{
		ID: NewIntentID(rand.NewChaCha8(e.in.Seed)), Kind: fleet.Adoption, Stage: fleet.StageTag, Provider: slot.Provider,
		Revision: e.Target, Slot: slot.Name, Instances: []string{id}, CreatedAt: e.in.Now, StageAt: e.in.Now,
	}
	if inherited {
		intent.Clears = lo.Filter([]string{instance.TagMember, instance.TagPlacement}, func(key string, _ int) bool { return found.Tags[key] != "" })
	}
	e.Intents[intent.ID] = intent
	done := about(lo.Ternary(e.Policy.Kind == fleet.Scaler && len(e.present()) >= e.Size, cause.DidAdoptSurplus, cause.DidAdopt))
	if member := found.Tags[instance.TagMember]; inherited && member != "" && view.Abilities.Retire {
		return cause.Cause{Code: cause.LeavesData, Provider: e.in.FoundBy, Member: member, Other: e.in.FoundIn.Name}.For(done), nil
	}
	return done, nil
}

// placementFor returns the best placement that an adopted instance can be in.
func (e *editor) placementFor(target *fleet.Revision) (*fleet.Slot, cause.Cause, error) {
	slots := slices.DeleteFunc(slices.Clone(target.Slots), func(slot fleet.Slot) bool { return slot.Provider != e.in.FoundBy })
	switch {
	case e.command.Member != "":
		return nil, cause.Cause{Code: cause.NoMembers}, fleet.ErrInvalid
	case len(slots) == 0:
		return nil, cause.Cause{Code: cause.LeavesProvider, Provider: e.in.FoundBy}, fleet.ErrConflict
	}
	return new(slices.MinFunc(slots, func(a, b fleet.Slot) int { return cmp.Compare(a.Priority, b.Priority) })), cause.Cause{}, nil
}

// memberFor returns the member that an adopted instance is to be.
func (e *editor) memberFor(target *fleet.Revision) (*fleet.Slot, cause.Cause, error) {
	member := e.command.Member
	slot := target.Slot(member)
	if slot == nil || slot.Provider != e.in.FoundBy {
		return nil, cause.Cause{Code: cause.NeedsMember, IDs: target.SlotNames()}, fleet.ErrInvalid
	}
	for _, i := range e.present() {
		if i.Member == member && !i.Dead() {
			return nil, cause.Cause{Code: cause.AdoptsTwin, ID: i.ID, Member: member}, fleet.ErrConflict
		}
	}
	if e.anyIntent(func(intent fleet.Intent) bool { return intent.Slot == member && intent.Stage != fleet.StagePrepare }) {
		return nil, cause.Cause{Code: cause.MemberBusy, Member: member}, fleet.ErrConflict
	}
	return slot, cause.Cause{}, nil
}
