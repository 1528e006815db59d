package hetzner

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/sdk"
)

// takes returns how many seconds some requests have to wait.
func takes(t *testing.T, limit *rateLimit, requests int, reserve float64) float64 {
	began := time.Now()
	for range requests {
		require.NoError(t, limit.wait(t.Context(), reserve))
	}
	return time.Since(began).Seconds()
}

func TestRateLimitWaits(t *testing.T) {
	for name, c := range map[string]struct {
		hear     func(*rateLimit)
		requests int
		reserve  float64
		seconds  float64
	}{
		"a burst":                 {requests: 60},
		"more than a burst":       {requests: 200, seconds: 140},
		"a reserve":               {requests: 31, reserve: 0.5, seconds: 1},
		"a reserve of everything": {requests: 2, reserve: 1, seconds: 1},
		"others' use":             {hear: func(l *rateLimit) { l.observe(60, 10, 0) }, requests: 15, seconds: 5},
		"a late reply":            {hear: func(l *rateLimit) { l.observe(60, 0, 0); l.observe(60, 50, 0) }, requests: 5, seconds: 5},
		"a bare 429":              {hear: func(l *rateLimit) { l.observe(0, 0, 0) }, requests: 3, seconds: 3},
		"a larger allowance":      {hear: func(l *rateLimit) { l.observe(600, 500, 0) }, requests: 510, seconds: 1},
		"a smaller one":           {hear: func(l *rateLimit) { l.observe(6, 5, 0) }, requests: 6, seconds: 10},
		"a quicker refill":        {hear: func(l *rateLimit) { l.observe(60, 0, 6*time.Second) }, requests: 10, seconds: 1},
		"a slower one":            {hear: func(l *rateLimit) { l.observe(60, 30, time.Minute) }, requests: 31, seconds: 2},
		"nonsense":                {hear: func(l *rateLimit) { l.observe(-1, -9, 1000*time.Hour) }, requests: 1, seconds: 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				limit := newRateLimit(60, time.Minute)
				time.Sleep(time.Hour) // which saves up no more than a burst
				if c.hear != nil {
					c.hear(limit)
				}
				assert.InDelta(t, c.seconds, takes(t, limit, c.requests, c.reserve), 0.001)
			})
		})
	}
}

func TestRateLimitServesTheSmallerReserveFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limit := newRateLimit(60, time.Minute)
		limit.observe(60, 0, 0)
		patient := make(chan float64)
		go func() { patient <- takes(t, limit, 1, 0.1) }()
		assert.InDelta(t, 20, takes(t, limit, 20, 0), 0.001)
		assert.InDelta(t, 27, <-patient, 0.001)
	})
}

func TestRateLimitGivesUpWithoutTakingAny(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limit := newRateLimit(1, time.Minute)
		takes(t, limit, 1, 0)
		brief, cancel := context.WithTimeout(t.Context(), 30*time.Second)
		defer cancel()
		err := limit.wait(brief, 0)
		assert.EqualError(t, err, "held back, since the rate limit has no room for another 1m0s")
		assert.Equal(t, sdk.Throttled, sdk.ClassOf(err))

		cancelled, cancel := context.WithCancel(t.Context())
		time.AfterFunc(10*time.Second, cancel)
		err = limit.wait(cancelled, 0)
		assert.ErrorIs(t, err, context.Canceled)
		assert.Equal(t, sdk.Throttled, sdk.ClassOf(err))
		assert.InDelta(t, 50, takes(t, limit, 1, 0), 0.001)
	})
}
