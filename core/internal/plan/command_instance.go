package plan

import (
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/instance"
)

// present returns the group's instances that still exist.
func (e *edit) present() map[fleet.Ref]*fleet.Instance {
	present := map[fleet.Ref]*fleet.Instance{}
	for _, name := range e.Providers() {
		for _, i := range e.in.Views[name].Instances {
			if i.State != instance.Gone {
				present[i.Ref] = i
			}
		}
	}
	return present
}

// mark returns the mark, perhaps a blank one, of the instance that the command names by ID or by member.
func (e *edit) mark() (fleet.Mark, error) {
	var matches []fleet.Ref
	for ref, i := range e.present() {
		if name := e.command.Instance; name != "" && (i.ID == name || i.Member == name) {
			matches = append(matches, ref)
		}
	}
	if len(matches) == 0 {
		return fleet.Mark{}, fleet.Refuse(fleet.ErrNotFound, "group %q has no instance %q; `remuda status %[1]s` lists them", e.Name, e.command.Instance)
	}
	if len(matches) > 1 {
		return fleet.Mark{}, e.conflict("has %d instances called %q", len(matches), e.command.Instance)
	}
	return e.markOf(matches[0]), nil
}

func (e *edit) markOf(ref fleet.Ref) fleet.Mark {
	if i := slices.IndexFunc(e.Marks, func(mark fleet.Mark) bool { return mark.Ref == ref }); i >= 0 {
		return e.Marks[i]
	}
	return fleet.Mark{Ref: ref}
}

func (e *edit) replace() (string, error) {
	mark, err := e.mark()
	switch {
	case err != nil:
		return "", err
	case mark.Protected:
		return "", e.conflict("protects %s; `remuda unprotect %s %[1]s` first", mark.ID, e.Name)
	case e.Policy.Kind == fleet.Quorum && e.present()[mark.Ref].Member == "":
		return "", e.conflict("leaves %s alone, since it has no member tag", mark.ID)
	}
	mark.Replace, mark.Force, mark.Abandoned = true, mark.Force || e.command.Force, false
	e.Marks = withMarks(e.Marks, mark)
	if mark.Force {
		return sentence("replace %s now, even if that leaves %s short of healthy instances", mark.ID, e.Name), nil
	}
	return sentence("replace %s, as soon as %s can spare it", mark.ID, e.Name), nil
}

func (e *edit) protect() (string, error) {
	mark, err := e.mark()
	if err != nil {
		return "", err
	}
	mark.Protected = e.command.Verb == fleet.VerbProtect
	if mark.Protected {
		for _, intent := range e.Intents {
			if intent.Stage == fleet.StageDestroy && slices.Contains(intent.Instances, mark.ID) {
				return "", e.conflict("is already destroying %s", mark.ID)
			}
		}
		mark.Replace, mark.Force = false, false
	}
	e.Marks = withMarks(e.Marks, mark)
	return sentence("%s %s", e.command.Verb, mark.ID), nil
}

func (e *edit) abandon() (string, error) {
	const shortestPrefix = 4
	named := func(intent fleet.Intent) bool {
		return len(e.command.Intent) >= shortestPrefix && strings.HasPrefix(intent.ID, e.command.Intent)
	}
	i := slices.IndexFunc(e.Intents, named)
	if i < 0 || slices.ContainsFunc(e.Intents[i+1:], named) {
		return "", fleet.Refuse(fleet.ErrNotFound, "group %q has no open intent whose ID starts with %q, or has several; `remuda status %[1]s` lists them", e.Name, e.command.Intent)
	}
	intent := e.Intents[i]
	markAll := func(set func(*fleet.Mark)) {
		marks := make([]fleet.Mark, len(intent.Instances))
		for j, id := range intent.Instances {
			marks[j] = e.markOf(fleet.Ref{Scope: e.Scopes[intent.Provider], ID: id})
			set(&marks[j])
		}
		e.Marks = withMarks(e.Marks, marks...)
	}
	e.Intents = slices.Delete(slices.Clone(e.Intents), i, i+1)
	consequence := "its remaining steps are skipped"
	switch {
	case intent.Stage == fleet.StageCreate || len(intent.Unseen) > 0:
		e.FailedLaunches = withFailedLaunch(e.FailedLaunches, intent.ID)
		consequence = "instances that it made and that no list shows are no longer counted, so the group may exceed its size"
	case intent.Stage == fleet.StageDrain && len(intent.Instances) > 0:
		markAll(func(mark *fleet.Mark) { mark.SkipDrain = true })
		consequence = "its instances will be destroyed without being drained"
	case intent.Stage == fleet.StageDestroy:
		markAll(func(mark *fleet.Mark) { mark.Abandoned = true })
		consequence = "its instances are treated as gone, so they may be replaced while they still exist"
	case intent.Kind == fleet.Removal && intent.Reason != fleet.Replace:
		e.Seats = withoutSeat(e.Seats, intent.Slot)
	}
	return sentence("abandon intent %s (%s): %s", intent.ID, intent.Kind, consequence), nil
}

