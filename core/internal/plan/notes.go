package plan

import (
	"fmt"
	"strings"

	"github.com/remuda/remuda/core/internal/fleet"
)

// maxWarnings bounds the warnings in a status.
const maxWarnings = 20

// gravity ranks the reasons that a pass comes across. The gravest is the one that status gives.
type gravity int

const (
	waiting gravity = iota + 1
	troubled
	unobserved
	stuck
)

type note struct {
	gravity gravity
	text    string
}

// notes is what a pass has found worth telling.
type notes struct {
	gravest  note
	byIntent map[*fleet.Intent]note
	warnings []string

	// held is why no intent may be opened yet.
	held string
	// breaker and protected need a person only if nothing else is going on.
	breaker, protected string
	// protectedAiling reports a protected instance that is unhealthy, and so may hold up all the others.
	protectedAiling   bool
	rolloutFailure    string
	awaitingPromotion bool
	// replacing counts the living instances that are to be replaced.
	replacing int
}

func (p *pass) note(g gravity, format string, args ...any) {
	if g > p.notes.gravest.gravity {
		p.notes.gravest = note{g, sentence(format, args...)}
	}
}

func (p *pass) wait(format string, args ...any)    { p.note(waiting, format, args...) }
func (p *pass) trouble(format string, args ...any) { p.note(troubled, format, args...) }
func (p *pass) blind(format string, args ...any)   { p.note(unobserved, format, args...) }
func (p *pass) block(format string, args ...any)   { p.note(stuck, format, args...) }

func (p *pass) noteOn(intent *fleet.Intent, g gravity, format string, args ...any) {
	if p.notes.byIntent == nil {
		p.notes.byIntent = map[*fleet.Intent]note{}
	}
	if g >= p.notes.byIntent[intent].gravity {
		p.notes.byIntent[intent] = note{g, sentence(format, args...)}
	}
}

func (p *pass) isNoted(intent *fleet.Intent) bool { return p.notes.byIntent[intent].gravity > 0 }

func (p *pass) waitOn(intent *fleet.Intent, format string, args ...any) {
	p.noteOn(intent, waiting, format, args...)
}

func (p *pass) troubleOn(intent *fleet.Intent, format string, args ...any) {
	p.noteOn(intent, troubled, format, args...)
}

func (p *pass) blockOn(intent *fleet.Intent, format string, args ...any) {
	p.noteOn(intent, stuck, format, args...)
}

func (p *pass) warn(format string, args ...any) {
	if len(p.notes.warnings) < maxWarnings {
		p.notes.warnings = append(p.notes.warnings, sentence(format, args...))
	}
}

// describe names what an intent is about.
func (p *pass) describe(intent *fleet.Intent) string {
	quorum := p.group.Policy.Kind == fleet.Quorum
	switch {
	case quorum && intent.Kind != fleet.Launch && len(intent.Instances) == 1:
		return intent.Slot + " (" + intent.Instances[0] + ")"
	case quorum:
		return intent.Slot
	case intent.Kind == fleet.Launch:
		return plural(intent.Count, "instance", "instances") + p.inSlot(intent.Slot)
	default:
		return some(intent.Instances)
	}
}

// inSlot names a member or placement, to follow a noun or verb.
func (p *pass) inSlot(name string) string {
	switch {
	case name == "":
		return ""
	case p.group.Policy.Kind == fleet.Quorum:
		return " for " + name
	default:
		return " in placement " + name
	}
}

func sentence(format string, args ...any) string { return fmt.Sprintf(format, args...) }

func plural(count int, one, many string) string {
	if count == 1 {
		return "1 " + one
	}
	return sentence("%d %s", count, many)
}

// some names the first few of a list.
func some(names []string) string {
	const shown = 3
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return sentence("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}
