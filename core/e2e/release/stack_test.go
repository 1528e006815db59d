package release_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/internal/testkit/testbin"
	"github.com/remuda/remuda/sdk/instance"
)

const stackExample = "examples/hcl/stack"

// customer uses one environment of the stack example as its README does: it asks DNS for a balancer, and never retries.
type customer struct{ resolver, env string }

var unpooled = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: time.Minute}

// request returns the answer's text, and the release of the balancer that gave it.
func (c customer) request(method, note, text string) (answer, balancer string, _ error) {
	reply, _, err := (&dns.Client{Timeout: time.Minute}).Exchange(new(dns.Msg).SetQuestion("lb.shop-"+c.env+".remuda.", dns.TypeSRV), c.resolver)
	if err != nil || len(reply.Answer) == 0 {
		return "", "", cmp.Or(err, errors.New("DNS gives no balancer"))
	}
	url := "http://" + harness.Loopback(int(reply.Answer[0].(*dns.SRV).Port)) + "/notes/" + note
	request, err := http.NewRequest(method, url, strings.NewReader(text))
	if err != nil {
		return "", "", err
	}
	response, err := unpooled.Do(request)
	if err != nil {
		return "", "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", response.Status, body)
	}
	return strings.TrimSpace(string(body)), response.Header.Get("X-Release"), err
}

// traffic is what came of a customer's writes.
type traffic struct {
	written  []string
	failures []error
	// releases counts the answers by those of their server and balancer, such as "2 1".
	releases map[string]int
}

// write puts new notes until stop is called.
func (c customer) write(t *testing.T) (stop func() traffic) {
	ctx, cancel := context.WithCancel(t.Context())
	seen := traffic{releases: map[string]int{}}
	var writing sync.WaitGroup
	writing.Go(func() {
		for i := 0; ctx.Err() == nil; i++ {
			note := fmt.Sprint("n", i)
			if answer, balancer, err := c.request(http.MethodPut, note, "text of "+note); err != nil {
				seen.failures = append(seen.failures, fmt.Errorf("%s: %w", time.Now().Format(time.StampMilli), err))
			} else {
				_, server, _ := strings.Cut(answer, "version=")
				seen.written = append(seen.written, note)
				seen.releases[server+" "+balancer]++
			}
			time.Sleep(20 * time.Millisecond)
		}
	})
	t.Cleanup(writing.Wait)
	return func() traffic { cancel(); writing.Wait(); return seen }
}

func TestTheStackExampleRollsAndIsRenamedUnderLoad(t *testing.T) {
	t.Parallel()
	testbin.Need(t, "haproxy", "curl", "dig")
	testbin.Etcd(t)
	lab, port := harness.New(t), harness.FreePorts(t, 16)
	lab.Env = []string{"no_proxy=127.0.0.1"}
	readme := lab.Readme(stackExample,
		"7461", strconv.Itoa(port), "7462", strconv.Itoa(port+1), "8601", strconv.Itoa(port+2), "8602", strconv.Itoa(port+3),
		"12479", strconv.Itoa(port+4), "12579", strconv.Itoa(port+10),
		`timeout  = "3s"`, `timeout = "1m"`, // a stalled machine is no reason for a repair
	)
	staging, production := customer{harness.Loopback(port + 2), "staging"}, customer{harness.Loopback(port + 3), "production"}
	for _, env := range []string{"staging", "production"} {
		core := readme.Next("env=" + env)
		t.Cleanup(func() {
			if t.Failed() {
				t.Log(core.Stderr())
			}
		})
		harness.Eventually(t, "the core of "+env, func() bool {
			require.False(t, core.Exited(), core.Stderr())
			return lab.Run("status", "--data-dir", ".remuda/"+env).Code == 0
		})
	}
	readme.Next("wait").Must()
	readme.Next("wait").Must()
	readme.Next("-d milk").Must()
	_, _, err := staging.request(http.MethodGet, "list", "")
	require.ErrorContains(t, err, "404", "staging has a store of its own")
	first := lab.InstancePIDs()
	require.Len(t, first, 6+8)

	refused := readme.Next("env=staging").Wait()
	require.Equal(t, 1, refused.Code)
	assert.Contains(t, refused.Stderr, `"shop-staging"`)

	stop := production.write(t)
	assert.Contains(t, readme.Next("release=2").Must(), "db; then web; then lb")
	rolled := lab.InstancePIDs()
	require.Len(t, rolled, 6+8)
	maps.DeleteFunc(first, func(id string, _ int) bool { return rolled[id] == 0 })
	assert.Len(t, first, 6, "only staging's instances are left")
	assert.Equal(t, []string{"db", "db", "db", "web", "web", "web", "lb", "lb"}, launchOrder(t, lab, "production"))

	file := stackExample + "/main.hcl"
	lab.Edit(file, `group "db"`, `group "store"`)
	lab.Edit(file, "group.db", "group.store")
	lab.Write(file, lab.Read(file)+regexp.MustCompile("(?s)```hcl\n(.*?)```").FindStringSubmatch(lab.Read(stackExample + "/README.md"))[1])
	readme.Next("release=2").Must()
	assert.Equal(t, rolled, lab.InstancePIDs())
	harness.Eventually(t, "the store's old name to lead to it", func() bool {
		reply, err := dns.Exchange(new(dns.Msg).SetQuestion("db.shop-production.remuda.", dns.TypeSRV), production.resolver)
		return err == nil && len(reply.Answer) == 3 && strings.Contains(reply.Answer[0].String(), ".store.")
	})
	assert.Equal(t, "milk\n", readme.Next("/notes/list").Must())

	seen := stop()
	t.Logf("%d writes, by release of server and balancer: %v", len(seen.written), seen.releases)
	assert.Empty(t, seen.failures[:min(len(seen.failures), 10)], "of %d", len(seen.failures))
	assert.Equal(t, []string{"1 1", "2 1", "2 2"}, slices.Sorted(maps.Keys(seen.releases)), "no new balancer met an old server")
	for _, note := range seen.written {
		text, _, err := production.request(http.MethodGet, note, "")
		require.NoError(t, err)
		require.Equal(t, "text of "+note, text)
	}

	for range 6 {
		readme.Next("destroy").Must()
	}
	assert.Empty(t, lab.InstancePIDs())
	readme.Finished()
}

// launchOrder reads from the provider's table the groups of the live instances, oldest first.
func launchOrder(t *testing.T, lab *harness.Lab, env string) (groups []string) {
	t.Helper()
	type record struct {
		PID        int
		Tags       map[string]string
		LaunchedAt time.Time `json:"launched_at"`
	}
	var table struct{ Instances []record }
	require.NoError(t, json.Unmarshal([]byte(lab.Read(stackExample+"/run/"+env+"/instances.json")), &table))
	slices.SortFunc(table.Instances, func(a, b record) int { return a.LaunchedAt.Compare(b.LaunchedAt) })
	for _, it := range table.Instances {
		if lab.Alive(it.PID) {
			groups = append(groups, it.Tags[instance.TagGroup])
		}
	}
	return groups
}
