// Package describe puts causes and differences into words. All of the planner's prose is here.
package describe

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
)

// Cause returns the sentence for a cause in a group, or nothing for no cause.
func Cause(g *fleet.Group, c cause.Cause) string {
	sentence := cmp.Or(reasons[c.Code], statuses[c.Code], requests[c.Code], string(c.Code))
	return os.Expand(sentence, func(name string) string { return particular(g, c, name) })
}

// Refusal returns the error, of one of fleet's sorts, for a request that is refused.
func Refusal(sort error, g *fleet.Group, c cause.Cause) error {
	err := fleet.Refuse(sort, "%s", Cause(g, c))
	if mentions := c.Mentions(); len(mentions) > 0 {
		return fleet.MentionError{Err: err, Mentions: mentions}
	}
	return err
}

// doings is by the kind of an intent or, for a removal that destroys nothing, its stage.
var doings = map[fleet.IntentKind]string{
	fleet.IntentKind(fleet.StageDrain): "draining",
	fleet.Launch:                       "launching", fleet.Removal: "removing", fleet.Restore: "restoring", fleet.Adoption: "adopting",
	fleet.Handover: "handing over from", fleet.Stop: "stopping", fleet.Reboot: "rebooting", fleet.Reconfiguration: "reconfiguring",
}

// particular returns what $name stands for in a sentence.
func particular(g *fleet.Group, c cause.Cause, name string) string {
	switch name {
	case "group":
		return g.Name
	case "kind":
		return string(g.Policy.Kind)
	case "id":
		return c.ID
	case "ids":
		return some(c.IDs)
	case "groups":
		return some(c.Groups)
	case "through":
		return strings.TrimSuffix(", through "+some(c.Groups), ", through ")
	case "member":
		return c.Member
	case "instance":
		return label(c.Member, c.ID)
	case "subject":
		return subject(g, c)
	case "slot":
		return c.Slot
	case "where":
		return where(g, c.Slot)
	case "provider":
		return c.Provider
	case "other":
		return c.Other
	case "hook":
		if c.Name == "" {
			return c.Other + " hook"
		}
		return c.Other + " hook " + strconv.Quote(c.Name)
	case "hooked":
		return cmp.Or(c.Member, c.ID, "a new instance")
	case "fit":
		if target := g.Revision(g.Target); target != nil && len(target.Slots) > 0 && target.Slots[0].Checks[fleet.Ready] != nil {
			return "healthy and ready"
		}
		return "healthy"
	case "quoted":
		return strconv.Quote(cmp.Or(c.Other, c.ID))
	case "doing":
		return doings[fleet.IntentKind(c.Other)]
	case "count":
		return strconv.Itoa(c.Count)
	case "instances":
		return plural(c.Count, "instance", "instances")
	case "instances_are":
		return plural(c.Count, "instance is", "instances are")
	case "instances_were":
		return plural(c.Count, "instance was", "instances were")
	case "existing":
		return plural(c.Count, "existing instance", "existing instances")
	case "of":
		return strconv.Itoa(c.Of)
	case "revision":
		return strconv.Itoa(c.Revision)
	case "date":
		return c.At.UTC().Format("2006-01-02 15:04:05 UTC")
	case "at":
		return c.At.UTC().Format("15:04:05 UTC")
	case "wait":
		return c.Wait.String()
	case "detail":
		return c.Detail
	case "also":
		return strings.TrimSuffix(": "+c.Detail, ": ")
	case "and":
		return strings.TrimSuffix(", and "+particular(g, c, "because"), ", and ")
	case "because":
		return Cause(g, *cmp.Or(c.Because, &cause.Cause{}))
	default:
		return "$" + name
	}
}

func label(member, id string) string {
	if member != "" {
		return member + " (" + id + ")"
	}
	return id
}

// subject names what an intent is about.
func subject(g *fleet.Group, c cause.Cause) string {
	switch quorum := g.Policy.Kind == fleet.Quorum; {
	case quorum && len(c.IDs) == 1:
		return label(c.Slot, c.IDs[0])
	case quorum:
		return c.Slot
	case len(c.IDs) == 0:
		return plural(c.Count, "instance", "instances") + where(g, c.Slot)
	default:
		return some(c.IDs)
	}
}

// where names a member or placement, to follow a noun or verb.
func where(g *fleet.Group, slot string) string {
	switch {
	case slot == "":
		return ""
	case g.Policy.Kind == fleet.Quorum:
		return " for " + slot
	default:
		return " in placement " + slot
	}
}

func plural(count int, one, many string) string {
	if count == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", count, many)
}

// some names the first few of a list.
func some(names []string) string {
	const shown = 3
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}
