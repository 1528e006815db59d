package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
)

// Verb names a command on one group.
type Verb string

// The commands on one group.
const (
	VerbScale        Verb = "scale"
	VerbReplace      Verb = "replace"
	VerbAdopt        Verb = "adopt"
	VerbProtect      Verb = "protect"
	VerbUnprotect    Verb = "unprotect"
	VerbPause        Verb = "pause"
	VerbResume       Verb = "resume"
	VerbAbandon      Verb = "abandon"
	VerbPromote      Verb = "promote"
	VerbUndo         Verb = "undo"
	VerbRestart      Verb = "restart"
	VerbPrune        Verb = "prune"
	VerbDestroy      Verb = "destroy"
	VerbRelease      Verb = "release"
	VerbReboot       Verb = "reboot"
	VerbEnterStandby Verb = "enter-standby"
	VerbExitStandby  Verb = "exit-standby"
)

// Command is a user's order to one group. Each verb reads only its own fields.
type Command struct {
	Verb Verb `json:"-"`
	// Size is for scale.
	Size *int `json:"size,omitempty"`
	// Instance is for the commands on one instance.
	Instance string `json:"instance,omitempty"`
	// Force is for replace.
	Force bool `json:"force,omitempty"`
	// Member is for adopt.
	Member string `json:"member,omitempty"`
	// Intent is for abandon.
	Intent string `json:"intent,omitempty"`
	// Revision is for undo. Zero means the one before.
	Revision int `json:"revision,omitempty"`
	// Keep is for prune: how many earlier revisions stay.
	Keep int `json:"keep,omitempty"`
	// Change, unless zero, is that of a dry run's receipt. The command fails if the group has had another since.
	Change int64 `json:"change,omitempty"`
	// DryRun checks the command and says what it would do, for a prompt, without committing it.
	DryRun bool `json:"dry_run,omitempty"`
}

// The sorts of refusal, for errors.Is.
var (
	ErrInvalid  = errors.New("invalid")
	ErrNotFound = errors.New("not found")
	// ErrConflict is a request that the present state of things rules out.
	ErrConflict = errors.New("conflict")
	// ErrUnavailable is a request that changed nothing and may succeed later, such as with no leader.
	ErrUnavailable = errors.New("unavailable")
)

type refusal struct {
	sort    error
	message string
}

func (r refusal) Error() string { return r.message }
func (r refusal) Unwrap() error { return r.sort }

// Refuse returns an error of the given sort whose text is the message alone.
func Refuse(sort error, format string, args ...any) error {
	return refusal{sort: sort, message: fmt.Sprintf(format, args...)}
}

// Problem is a plugin's objection to a template, or a setting that its plugin cannot serve.
type Problem struct {
	Group string `json:"group"`
	Slot  string `json:"slot,omitempty"`
	// Field is a dotted path in the template, or empty for the whole.
	Field string `json:"field,omitempty"`
	// Setting, unless empty, is the dotted path in the group that is at fault instead.
	Setting string `json:"setting,omitempty"`
	Message string `json:"message"`
}

// Path returns the dotted path in the group that is at fault.
func (p Problem) Path() string {
	return cmp.Or(p.Setting, strings.TrimSuffix("template."+p.Field, "."))
}

// Problems is an ErrInvalid that a client can point at lines of its files.
type Problems []Problem

func (p Problems) Error() string {
	lines := make([]string, len(p))
	for i, problem := range p {
		lines[i] = fmt.Sprintf("group %q: %s: %s", problem.Group, problem.Path(), problem.Message)
	}
	return strings.Join(lines, "\n")
}

func (p Problems) Unwrap() error { return ErrInvalid }
