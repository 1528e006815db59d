package metrics

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/internal/testkit/manual"
)

func TestManualHasEveryMetric(t *testing.T) {
	calls := NewCalls()
	require.NoError(t, calls.Measure("aws.eu", shortProvider{}).Destroy(t.Context(), nil))
	registry := prometheus.NewRegistry()
	registry.MustRegister(ownCollectors(&follower{groups: []fleet.GroupStatus{{Name: "web", ObservedAt: time.Now()}}}, calls)...)
	families, err := registry.Gather()
	require.NoError(t, err)

	rows := [][]string{{"Metric", "Type", "Labels", "Meaning"}}
	for _, family := range families {
		require.NotEmpty(t, family.GetHelp(), family.GetName())
		var labels []string
		for _, label := range family.GetMetric()[0].GetLabel() {
			labels = append(labels, label.GetName())
		}
		rows = append(rows, []string{manual.Code(family.GetName()), strings.ToLower(family.GetType().String()), manual.Code(labels...), family.GetHelp()})
	}
	text := manual.Table(rows...) + "\n" + manual.Table(
		[]string{"Label", "Values"},
		[]string{"`phase`", manual.Code(phases...)},
		[]string{"`method`", manual.Code(methods...)},
		[]string{"`class`", manual.Code(classes...)},
	)
	source, err := os.ReadFile("metrics.go")
	require.NoError(t, err)
	for _, declared := range regexp.MustCompile(`describe\("(\w+)"`).FindAllStringSubmatch(string(source), -1) {
		require.Contains(t, text, manual.Code("remuda_"+declared[1]), "this test's core must give every metric")
	}
	manual.Check(t, "reference/metrics.md", "collectors", text)
}
