package plan

import (
	"slices"

	"github.com/remuda/remuda/core/internal/fleet"
)

// Command returns what a user's command makes of in.Group, which is in.Group itself if nothing changes,
// and a sentence for the user.
func Command(in Input, command fleet.Command, found *Found) (*fleet.Group, string, error) {
	g := *in.Group
	e := &edit{in: in, Group: &g, command: command}
	verb, known := map[fleet.Verb]func() (string, error){
		fleet.VerbScale: e.scale, fleet.VerbPause: e.pause, fleet.VerbResume: e.resume,
		fleet.VerbPromote: e.promote, fleet.VerbUndo: e.undo, fleet.VerbRestart: e.restart,
		fleet.VerbDestroy: e.destroy, fleet.VerbRelease: e.release,
		fleet.VerbReplace: e.replace, fleet.VerbProtect: e.protect, fleet.VerbUnprotect: e.protect,
		fleet.VerbAbandon: e.abandon, fleet.VerbAdopt: func() (string, error) { return e.adopt(found) },
	}[command.Verb]
	if !known {
		return nil, "", fleet.Refuse(fleet.ErrInvalid, "there is no command %q", command.Verb)
	}
	whileLeaving := []fleet.Verb{fleet.VerbDestroy, fleet.VerbRelease, fleet.VerbAbandon, fleet.VerbPause, fleet.VerbResume}
	if g.Life == fleet.Leaving && !slices.Contains(whileLeaving, command.Verb) {
		return nil, "", e.conflict("is being destroyed")
	}
	message, err := verb()
	if err != nil {
		return nil, "", err
	}
	if sameJSON(&g, in.Group) {
		return in.Group, message, nil
	}
	g.Generation = in.Group.Generation + 1
	return &g, message, nil
}

// edit is one command at work on its own copy of a group.
type edit struct {
	*fleet.Group
	in      Input
	command fleet.Command
}

func (e *edit) conflict(format string, args ...any) error {
	return fleet.Refuse(fleet.ErrConflict, "group %q %s", e.Name, sentence(format, args...))
}

func (e *edit) scale() (string, error) {
	size := e.command.Size
	switch {
	case e.Policy.Kind == fleet.Quorum:
		return "", e.conflict("is a quorum; change its members in the file and apply that")
	case e.Policy.Autoscale != nil:
		return "", e.conflict("is autoscaled between %d and %d; change min and max in the file and apply that", e.Policy.Autoscale.Min, e.Policy.Autoscale.Max)
	case size == nil || *size < 0 || *size > fleet.MaxSize:
		return "", fleet.Refuse(fleet.ErrInvalid, "a size is a whole number from 0 to %d", fleet.MaxSize)
	}
	message := sentence("scale %s from %d to %d", e.Name, e.Size, *size)
	e.Size, e.Scaled = *size, *size != e.Policy.Size
	return message, nil
}

func (e *edit) pause() (string, error) {
	e.Paused = true
	return sentence("pause %s: nothing is launched, repaired or removed until it is resumed", e.Name), nil
}

func (e *edit) resume() (string, error) {
	e.Paused, e.Rollout.Failure = false, ""
	return "resume " + e.Name, nil
}

func (e *edit) promote() (string, error) {
	if !e.Rolling() || e.Policy.Update.Canary == 0 {
		return "", e.conflict("has no canary to promote")
	}
	if e.Rollout.Failure != "" {
		return "", e.conflict("has a rollout that failed: %s", e.Rollout.Failure)
	}
	e.Rollout.Promoted = true
	return sentence("promote revision %d of %s", e.Target, e.Name), nil
}

func (e *edit) undo() (string, error) {
	earlier := e.Revision(e.command.Revision)
	if e.command.Revision == 0 {
		for _, revision := range e.Revisions {
			if revision.Number != e.Target && revision.Failure == "" {
				earlier = revision
			}
		}
		if e.Rolling() {
			earlier = e.Revision(e.Stable)
		}
	}
	if earlier == nil {
		return "", fleet.Refuse(fleet.ErrNotFound, "group %q has no such earlier revision; `remuda rollout history %[1]s` lists those that are kept", e.Name)
	}
	from := e.Target
	supersede(e.Group)
	goBack(e.Group, earlier, "undone", e.in.Now)
	if e.Target == from {
		return "", e.conflict("already has the templates of revision %d", earlier.Number)
	}
	e.Rollout.Promoted = e.Rolling()
	return sentence("take %s from revision %d back to %d", e.Name, from, e.Target), nil
}

func (e *edit) restart() (string, error) {
	next := *e.Revision(e.Target)
	for _, revision := range e.Revisions {
		next.Restart = max(next.Restart, revision.Restart)
	}
	// A ledger that was lost has forgotten restarts that the instances still show.
	for _, name := range e.Providers() {
		for _, i := range e.in.Views[name].Instances {
			next.Restart = max(next.Restart, fleet.RestartOf(i.Revision))
		}
	}
	next.Restart, next.Cause = next.Restart+1, "restarted"
	supersede(e.Group)
	retarget(e.Group, next, e.in.Now)
	return sentence("replace every instance of %s, within its update limits", e.Name), nil
}

func (e *edit) destroy() (string, error) {
	if i := slices.IndexFunc(e.Marks, func(mark fleet.Mark) bool { return mark.Protected }); i >= 0 {
		return "", e.conflict("has a protected instance; `remuda unprotect %s %s` first", e.Name, e.Marks[i].ID)
	}
	if e.Life == fleet.Active {
		supersede(e.Group)
	}
	e.Life, e.Paused, e.Provisional, e.Hold = fleet.Leaving, false, false, ""
	return sentence("destroy %s and its %s", e.Name, plural(len(e.present()), "instance", "instances")), nil
}

func (e *edit) release() (string, error) {
	for _, intent := range e.Intents {
		if intent.Stage == fleet.StageCreate || intent.Stage == fleet.StageDestroy {
			return "", e.conflict("has a provider call whose outcome is still open; wait for it, or `remuda abandon %s %s`", e.Name, intent.ID)
		}
		e.LastClosed = e.in.Now
	}
	message := sentence("forget %s, and leave its %s alone", e.Name, plural(len(e.present()), "instance", "instances"))
	supersede(e.Group)
	*e.Group = tombstone(e.Group)
	return message, nil
}
