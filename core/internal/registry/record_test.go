package registry

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/fleet"
)

func TestFormat1IsStillRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sample, err := os.ReadFile("testdata/v1.json")
		require.NoError(t, err)
		var records map[string]json.RawMessage
		require.NoError(t, json.Unmarshal(sample, &records))
		provider := newMemory()
		for key, value := range records {
			provider.records[key] = value
		}

		r := open(t, provider, "b")
		db := group(t, r, "db")
		assert.Equal(t, 2, db.Revision)
		assert.Contains(t, db.Reason, "it was steady 2m0s ago")
		assert.Equal(t, []fleet.Node{
			{ID: "i-1", Group: "db", Member: "db-0", Address: "10.0.0.1", Port: 7100, Health: fleet.Healthy, Provider: "mock.lab", Revision: 2, InService: true, Managed: true},
			{ID: "zone/i-2", Name: "old-1", Group: "legacy", Address: "10.0.0.2", Health: fleet.Healthy, CPUs: 2, MemoryMB: 4096, Provider: "mock.lab", InService: true},
		}, nodes(r))
		assert.Equal(t, []string{"launching db-0"}, messages(r.Events("")))
		assert.EqualValues(t, 3, r.Cores()[0].Term)
	})
}

func TestUnreadableAndNewerRecordsAreSkippedWithOneWarningEach(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		provider := newMemory()
		for _, prefix := range []string{"core/", "group/", "event/", "node/web/lab/"} {
			provider.records[prefix+"newer"] = []byte(`{"v":2,"data":[]}`)
			provider.records[prefix+"garbled"] = []byte("\x00")
			provider.records[prefix+"bare"] = []byte(`{"v":1}`)
		}
		plant(t, provider, "node/web/lab/good", fleet.InstanceStatus{ID: "good"})

		var log bytes.Buffer
		r := start(provider, "a", hclog.New(&hclog.LoggerOptions{Output: &log}))
		require.NoError(t, r.WaitLoaded(t.Context()))
		r.Close()
		assert.Len(t, nodes(r), 1)
		assert.Len(t, r.Cores(), 1)
		assert.Empty(t, r.Groups())
		assert.Empty(t, r.Events(""))
		assert.True(t, r.HasGroup("newer"))
		assert.Equal(t, 2, strings.Count(log.String(), "[WARN]"), log.String())
		assert.Contains(t, log.String(), "in format 2; this core reads format 1")
	})
}
