package plan

import (
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
)

// Pass decides what to do next about a group.
func Pass(in Input) Output {
	p := newPass(in)
	if p.checkProviders() {
		p.readAnswers()
		p.survey()
		p.inheritSize()
		p.advanceStarts()
		p.advanceRemovals()
		p.advanceAdoptions()
		p.judge()
		p.decide()
		p.keepRecords()
	}
	return p.output()
}

// pass is the working state of one call of Pass.
type pass struct {
	in     Input
	now    time.Time
	group  fleet.Group
	memory Memory
	// intents are this pass's own copies. A closed one has no stage.
	intents        []*fleet.Intent
	target, stable *fleet.Revision
	indexes        map[*fleet.Revision]map[string]int
	random         *rand.ChaCha8

	sources []*source
	// frozen forbids every task and every new intent.
	frozen bool

	surveyed bool
	items    []*item
	// bystanders carry the group's tags but are none of its business.
	bystanders []*item
	// named finds the items that intents, marks and the roster speak of.
	named map[fleet.Ref]*item
	// unsure reports an instance whose health is about to be settled one way or the other.
	unsure bool
	// breakerOpen reports that too many instances are unhealthy for their probes to be believed.
	breakerOpen bool

	victims []victim
	notes   notes
	out     Output
}

func newPass(in Input) *pass {
	p := &pass{
		in: in, now: in.Now, group: *in.Group,
		memory:  in.Memory.next(in),
		target:  in.Group.Revision(in.Group.Target),
		stable:  in.Group.Revision(in.Group.Stable),
		indexes: map[*fleet.Revision]map[string]int{},
		frozen:  in.Group.Paused || in.Group.Hold != "" || in.Group.Provisional,
	}
	intents := slices.Clone(in.Group.Intents)
	p.intents = make([]*fleet.Intent, len(intents))
	for i := range intents {
		p.intents[i] = &intents[i]
	}
	return p
}

// decide opens the intents that bring the group closer to what it wants.
func (p *pass) decide() {
	if p.group.Provisional {
		p.vetProvisional()
		return
	}
	if p.frozen || !p.settled() {
		return
	}
	if p.group.Life == fleet.Leaving {
		p.tearDown()
	} else {
		if !p.steerRollout() {
			return
		}
		p.adoptUntagged()
		if p.group.Policy.Kind == fleet.Quorum {
			p.holdQuorum()
		} else {
			p.holdScaler()
		}
	}
	p.commitRemovals()
}

func (p *pass) output() Output {
	p.group.Intents = nil
	for _, intent := range p.intents {
		if intent.Stage != "" {
			p.group.Intents = append(p.group.Intents, *intent)
		}
	}
	p.report()
	p.out.Group, p.out.Memory = p.in.Group, p.memory
	if !reflect.DeepEqual(&p.group, p.in.Group) {
		p.out.Group = new(p.group)
		p.wakeAt(p.now) // one step often makes way for the next
	}
	return p.out
}

// open records a new intent.
func (p *pass) open(intent fleet.Intent) *fleet.Intent {
	if p.random == nil {
		p.random = rand.NewChaCha8(p.in.Seed)
	}
	intent.ID = newIntentID(p.random)
	intent.CreatedAt, intent.StageAt = p.now, p.now
	p.intents = append(p.intents, &intent)
	return &intent
}

func newIntentID(random *rand.ChaCha8) string {
	var id [16]byte
	_, _ = random.Read(id[:]) // ChaCha8 never fails
	return hex.EncodeToString(id[:])
}

func (p *pass) advance(intent *fleet.Intent, stage fleet.Stage) {
	intent.Stage, intent.StageAt = stage, p.now
}

func (p *pass) close(intent *fleet.Intent) {
	if intent.Stage != fleet.StagePrepare && intent.Stage != fleet.StageCreate {
		p.group.LastClosed = p.now
	}
	intent.Stage = ""
}

// each visits the intents that are at the given stage.
func (p *pass) each(stage fleet.Stage, visit func(*fleet.Intent)) {
	for _, intent := range p.intents {
		if intent.Stage == stage {
			visit(intent)
		}
	}
}

// reached reports whether a time has come, and if not asks for a pass when it does.
func (p *pass) reached(t time.Time) bool {
	if !p.now.Before(t) {
		return true
	}
	p.wakeAt(t)
	return false
}

func (p *pass) wakeAt(t time.Time) {
	if p.out.WakeAt.IsZero() || t.Before(p.out.WakeAt) {
		p.out.WakeAt = t
	}
}

func (p *pass) event(level fleet.Level, kind, instanceID, format string, args ...any) {
	p.out.Events = append(p.out.Events, fleet.Event{
		Time: p.now, Level: level, Type: kind, Group: p.group.Name, Instance: instanceID,
		Message: fmt.Sprintf(format, args...),
	})
}
