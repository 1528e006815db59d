package hetzner

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/remuda/remuda/sdk"
)

const (
	// defaultLimit is a project's requests in an hour, until a reply says otherwise.
	defaultLimit   = 3600
	requestTimeout = time.Minute
)

// priority says how a request fares when the allowance runs low.
type priority struct {
	// reserve is the share of the allowance that it leaves to others, and patience how long it waits for that.
	reserve  float64
	patience time.Duration
}

// The core does nothing without lists. New servers come last, so that those under way can be finished in time.
var (
	listing   = priority{reserve: 0.005, patience: 5 * time.Minute}
	ordinary  = priority{reserve: 0.025, patience: 2 * time.Minute}
	launching = priority{reserve: 0.1, patience: 30 * time.Second}
)

type priorityKey struct{}

func withPriority(ctx context.Context, p priority) context.Context {
	return context.WithValue(ctx, priorityKey{}, p)
}

// pacer is a transport that keeps within the project's rate limit, which it learns from replies.
type pacer struct {
	next   *http.Client
	limit  *sdk.RateLimit
	hourly atomic.Int64
	// The core asks for lists, and after pending work, as often as it likes. These keep either from taking all.
	lists, polls *ration
}

func newPacer(transport http.RoundTripper) *pacer {
	p := &pacer{
		next: &http.Client{
			Transport: transport, Timeout: requestTimeout,
			CheckRedirect: func(*http.Request, []*http.Request) error { return errors.New("the endpoint redirects") },
		},
		limit: sdk.NewRateLimit(defaultLimit, time.Hour),
		lists: &ration{share: 1.0 / 3, credit: 5 * time.Minute},
		polls: &ration{share: 0.2, credit: 5 * time.Minute},
	}
	p.hourly.Store(defaultLimit)
	return p
}

// tick is the time in which the project earns one request, which is a second unless its limit was changed.
func (p *pacer) tick() time.Duration { return time.Hour / time.Duration(p.hourly.Load()) }

func (p *pacer) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	priority, ok := ctx.Value(priorityKey{}).(priority)
	if !ok {
		priority = ordinary
	}
	queue, cancel := context.WithTimeout(ctx, priority.patience)
	defer cancel()
	if err := p.limit.TakeLeaving(queue, priority.reserve); err != nil {
		return nil, fmt.Errorf("%w; Hetzner allows the project %d requests an hour", err, p.hourly.Load())
	}
	reply, err := p.next.Do(request)
	informed := err == nil && p.observe(reply)
	if ration, ok := ctx.Value(rationKey{}).(*ration); ok {
		ration.spend(p.tick())
	}
	if err != nil {
		return nil, err
	}
	if !informed && reply.StatusCode == http.StatusTooManyRequests {
		p.limit.Observe(0, 0, 0)
		_ = reply.Body.Close()
		return nil, sdk.Errorf(sdk.Throttled, "turned away with %s", reply.Status)
	}
	return reply, nil
}

// observe takes in the limit's headers, and reports whether the reply had them.
func (p *pacer) observe(reply *http.Response) bool {
	size, sizeErr := strconv.Atoi(reply.Header.Get("RateLimit-Limit"))
	left, leftErr := strconv.Atoi(reply.Header.Get("RateLimit-Remaining"))
	if sizeErr != nil || leftErr != nil || size <= 0 {
		return false
	}
	if reply.StatusCode == http.StatusTooManyRequests {
		left = 0
	}
	var fullIn time.Duration
	reset, resetErr := strconv.ParseInt(reply.Header.Get("RateLimit-Reset"), 10, 64)
	if now, err := http.ParseTime(reply.Header.Get("Date")); err == nil && resetErr == nil {
		fullIn = time.Unix(reset+1, 0).Sub(now) // by Hetzner's clock, since this machine's may differ, and rounded up
	}
	p.hourly.Store(int64(size))
	p.limit.Observe(size, left, fullIn)
	return true
}
