package hetzner

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/plugins/instance-hetzner/hetznerfake"
	"github.com/remuda/remuda/sdk"
)

func (r *rig) turnedAway() int {
	return lo.CountBy(r.cloud.Requests(), func(request hetznerfake.Request) bool { return request.Status == http.StatusTooManyRequests })
}

func TestListsTakeTheirShareOfTheLimitThatHeadersGive(t *testing.T) {
	t.Parallel()
	for limit, want := range map[int]int{360: 130, 3600: 1300} { // a third, and five minutes in advance
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, hetznerfake.Options{InMemory: true, Limit: limit})
			for began := time.Now(); time.Since(began) < time.Hour && len(r.cloud.Requests()) < 2*want; {
				r.list(ofCluster)
			}
			assert.InDelta(t, want, len(r.cloud.Requests(listRoute)), 2)
		})
	}
}

func TestAListOfMorePagesThanTheLimitHoldsFinishes(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, hetznerfake.Options{InMemory: true, Limit: 30, PageSize: 1})
		r.addServers(45)
		assert.Len(t, r.list(ofCluster), 45)
		assert.Zero(t, r.turnedAway())
	})
}

func TestWhatOthersHaveUsedIsLearntFromHeaders(t *testing.T) {
	onFakeTime(t, func(t *testing.T, r *rig) {
		ids := r.create(scalerLaunch(1, small))
		r.cloud.Spend(r.cloud.Remaining() - 200)
		r.list(ofCluster)

		_, err := r.Create(t.Context(), scalerLaunch(1, small))
		requireFailure(t, err, sdk.Throttled, "Hetzner allows the project 3600 requests an hour")
		assert.Equal(t, 199, r.cloud.Remaining(), "a launch leaves the rest to work that is under way")
		for range 300 {
			require.NoError(t, r.Tag(t.Context(), ids[0], ofCluster.Tags))
		}
		assert.InDelta(t, 90, r.cloud.Remaining(), 2, "which leaves some to lists")
		began := time.Now()
		r.list(ofCluster)
		assert.Equal(t, began, time.Now())

		time.Sleep(5 * time.Minute)
		r.create(scalerLaunch(1, small))
		assert.Zero(t, r.turnedAway())
	})
}

func TestAfterA429NothingIsSentUntilThereIsRoom(t *testing.T) {
	forEach(t, map[string]func(*hetznerfake.Cloud){
		"from Hetzner": func(cloud *hetznerfake.Cloud) { cloud.Spend(3600) },
		"from a proxy": func(cloud *hetznerfake.Cloud) {
			cloud.Inject(hetznerfake.Fault{Route: listRoute, Status: http.StatusTooManyRequests})
		},
	}, func(t *testing.T, r *rig, exhaust func(*hetznerfake.Cloud)) {
		exhaust(r.cloud)
		began := time.Now()
		_, err := r.List(t.Context(), ofCluster)
		requireFailure(t, err, sdk.Throttled, "listing servers")
		r.list(ofCluster)
		assert.InDelta(t, 19, time.Since(began).Seconds(), 0.1)
		assert.Equal(t, 1, r.turnedAway())

		time.Sleep(5 * time.Second)
		_, err = r.Create(t.Context(), scalerLaunch(1, small))
		assert.Equal(t, r.cloud.Remaining() > 360, err == nil, "it goes by what Hetzner has said since: %v", err)
	})
}

// announcing is a transport whose replies say that nothing is left until a time, by a clock that is a day ahead.
type announcing struct {
	http.RoundTripper
	reset time.Duration
}

func (a announcing) RoundTrip(request *http.Request) (*http.Response, error) {
	reply, err := a.RoundTripper.RoundTrip(request)
	now := time.Now().Add(24 * time.Hour)
	reply.Header.Set("Date", now.UTC().Format(http.TimeFormat))
	reply.Header.Set("RateLimit-Remaining", "0")
	reply.Header.Set("RateLimit-Reset", fmt.Sprint(now.Add(a.reset).Unix()))
	return reply, err
}

func TestTheResetHeaderSetsThePace(t *testing.T) {
	forEach(t, map[string][2]time.Duration{
		"an hour": {time.Hour, 19 * time.Second}, "sooner": {6 * time.Minute, 1900 * time.Millisecond}, "past": {-time.Hour, 19 * time.Second},
	}, func(t *testing.T, r *rig, resetAndWait [2]time.Duration) {
		p, err := connect(t.Context(), quietly, settingsFor(r.cloud), announcing{r.cloud, resetAndWait[0]})
		require.NoError(t, err)
		began := time.Now()
		_, err = p.List(t.Context(), ofCluster)
		require.NoError(t, err)
		assert.InDelta(t, resetAndWait[1].Seconds(), time.Since(began).Seconds(), 0.01)
	})
}

func TestALargeProjectIsToldHowOftenToPoll(t *testing.T) {
	onFakeTime(t, func(t *testing.T, r *rig) {
		var log strings.Builder
		r.log = hclog.New(&hclog.LoggerOptions{Output: &log})
		r.addServers(400)
		r.list(ofCluster)
		assert.Empty(t, log.String())
		r.addServers(200)
		r.list(ofCluster)
		r.list(ofCluster)
		assert.Equal(t, 1, strings.Count(log.String(), "servers=600 poll_interval=40s"), log.String())
	})
}
