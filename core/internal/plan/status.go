package plan

import (
	"cmp"
	"slices"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/instance"
)

// maxShownIntents bounds the intents in a status. The oldest, and so the likeliest to be stuck, are shown.
const maxShownIntents = 100

// Unobserved returns the status of a group that no pass has described yet.
func Unobserved(g *fleet.Group, reason string) fleet.GroupStatus {
	return fleet.GroupStatus{
		Name: g.Name, Kind: g.Policy.Kind, Phase: fleet.Unknown, Reason: reason, Revision: g.Target,
		Generation: g.Generation, Change: g.Change, Reverted: g.Reverted, Desired: g.Desired(),
		Intents: []fleet.IntentStatus{},
	}
}

// tally counts a group's instances.
type tally struct {
	// present counts all that exist, and perfect those that are in service and need nothing done.
	present, perfect int
	outdated         int
	// ailing is the first instance that is not in service and has no intent to explain why.
	ailing *item
}

func (p *pass) report() {
	status := Unobserved(&p.group, "")
	status.ObservedGeneration = p.in.Group.Generation
	if p.group.Scaled {
		status.SizeReason = sentence("set by `remuda scale`; the file says %d", p.group.Policy.Size)
	}
	var count tally
	if p.surveyed {
		count = p.tally(&status)
		status.ObservedAt = p.observedAt()
		status.Placements = p.placementStatus()
		p.out.Instances = p.instanceStatus
	}
	if p.group.Rolling() {
		status.Rollout = &fleet.RolloutStatus{From: p.group.Stable, To: p.group.Target, Canary: p.group.Policy.Update.Canary}
	}
	status.Intents = p.intentStatus()
	status.Phase, status.Reason = p.phase(status, count)
	if status.Phase == fleet.Updating && p.notes.awaitingPromotion && len(p.group.Intents) == 0 && len(p.victims) == 0 {
		status.Rollout.AwaitingPromotion = true
		status.Reason = sentence("the canary is healthy; `remuda rollout promote %s` goes on, and `remuda rollout undo %[1]s` goes back", p.group.Name)
	}
	status.Warnings = p.notes.warnings
	p.out.Status = status

	if status.Phase == fleet.Blocked && p.memory.blockedOn == "" {
		p.event(fleet.Warning, "blocked", "", "%s", status.Reason)
		p.memory.blockedOn = status.Reason
	} else if status.Phase == fleet.Steady {
		p.memory.blockedOn = ""
	}
}

func (p *pass) tally(status *fleet.GroupStatus) tally {
	var count tally
	for _, it := range p.items {
		if it.gone() {
			continue
		}
		count.present++
		if it.State == instance.Running && !it.Missing && !it.accepted {
			status.Running++
		}
		if it.Dead() || it.removal != nil {
			continue
		}
		if it.health == fleet.Healthy {
			status.Healthy++
		}
		if it.current {
			status.UpToDate++
		} else if it.slot != nil || p.group.Policy.Kind == fleet.Scaler {
			count.outdated++
		}
		if it.standing == available && it.current && !it.mark.Replace {
			count.perfect++
		} else if it.standing != available && it.starting == nil && (count.ailing == nil || it.ID < count.ailing.ID) {
			count.ailing = it
		}
	}
	return count
}

func (p *pass) phase(status fleet.GroupStatus, count tally) (fleet.Phase, string) {
	gravest, idle := p.notes.gravest, len(p.group.Intents) == 0 && len(p.victims) == 0
	switch {
	case p.group.Hold != "":
		return fleet.Blocked, p.group.Hold
	case gravest.gravity == unobserved:
		return fleet.Unknown, gravest.text
	case p.group.Paused && p.surveyed:
		return fleet.Paused, sentence("nothing changes until `remuda resume %s`", p.group.Name)
	case gravest.gravity == stuck:
		return fleet.Blocked, gravest.text
	case p.group.Life != fleet.Active:
		return fleet.Destroying, cmp.Or(gravest.text, p.notes.held, "making sure that nothing is left")
	case p.notes.breaker != "" && (p.stalled() || count.outdated == 0):
		return fleet.Blocked, p.notes.breaker
	case p.notes.protected != "" && p.stalled() && (p.notes.replacing == 0 || p.notes.protectedAiling):
		return fleet.Blocked, p.notes.protected
	}

	whole := count.perfect == status.Desired && count.present == status.Desired && p.membersDistinct()
	if whole && idle && gravest.gravity == 0 && !p.group.Rolling() && !p.in.Group.Provisional && p.notes.replacing == 0 {
		return fleet.Steady, ""
	}
	reason := cmp.Or(gravest.text, p.notes.held)
	if count.ailing != nil && gravest.gravity <= waiting && idle {
		reason = sentence("%s is %s", count.ailing.label(), p.ailment(count.ailing))
	}
	if p.group.Rolling() || count.outdated > 0 {
		return fleet.Updating, cmp.Or(reason, sentence("%d of %d instances are up to date", status.UpToDate, status.Desired))
	}
	return fleet.Converging, cmp.Or(reason, "deciding on the next step")
}

