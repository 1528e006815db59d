package api_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/api/apitest"
	"github.com/remuda/remuda/core/internal/fleet"
)

// getPage returns an answer, and the cursor of the next page.
func getPage[T any](t *testing.T, core *apitest.Core, path string) (body T, next string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, core.Endpoint.Address+path, nil)
	require.NoError(t, err)
	request.Header.Set("Authorization", bearer)
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	require.Equal(t, http.StatusOK, response.StatusCode, path)
	require.NoError(t, json.NewDecoder(response.Body).Decode(&body))
	return body, response.Header.Get("Remuda-Next")
}

// sixOfEach has nodes and instances 0 to 5. The first two nodes are in db, and the odd instances are in service.
func sixOfEach() (state apitest.State) {
	state.Groups = []fleet.GroupStatus{{Name: "db"}, {Name: "web"}}
	for i := range 6 {
		id, address := fmt.Sprint(i), fmt.Sprint("10.0.0.", i)
		state.Nodes = append(state.Nodes, fleet.Node{ID: id, Group: lo.Ternary(i < 2, "db", "web"), Address: address})
		state.Groups[1].Instances = append(state.Groups[1].Instances, fleet.InstanceStatus{ID: id, Address: address, Health: fleet.Healthy, InService: i%2 == 1})
	}
	return state
}

func TestPagesAndFilters(t *testing.T) {
	leader := apitest.Start(t, sixOfEach())
	follower := followerOf(t, leader.Endpoint.Address)
	walk := func(read func(after string) (ids, next string)) (pages []string) {
		for after := ""; len(pages) < 10; {
			ids, next := read("&leader=true&after=" + after)
			if pages, after = append(pages, ids), next; next == "" {
				break
			}
		}
		return pages
	}
	for query, want := range map[string][]string{
		"": {"012345"}, "limit=4": {"0123", "45"}, "limit=3": {"012", "345"}, "limit=3&group=web": {"234", "5"},
		"id=3": {"3"}, "address=10.0.0.1&limit=1": {"1"}, "group=db&id=3": {""},
	} {
		assert.Equal(t, want, walk(func(after string) (ids, next string) {
			nodes, next := getPage[[]fleet.Node](t, follower, "/v1/nodes?"+query+after)
			return lo.Reduce(nodes, func(ids string, n fleet.Node, _ int) string { return ids + n.ID }, ""), next
		}), query)
	}
	for query, want := range map[string][]string{
		"": {"012345"}, "limit=4": {"0123", "45"}, "exceptions=true&limit=2": {"02", "4"}, "id=3": {"3"}, "address=10.0.0.9": {""},
	} {
		assert.Equal(t, want, walk(func(after string) (ids, next string) {
			group, next := getPage[fleet.GroupStatus](t, follower, "/v1/groups/web?"+query+after)
			return lo.Reduce(group.Instances, func(ids string, i fleet.InstanceStatus, _ int) string { return ids + i.ID }, ""), next
		}), query)
	}
	status, _ := getPage[fleet.ClusterStatus](t, leader, "/v1/status?group=web")
	assert.Equal(t, []fleet.GroupStatus{{Name: "web"}}, status.Groups)
}

func TestAPageGoesOnThoughItsLastNodeHasGone(t *testing.T) {
	core := apitest.Start(t, sixOfEach())
	_, next := getPage[[]fleet.Node](t, core, "/v1/nodes?limit=3")
	core.Update(func(s *apitest.State) { s.Nodes = s.Nodes[3:] })
	rest, _ := getPage[[]fleet.Node](t, core, "/v1/nodes?after="+next)
	assert.Equal(t, sixOfEach().Nodes[3:], rest)
}

func TestExportsAreAnsweredAFewAtATime(t *testing.T) {
	release := make(chan struct{})
	core := apitest.Start(t, apitest.State{Ledger: []byte("{}"), BeforeChange: func() { <-release }})
	export := func() int {
		status, _ := send(t, core, "POST /v1/ledger/export", bearer, nil)
		return status
	}
	var underWay sync.WaitGroup
	for range 4 {
		underWay.Go(func() { assert.Equal(t, http.StatusOK, export()) })
	}
	core.AwaitCalls(t, "Export", 4)
	assert.Equal(t, http.StatusServiceUnavailable, export())
	close(release)
	underWay.Wait()
	assert.Equal(t, http.StatusOK, export())
}
