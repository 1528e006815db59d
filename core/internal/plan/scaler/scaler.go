// Package scaler says how a scaler differs from its definition, as proposals.
package scaler

import (
	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/budget"
	"github.com/remuda/remuda/core/internal/plan/index"
	"github.com/remuda/remuda/core/internal/plan/rollout"
)

// scaler sorts a scaler's instances into those to remove, those to replace and those to keep.
type scaler struct {
	budget.Input
	review      budget.Reviewer
	rollout     *rollout.Rollout
	limit       rollout.Limit
	maintenance bool

	// out holds the instances that are not kept although their class is, and outOf counts them by class.
	out   map[*index.Instance]bool
	outOf map[index.Class]int
	// coming counts, by placement, the instances that are launched to be kept but not listed yet.
	coming      map[string]int
	comingTotal int
	stock       map[*fleet.Slot]int
	// replacing is why an instance is to be replaced, if any is.
	replacing cause.Code
}

// Propose proposes what would bring a scaler to its size, revision and health.
func Propose(in budget.Input, r *rollout.Rollout, maintenance bool, review budget.Reviewer) {
	s := &scaler{
		Input: in, review: review, rollout: r, limit: r.Limit(), maintenance: maintenance,
		out: map[*index.Instance]bool{}, outOf: map[index.Class]int{}, coming: map[string]int{},
	}
	s.countComing()
	s.removeBroken()
	s.replace()
	s.reboot()
	switch vacancies := s.vacancies(); {
	case vacancies < 0:
		s.removeSurplus(-vacancies)
	case vacancies > 0:
		s.fill(vacancies)
	default:
		s.rebalance()
	}
}

func (s *scaler) countComing() {
	for intent := range s.Store.Working() {
		if count := s.Index.Unlisted(intent); count > 0 && (intent.Kind == fleet.Launch || intent.Kind == fleet.Adoption) {
			if origin := s.Index.OfLaunch(&intent.Intent); origin.Current || origin.OnStable && s.limit != rollout.Open {
				s.coming[intent.Slot] += count
				s.comingTotal += count
			}
		}
	}
}

// whyReplace says why the instances of a class are to be replaced now. Within a limit, being outdated is not
// enough, unless they are of a third revision and serve nobody.
func (s *scaler) whyReplace(c index.Class) cause.Code {
	if s.limit != rollout.Open && (c.OnStable || s.review.Worth(c) != budget.Nothing) {
		c.Current = true
	}
	return budget.WhyReplace(c, s.maintenance)
}

func (s *scaler) stale(c index.Class) bool { return c.Living() && s.whyReplace(c) != "" }

// pinned reports an instance that keeps its place whatever speaks against it, and so gets no substitute.
func pinned(c index.Class) bool { return budget.Shielded(c) && !c.Ends() }

func (s *scaler) kept(c index.Class) bool {
	return c.Living() && (pinned(c) || s.whyReplace(c) == "")
}

// count is Index.Count, less the instances that are out.
func (s *scaler) count(match func(index.Class) bool) int {
	count := s.Index.Count(match)
	for c, out := range s.outOf {
		if match(c) {
			count -= out
		}
	}
	return count
}

func (s *scaler) takeOut(it *index.Instance) {
	s.out[it] = true
	s.outOf[it.Class]++
}

func (s *scaler) vacancies() int { return s.Store.Size - s.count(s.kept) - s.comingTotal }

// held counts, by placement, the instances that are there or coming to stay.
func (s *scaler) held() map[string]int {
	held := map[string]int{}
	for name, count := range s.coming {
		held[name] = count
	}
	for c, count := range s.Index.Classes() {
		if s.kept(c) && c.Placement != nil {
			held[c.Placement.Name] += count - s.outOf[c]
		}
	}
	return held
}
