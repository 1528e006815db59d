package acceptance

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
)

// copyExample makes an example's file the site's, under the rig's name for the cluster.
func (s *site) copyExample(name string) {
	s.t.Helper()
	text, err := os.ReadFile(filepath.Join("..", "..", "..", "examples", "hcl", name, "main.hcl"))
	require.NoError(s.t, err)
	s.write(regexp.MustCompile(`cluster "\w+"`).ReplaceAllString(string(text), fmt.Sprintf("cluster %q", cluster)))
}

// startWorkers runs the placement example, whose last resort has no zone.
func (s *site) startWorkers() group {
	s.t.Helper()
	s.copyExample("placement")
	s.edit(`"20s"`, `"1h"`)
	s.cloud = s.cloudIn("main")
	s.start()
	s.awaitAllSteady()
	return s.group("workers")
}

func TestEqualPlacementsStayWithinOneOfEachOther(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		workers := s.startWorkers()
		for _, size := range []int{9, 4, 5, 2} {
			workers.finish(workers.scale(size))
			zones := workers.zones()
			assert.Equal(t, size, zones["a"]+zones["b"])
			assert.InDelta(t, zones["a"], zones["b"], 1, "at size %d", size)
		}
		assert.Equal(t, 9+1, workers.verdict().Creates)
	})
}

func TestScalingInTakesTheOverflowFirst(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		workers := s.startWorkers()
		s.cloud.limit(map[string]int{"a": 2, "b": 2, "c": 1})
		workers.finish(workers.scale(8))
		assert.Equal(t, map[string]int{"a": 2, "b": 2, "c": 1, "": 3}, workers.zones())
		workers.check(harness.Limits{MaxLive: 8})

		// The newest workers are now the best placed.
		s.cloud.limit(map[string]int{"c": 1})
		s.restart()
		workers.finish(workers.scale(10))
		workers.finish(workers.scale(7))
		assert.Equal(t, map[string]int{"a": 3, "b": 3, "c": 1}, workers.zones())
	})
}
