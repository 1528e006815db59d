package hetznerfake

import (
	"net/http"
	"strconv"
	"time"
)

// allowance is the project's rate limit. Each request puts off the time at which it is whole again.
type allowance struct {
	limit   int
	wholeAt time.Time
}

func (a *allowance) each() time.Duration { return time.Hour / time.Duration(a.limit) }

func (a *allowance) remaining(now time.Time) int {
	return int((time.Hour - max(a.wholeAt.Sub(now), 0)) / a.each())
}

// take reports whether there was room for all of the requests.
func (a *allowance) take(now time.Time, requests int) bool {
	granted := min(requests, a.remaining(now))
	a.wholeAt = now.Add(max(a.wholeAt.Sub(now), 0) + time.Duration(granted)*a.each())
	return granted == requests
}

func (a *allowance) report(now time.Time, header http.Header) {
	header.Set("Date", now.UTC().Format(http.TimeFormat))
	header.Set("RateLimit-Limit", strconv.Itoa(a.limit))
	header.Set("RateLimit-Remaining", strconv.Itoa(a.remaining(now)))
	header.Set("RateLimit-Reset", strconv.FormatInt(a.wholeAt.Unix(), 10))
}

// Spend uses up requests, as another of the project's users would.
func (c *Cloud) Spend(requests int) {
	defer c.enter()()
	c.allowance.take(c.now, requests)
}

// Remaining returns how many requests the project has left.
func (c *Cloud) Remaining() int {
	defer c.enter()()
	return c.allowance.remaining(c.now)
}
