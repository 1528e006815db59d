package sdk_test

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
func takes(t *testing.T, limit *sdk.RateLimit, requests int, reserve float64) float64 {
	began := time.Now()
	for range requests {
		require.NoError(t, limit.TakeLeaving(t.Context(), reserve))
	}
	return time.Since(began).Seconds()
}

func TestRateLimitWaits(t *testing.T) {
	for name, c := range map[string]struct {
		hear     func(*sdk.RateLimit)
		requests int
		reserve  float64
		seconds  float64
	}{
		"a burst":                 {requests: 60},
		"more than a burst":       {requests: 200, seconds: 140},
		"a reserve":               {requests: 31, reserve: 0.5, seconds: 1},
		"a reserve of everything": {requests: 2, reserve: 1, seconds: 1},
		"others' use":             {hear: func(l *sdk.RateLimit) { l.Observe(60, 10, 0) }, requests: 15, seconds: 5},
		"a late reply":            {hear: func(l *sdk.RateLimit) { l.Observe(60, 0, 0); l.Observe(60, 50, 0) }, requests: 5, seconds: 5},
		"a bare 429":              {hear: func(l *sdk.RateLimit) { l.Observe(0, 0, 0) }, requests: 3, seconds: 3},
		"a larger allowance":      {hear: func(l *sdk.RateLimit) { l.Observe(600, 500, 0) }, requests: 510, seconds: 1},
		"a smaller one":           {hear: func(l *sdk.RateLimit) { l.Observe(6, 5, 0) }, requests: 6, seconds: 10},
		"a quicker refill":        {hear: func(l *sdk.RateLimit) { l.Observe(60, 0, 6*time.Second) }, requests: 10, seconds: 1},
		"a slower one":            {hear: func(l *sdk.RateLimit) { l.Observe(60, 30, time.Minute) }, requests: 31, seconds: 2},
		"nonsense":                {hear: func(l *sdk.RateLimit) { l.Observe(-1, -9, 1000*time.Hour) }, requests: 1, seconds: 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				limit := sdk.NewRateLimit(60, time.Minute)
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
		limit := sdk.NewRateLimit(60, time.Minute)
		limit.Observe(60, 0, 0)
		patient := make(chan float64)
		go func() { patient <- takes(t, limit, 1, 0.1) }()
		assert.InDelta(t, 20, takes(t, limit, 20, 0), 0.001)
		assert.InDelta(t, 27, <-patient, 0.001)
	})
}

func TestRateLimitGivesUpWithoutTakingAny(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limit := sdk.NewRateLimit(1, time.Minute)
		takes(t, limit, 1, 0)
		brief, cancel := context.WithTimeout(t.Context(), 30*time.Second)
		defer cancel()
		err := limit.TakeLeaving(brief, 0)
		assert.EqualError(t, err, "held back, since the rate limit has no room for another 1m0s")
		assert.Equal(t, sdk.Throttled, sdk.ClassOf(err))

		cancelled, cancel := context.WithCancel(t.Context())
		time.AfterFunc(10*time.Second, cancel)
		err = limit.TakeLeaving(cancelled, 0)
		assert.ErrorIs(t, err, context.Canceled)
		assert.Equal(t, sdk.Throttled, sdk.ClassOf(err))
		assert.InDelta(t, 50, takes(t, limit, 1, 0), 0.001)
	})
}

func TestRateLimitServesTakersInTurnAndChargesNoneThatGiveUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limit, began := sdk.NewRateLimit(10, 10*time.Second), time.Now()
		served := make(chan float64, 3)
		for _, n := range []int{10, 25, 1} {
			go func() {
				assert.NoError(t, limit.Take(t.Context(), n))
				served <- time.Since(began).Round(time.Millisecond).Seconds()
			}()
			synctest.Wait()
		}
		brief, cancel := context.WithTimeout(t.Context(), 20*time.Second)
		defer cancel()
		assert.EqualError(t, limit.Take(brief, 1), "held back, since the rate limit has no room for another 27s")
		assert.Equal(t, []float64{0, 25, 26}, []float64{<-served, <-served, <-served})
		assert.InDelta(t, 1, takes(t, limit, 1, 0), 0.001)
	})
}

func TestOnlyAThrottledReadIsRepeatedAndNotForEver(t *testing.T) {
	for class, want := range map[sdk.Class]float64{sdk.Throttled: 127.75, sdk.Denied: 0} {
		synctest.Test(t, func(t *testing.T) {
			began, refusal := time.Now(), sdk.Errorf(class, "no")
			assert.Equal(t, refusal, sdk.RetryThrottled(t.Context(), func() error { return refusal }))
			assert.InDelta(t, want, time.Since(began).Seconds(), 0.001)
		})
	}
}
