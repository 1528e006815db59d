package simulation

import (
	"context"
	"strconv"

	"github.com/remuda/remuda/core/internal/command"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/elector"
)

const gateCommand = "score"

// score is what the gate's command comes up with.
type score string

const (
	good     score = "is within bounds"
	bad      score = "is out of bounds"
	noData   score = "has no data"
	unusable score = "cannot be read"
)

// gate is the metric behind a group's gate.
type gate struct {
	// Until upsetUntil it gives upset, whatever the revision.
	upset      score
	upsetUntil moment
	scorings   []scoring
}

// scoring is one run of the gate's command.
type scoring struct {
	span
	term elector.Term
	// revision is nil if the user cannot tell which templates its number stands for.
	revision *revision
	score    score
}

func (s scoring) mayBeOf(image int) bool { return s.revision == nil || s.revision.hasImage(image) }

func (g *group) upsetGate(d dice) {
	g.upset = pick(d, bad, bad, noData, unusable)
	g.upsetUntil = g.now() + d.upTo(pick(d, 2*gateInterval, 2*deadline))
	g.note("fault: the gate of %s %s, until %.3f", g.name, g.upset, g.upsetUntil.Seconds())
}

func (p *process) readGate(ctx context.Context, g *group, revision string) (command.Output, error) {
	s := scoring{span: instant(p.now()), score: good}
	p.locked(func() { s.term = p.term })
	if err := p.travel(ctx, gateCommand); err != nil {
		return command.Output{}, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	number, _ := strconv.Atoi(revision) // no revision has the number 0
	s.to, s.revision = p.now(), g.wish().life.numbered[number]
	has := func(f flaw) bool {
		return s.revision != nil && s.revision.has(func(s slot) bool { return s.template.Flaw == f })
	}
	switch {
	case p.now() < g.upsetUntil && (g.upset != bad || !has(unmeasured)):
		s.score = g.upset
	case has(regresses):
		s.score = bad
	case has(unmeasured) && g.onNoData == fleet.NoDataPasses && number%2 == 0:
		s.score = unusable // which must not pass even here
	case has(unmeasured):
		s.score = noData
	}
	g.scorings = append(g.scorings, s)
	p.note("gate: revision %d of %s %s", number, g.name, s.score)
	outputs := map[score][]string{good: {"1", "1.5", "2"}, bad: {"0.99", "2.01"}, noData: {"", "NaN"}, unusable: {"1 2", "fine"}}
	d := p.dice("scores")
	if s.score == unusable && d.chance(0.5) {
		return command.Output{Stdout: "1.5"}, errExit
	}
	return command.Output{Stdout: pick(d, outputs[s.score]...)}, nil
}

func (r release) passing(s scoring) bool {
	return s.score == good || s.score == noData && r.onNoData == fleet.NoDataPasses
}

func (r release) failing(s scoring) bool {
	return s.score == bad || s.score != good && r.onNoData == fleet.NoDataFails
}