// stalled reports that nothing is under way but launches that are past their deadline.
func (p *pass) stalled() bool {
	return len(p.victims) == 0 && !slices.ContainsFunc(p.intents, func(intent *fleet.Intent) bool { return intent.Stage != "" && !p.overdue(intent) })
}

// membersDistinct reports that no twin is making up for a missing member.
func (p *pass) membersDistinct() bool {
	if p.group.Policy.Kind != fleet.Quorum {
		return true
	}
	index, seen := p.indexOf(p.target), make([]bool, len(p.target.Slots))
	for _, it := range p.items {
		if i := index[it.Member]; !it.gone() {
			if seen[i] {
				return false
			}
			seen[i] = true
		}
	}
	return true
}

// intentStatus describes the open intents, and offers what they wait on as the group's reason.
func (p *pass) intentStatus() []fleet.IntentStatus {
	statuses := []fleet.IntentStatus{}
	var gravest note
	for _, intent := range p.intents {
		if intent.Stage == "" {
			continue
		}
		noted := p.notes.byIntent[intent]
		if noted.gravity > gravest.gravity {
			gravest = note{noted.gravity, sentence("%s %s: %s", intentVerbs[intent.Kind], p.describe(intent), noted.text)}
		}
		if len(statuses) < maxShownIntents {
			statuses = append(statuses, fleet.IntentStatus{
				ID: intent.ID, Kind: string(intent.Kind), Stage: string(intent.Stage), Slot: intent.Slot,
				Count: cmp.Or(len(intent.Instances), intent.Count), CreatedAt: intent.CreatedAt, Waiting: cmp.Or(noted.text, "waiting for its turn"),
			})
		}
	}
	if gravest.gravity >= p.notes.gravest.gravity && p.notes.gravest.gravity < unobserved {
		p.notes.gravest = gravest
	}
	return statuses
}

var intentVerbs = map[fleet.IntentKind]string{
	fleet.Launch: "launching", fleet.Removal: "removing", fleet.Restore: "restoring", fleet.Adoption: "adopting",
}

func (p *pass) placementStatus() []fleet.PlacementStatus {
	if p.group.Policy.Kind == fleet.Quorum || p.target.Slots[0].Name == "" {
		return nil
	}
	held := map[*fleet.Slot]int{}
	for _, it := range p.items {
		if !it.Dead() && !it.doomed() {
			held[it.slot]++
		}
	}
	placements := make([]fleet.PlacementStatus, len(p.target.Slots))
	for i := range placements {
		slot := &p.target.Slots[i]
		placements[i] = fleet.PlacementStatus{Name: slot.Name, Provider: slot.Provider, Priority: slot.Priority, Instances: held[slot]}
		if refused := p.memory.refusals[slot.Name]; !p.reached(refused.until) {
			placements[i].Problem, placements[i].RestsUntil = refused.Message, refused.until
		}
	}
	return placements
}

// instanceStatus only reads the finished pass, so it may be called later and from any goroutine.
func (p *pass) instanceStatus() []fleet.InstanceStatus {
	items := slices.DeleteFunc(slices.Concat(p.items, p.bystanders), (*item).gone)
	slices.SortFunc(items, func(a, b *item) int { return cmp.Or(cmp.Compare(a.Member, b.Member), olderFirst(a, b)) })
	statuses := make([]fleet.InstanceStatus, len(items))
	for i, it := range items {
		// A new leader's silence is no bad news, or every failover would empty discovery until its first probes.
		unprobed := it.health == fleet.HealthUnknown && !it.Missing && !it.failing
		status := fleet.InstanceStatus{
			ID: it.ID, Member: it.Member, Address: it.Address, Port: it.Port, State: string(it.State),
			Health: cmp.Or(it.health, fleet.HealthUnknown), Revision: it.revision, Name: it.Name, Provider: it.source.name,
			Protected: it.mark.Protected, LaunchedAt: it.LaunchedAt, CPUs: it.CPUs, MemoryMB: it.MemoryMB,
			InService: (it.health == fleet.Healthy || unprobed) && it.starting == nil && it.removal == nil,
		}
		if p.group.Policy.Kind == fleet.Scaler {
			if status.Placement = it.Placement; it.current {
				status.Placement = it.slot.Name
			}
		}
		switch {
		case it.draining():
			status.State, status.Detail = "draining", it.removal.Why
		case it.doomed():
			status.State, status.Detail = "destroying", it.removal.Why
		case it.failing || it.health != fleet.Healthy && it.health != "":
			status.Detail = p.ailment(it)
		}
		statuses[i] = status
	}
	return statuses
}

// Overtaken returns a status as it reads now that the group may have changed since it was observed.
func Overtaken(status fleet.GroupStatus, g *fleet.Group) fleet.GroupStatus {
	if status.ObservedGeneration == g.Generation && status.Desired == g.Desired() {
		return status
	}
	status.Generation, status.Change, status.Reverted = g.Generation, g.Change, g.Reverted
	status.Revision, status.Desired, status.Rollout = g.Target, g.Desired(), nil
	status.Phase, status.Reason = fleet.Converging, "a change has just been committed"
	switch {
	case g.Paused:
		status.Phase = fleet.Paused
	case g.Life == fleet.Leaving:
		status.Phase = fleet.Destroying
	}
	return status
}
