package registry

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRemovedGroupsLeaveNothingBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		provider := newMemory()
		r := open(t, provider, "a")
		p := r.Lead(t.Context())
		p.Retain(nil)
		for i := range 50 {
			name := fmt.Sprint("job-", i)
			publish(p, steady(name), running(2))
			pass(time.Second)
			require.Len(t, nodes(r), 2)
			p.RemoveGroup(name)
			pass(time.Second)
		}
		plant(t, provider, kindGroup.key("job-0"), groupRecord{Status: steady("job-0")}) // a deposed leader's late write
		pass(time.Second)

		assert.Equal(t, []string{"core/a"}, provider.keys(""))
		assert.Empty(t, p.want)
		assert.Empty(t, p.observations())
		assert.Empty(t, r.mirror.known)
	})
}

func TestGroupsThatGoWhileTheWatchIsDownAreNotKnownForEver(t *testing.T) {
	m := newMirror()
	for outage := range 10 {
		u := update{complete: true, groups: map[string]*groupRecord{}}
		for i := range 10_000 {
			u.groups[fmt.Sprint(outage, "-", i)] = nil
		}
		m.apply(u, time.Now())
		require.LessOrEqual(t, len(m.known), 30_000)
		require.True(t, outage == 0 || m.known[fmt.Sprint(outage-1, "-0")], "the latest to be lost are still known")
	}
}
