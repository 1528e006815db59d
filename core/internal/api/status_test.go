package api

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/access"
	"github.com/remuda/remuda/core/internal/fleet"
)

// statusOnly is a backend that needs no network, and so runs on fake time.
type statusOnly struct {
	Backend
	mu      sync.Mutex
	groups  []fleet.GroupStatus
	changed chan struct{}
}

func (b *statusOnly) Changed() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.changed
}

func (b *statusOnly) Status() fleet.ClusterStatus {
	b.mu.Lock()
	defer b.mu.Unlock()
	return fleet.ClusterStatus{Groups: slices.Clone(b.groups)}
}

func (b *statusOnly) set(web fleet.GroupStatus) {
	b.mu.Lock()
	defer b.mu.Unlock()
	close(b.changed)
	b.groups, b.changed = []fleet.GroupStatus{{Name: "db", Phase: fleet.Converging}, web}, make(chan struct{})
}

func TestOnlySteadyGroupsCutThePaceShort(t *testing.T) {
	since := time.Date(2026, 1, 1, 12, 0, 0, 0, time.FixedZone("", 3600))
	const paced, prompt = 100 * time.Millisecond, 30 * time.Millisecond
	for name, test := range map[string]struct {
		group string
		edit  func(*fleet.GroupStatus)
		want  time.Duration
	}{
		"steady":               {"web", func(*fleet.GroupStatus) {}, prompt},
		"another is not":       {"", func(*fleet.GroupStatus) {}, paced},
		"no such group":        {"cache", func(*fleet.GroupStatus) {}, paced},
		"converging":           {"web", func(g *fleet.GroupStatus) { g.Phase = fleet.Converging }, paced},
		"observed before":      {"web", func(g *fleet.GroupStatus) { g.ObservedAt = since.Add(-1) }, paced},
		"at an old generation": {"web", func(g *fleet.GroupStatus) { g.Generation++ }, paced},
	} {
		synctest.Test(t, func(t *testing.T) {
			backend := &statusOnly{changed: make(chan struct{})}
			server, err := NewServer(backend, Options{Guard: lo.Must(access.NewGuard("t", "demo"))})
			require.NoError(t, err)
			web := fleet.GroupStatus{Name: "web", Phase: fleet.Steady, ObservedAt: since}
			test.edit(&web)
			time.AfterFunc(10*time.Millisecond, func() { backend.set(fleet.GroupStatus{Name: "web"}) })
			time.AfterFunc(prompt, func() { backend.set(web) })

			seen, _ := server.changes.now()
			target := url.URL{Path: "/v1/status", RawQuery: Read{ChangedSince: seen, SteadySince: since, Group: test.group}.query().Encode()}
			request := httptest.NewRequest(http.MethodGet, target.String(), nil)
			request.Header.Set("Authorization", "Bearer t")
			began := time.Now()
			server.ServeHTTP(httptest.NewRecorder(), request)
			assert.Equal(t, test.want, time.Since(began), name)
		})
	}
}