// Found is an instance that a provider returned when asked for the ID in an adopt command.
type Found struct {
	Provider string
	Instance instance.Instance
}

func (e *edit) adopt(found *Found) (string, error) {
	id, member := e.command.Instance, e.command.Member
	if found == nil || found.Instance.State == instance.Gone {
		return "", fleet.Refuse(fleet.ErrNotFound, "no provider of group %q has an instance %q", e.Name, id)
	}
	tags, view, target := found.Instance.Tags, e.in.Views[found.Provider], e.Revision(e.Target)
	cluster, group := tags[instance.TagCluster], tags[instance.TagGroup]
	ours := cluster == e.in.Cluster && group == e.Name
	switch {
	case cluster != "" && cluster != e.in.Cluster || group != "" && group != e.Name:
		return "", fleet.Refuse(fleet.ErrConflict, "%s is tagged for group %q of cluster %q; remove those tags first", id, group, cluster)
	case ours && (e.Policy.Kind == fleet.Scaler || tags[instance.TagMember] != ""):
		return "", e.conflict("already has %s", id)
	case found.Instance.State != instance.Running && found.Instance.State != instance.Pending:
		return "", fleet.Refuse(fleet.ErrConflict, "%s is %s, so adopting it would only destroy it", id, found.Instance.State)
	case !view.Abilities.Tag:
		return "", fleet.Refuse(fleet.ErrConflict, "instance.%s cannot tag instances, so it cannot adopt one", found.Provider)
	case e.Scopes[found.Provider] != view.Scope:
		return "", e.conflict("has not been observed through instance.%s yet", found.Provider)
	case slices.ContainsFunc(e.Intents, func(intent fleet.Intent) bool { return slices.Contains(intent.Instances, id) }):
		return "", e.conflict("is already adopting %s", id)
	case e.Policy.Kind == fleet.Scaler && member != "":
		return "", fleet.Refuse(fleet.ErrInvalid, "group %q is a scaler and has no members", e.Name)
	}

	message := sentence("adopt %s into %s at revision %d", id, e.Name, e.Target)
	var slot *fleet.Slot
	if e.Policy.Kind == fleet.Quorum {
		if slot = target.Slot(member); slot == nil || slot.Provider != found.Provider {
			return "", fleet.Refuse(fleet.ErrInvalid, "group %q is a quorum; name one of its members (%s) with --member", e.Name, some(slotNames(target)))
		}
		for _, i := range e.present() {
			if i.Member == member && !i.Dead() {
				return "", e.conflict("already has %s as %s, and a member never has two instances; pause the group and remove that one first", i.ID, member)
			}
		}
		if slices.ContainsFunc(e.Intents, func(intent fleet.Intent) bool { return intent.Slot == member && intent.Stage != fleet.StagePrepare }) {
			return "", e.conflict("is in the middle of launching or removing %s", member)
		}
	} else {
		for i := range target.Slots {
			if other := &target.Slots[i]; other.Provider == found.Provider && (slot == nil || other.Priority < slot.Priority) {
				slot = other
			}
		}
		if slot == nil {
			return "", e.conflict("is leaving instance.%s", found.Provider)
		}
		if len(e.present()) >= e.Size {
			message += sentence("; its size stays %d, so it will then remove an instance, which may be this one", e.Size)
		}
	}
	intent := adoption(target, slot, id)
	intent.ID, intent.CreatedAt, intent.StageAt = newIntentID(rand.NewChaCha8(e.in.Seed)), e.in.Now, e.in.Now
	e.Intents = slices.Concat(e.Intents, []fleet.Intent{intent})
	return message, nil
}
