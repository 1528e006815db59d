package plan

import "github.com/remuda/remuda/core/internal/fleet"

const (
	whyOutdated = "the revision is outdated"
	whyExpired  = "it has reached max_age"
)

// grounds says why a living instance should be replaced, or nothing if it should not.
func (p *pass) grounds(it *item, maintenance bool) string {
	switch {
	case it.mark.Replace:
		return "a replacement was asked for"
	case !it.current:
		return whyOutdated
	case p.expired(it) && (maintenance || it.draining()):
		return whyExpired
	default:
		return ""
	}
}

// expired reports an instance that has reached the maximum age. Up to a tenth is taken off each
// instance's age limit, so that those born together do not all go together.
func (p *pass) expired(it *item) bool {
	limit := p.group.Policy.MaxAge.Std()
	if limit == 0 || it.LaunchedAt.IsZero() || it.starting != nil {
		return false
	}
	return p.reached(it.LaunchedAt.Add(limit - durationShare(limit/10, scatter(it.ID, 0))))
}

// inMaintenance reports whether replacement for age may start now.
func (p *pass) inMaintenance() bool {
	window := p.group.Policy.Maintenance
	if window == nil {
		return true
	}
	open, next := window.At(p.now)
	if !next.IsZero() {
		p.wakeAt(next)
	}
	return open
}

func (p *pass) noteProtected(it *item, why string) {
	p.notes.protectedAiling = p.notes.protectedAiling || it.health == fleet.Unhealthy
	if why == whyOutdated {
		p.notes.protected = sentence("%s is outdated but protected; `remuda unprotect %s %s` lets the rollout finish", it.label(), p.group.Name, it.ID)
	} else if it.health == fleet.Unhealthy {
		p.notes.protected = sentence("%s is %s, but protected from repair", it.label(), p.ailment(it))
	}
}
