package gce

import (
	"testing"
	"time"

	"github.com/remuda/remuda/internal/gcefake"
	"github.com/remuda/remuda/sdk/conformance"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	const moment = 40 * time.Millisecond
	// Lists do not lag here: the suite expects a list by tags to show at once what a look-up by ID has shown.
	cloud := gcefake.New(t, gcefake.Options{OperationTime: moment, StopTime: moment, DrainTime: moment, PageSize: 3})
	cloud.AddGroup(zoneA, "web")
	conformance.Instance(t, New,
		conformance.Values{"project": gcefake.Project, "zones": []string{zoneA}, "endpoint": cloud.URL, "list_lag": "50ms"},
		conformance.Values{"machine_type": "e2-small", "image": "debian-cloud/debian-12", "instance_group": "web"})
}
