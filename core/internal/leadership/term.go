package leadership

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/remuda/remuda/sdk/elector"
)

// Term is one spell of leadership, as the service sees it. Once ended, it never resumes.
type Term interface {
	// Number fences reads and writes of the ledger.
	Number() elector.Term
	// Context is cancelled as soon as the term ends. Its cause says why.
	Context() context.Context
	// Check returns nil while this core may act, and otherwise an error that wraps elector.ErrDeposed.
	// Call it right before each action: a core that wakes from a pause may run before its timers do.
	Check() error
	// Abdicate ends the term without waiting. The core resigns, and campaigns again after a pause.
	Abdicate(reason error)
}

var errNotRenewed = errors.New("the lease was not renewed in time")

type term struct {
	number elector.Term
	ctx    context.Context
	cancel context.CancelCauseFunc
	// doubt asks for a renewal ahead of time.
	doubt chan struct{}
	// resigned is closed after the first attempt to resign, whose result is resignErr.
	resigned  chan struct{}
	resignErr error

	mu sync.Mutex
	// The core acts until deadline, which leaves a third of the lease for clock drift and calls in flight.
	deadline, expiry time.Time
	alarm            *time.Timer // ends the term at deadline, whatever else hangs
	renewErr         error
}

func newTerm(ctx context.Context, number elector.Term) *term {
	t := &term{number: number, doubt: make(chan struct{}, 1), resigned: make(chan struct{})}
	t.ctx, t.cancel = context.WithCancelCause(ctx)
	return t
}

func (t *term) Number() elector.Term     { return t.number }
func (t *term) Context() context.Context { return t.ctx }
func (t *term) Abdicate(reason error)    { t.cancel(reason) }

func (t *term) Check() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.endIfOverdue()
	if reason := context.Cause(t.ctx); reason != nil {
		// The reason is not wrapped: its class describes some other call.
		return fmt.Errorf("%w: %s", elector.ErrDeposed, reason.Error())
	}
	return nil
}

// endIfOverdue needs mu.
func (t *term) endIfOverdue() {
	// The monotonic clock stands still while a host is suspended, so the wall clock gets a say too.
	now := time.Now()
	if t.deadline.IsZero() || now.Before(t.deadline) && now.Round(0).Before(t.deadline) {
		return
	}
	t.cancel(fmt.Errorf("%w: %w", errNotRenewed, cmp.Or(t.renewErr, errors.New("no answer from the elector"))))
}

// lapsed reports whether the last lease that the elector confirmed has run out.
func (t *term) lapsed() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return !time.Now().Before(t.expiry)
}

// renew asks the elector once, and moves the deadline on from the moment of asking.
func (t *term) renew(provider elector.Provider, timeout time.Duration) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(t.ctx, timeout)
	defer cancel()
	sent := time.Now()
	ttl, err := provider.Renew(ctx, t.number)
	if err == nil && ttl < time.Millisecond {
		err = fmt.Errorf("the elector granted a lease of only %s", ttl)
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	t.endIfOverdue()
	t.renewErr = err
	if errors.Is(err, elector.ErrDeposed) {
		t.cancel(fmt.Errorf("the elector refused to renew the lease: %w", err))
	}
	if deadline := sent.Add(ttl - ttl/3); err == nil && deadline.After(t.deadline) {
		t.deadline, t.expiry = deadline, sent.Add(ttl)
		t.setAlarm()
	}
	return ttl, err
}

// setAlarm needs mu.
func (t *term) setAlarm() {
	if t.alarm != nil {
		t.alarm.Reset(time.Until(t.deadline))
		return
	}
	t.alarm = time.AfterFunc(time.Until(t.deadline), func() { _ = t.Check() })
	context.AfterFunc(t.ctx, func() { t.alarm.Stop() })
}

// keepAlive renews until the term ends. Renewals overlap, so three get their chance before each
// deadline, and one that is stuck on a dead server holds up no other.
func (t *term) keepAlive(provider elector.Provider, ttl time.Duration) {
	ticker := time.NewTicker(ttl / 6)
	defer ticker.Stop()
	for {
		select {
		case <-t.ctx.Done():
			return
		case <-ticker.C:
		case <-t.doubt:
		}
		go t.renew(provider, ttl-ttl/3) //nolint:errcheck // The term keeps the result.
	}
}

func (t *term) renewSoon() {
	select {
	case t.doubt <- struct{}{}:
	default:
	}
}
