package health

import (
	"runtime"
	"time"

	"github.com/remuda/remuda/core/internal/cause"
)

const (
	// burstWindow is how long a probe counts toward a burst. One that takes longer is waiting, not working.
	burstWindow = 100 * time.Millisecond
	// maxLag is how long a goroutine may wait for its turn before the core counts as too busy for another burst.
	maxLag = burstWindow / 4
	// shareOfFree is how many times the free slots one lane may hold, so that there are some left for the others.
	shareOfFree = 4
)

// pool shares out the room for probes in flight, of one kind, among the lanes of all sets.
type pool struct {
	prober *Prober
	// size bounds the probes in flight. burst bounds those that have only just begun, so that they do not
	// spend their timeouts waiting for the core's own processors.
	size, burst int
	// shortage is the cause to give when it is full.
	shortage cause.Code

	prompt, hung turns
	// young counts the probes in flight that began since windowAt.
	young    int
	windowAt moment
	timer    *time.Timer
}

// turns holds the lanes that have a probe due, in the order that they are served, and counts their kind's probes in flight.
type turns struct {
	waiting []*lane
	held    int
}

// lane holds a set's targets of one kind while they are not being probed. Those whose latest probe hung have
// a lane of their own, so that the others never queue behind them.
type lane struct {
	set  *Set
	pool *pool
	// turns is the pool's prompt or hung.
	turns   *turns
	queue   queue
	held    int
	waiting bool
}

func (l *lane) hasDue(now moment) bool { return len(l.queue) > 0 && l.queue[0].turn() <= now }

// join has a lane served, if it has a probe due.
func (l *lane) join(now moment) {
	if !l.waiting && l.hasDue(now) {
		l.waiting, l.turns.waiting = true, append(l.turns.waiting, l)
	}
}

func (p *pool) free() int { return p.size - p.prompt.held - p.hung.held }

func (p *pool) admits(l *lane) bool { return l.held < shareOfFree*p.free() }

// cramped reports whether a lane is short of slots, and not just of time.
func (p *pool) cramped(l *lane) bool {
	return !p.admits(l) || l.turns == &p.hung && p.hung.held >= p.maxHung()
}

func (p *pool) maxHung() int { return p.size - p.size/4 }

// serve starts as many of the due probes as there is room for. Targets that hang are sure of a quarter of
// the pool and of a burst, and never get more than three quarters of the pool.
func (p *pool) serve(now moment) {
	if now-p.windowAt >= burstWindow && p.timer == nil {
		p.windowAt, p.young = now, 0
	}
	p.serveInTurn(&p.hung, min(p.size/4, p.hung.held+p.burst/4-p.young), now)
	p.serveInTurn(&p.prompt, p.size, now)
	p.serveInTurn(&p.hung, p.maxHung(), now)
	if p.young >= p.burst && p.timer == nil {
		p.endBurstAt(p.windowAt+burstWindow, now)
	}
}

// endBurstAt lets another burst begin, unless the core is by then too busy to notice in time. Its probes are
// then slow for want of a processor, and more of them would starve the supervisors.
func (p *pool) endBurstAt(due, now moment) {
	p.timer = time.AfterFunc(due-now, func() {
		runtime.Gosched() // a timer's goroutine jumps the queue that it is to measure
		p.prober.mu.Lock()
		defer p.prober.mu.Unlock()
		if now := p.prober.now(); now-due > maxLag {
			p.endBurstAt(now+burstWindow, now)
		} else {
			p.timer = nil
			p.serve(now)
		}
	})
}

func (p *pool) serveInTurn(t *turns, limit int, now moment) {
	for refused := 0; refused < len(t.waiting) && t.held < limit && p.free() > 0 && p.young < p.burst; {
		l := t.waiting[0]
		t.waiting[0], t.waiting, l.waiting = nil, t.waiting[1:], false
		switch {
		case !l.hasDue(now):
		case p.admits(l):
			l.held, t.held, p.young, refused = l.held+1, t.held+1, p.young+1, 0
			l.set.start(l, now)
		default:
			refused++
		}
		if l.join(now); !l.waiting {
			l.set.arm(now)
		}
	}
}

// release takes back the slot of a probe that has ended.
func (p *pool) release(l *lane, began moment) {
	l.held--
	l.turns.held--
	if began >= p.windowAt && p.young > 0 {
		p.young--
	}
}
