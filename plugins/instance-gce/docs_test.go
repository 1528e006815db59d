package gce

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/plugins/instance-gce/gcefake"
	"github.com/remuda/remuda/sdk/instance"
)

func manual(t *testing.T) string {
	t.Helper()
	page, err := os.ReadFile("../../docs/plugins/instance-gce.md")
	require.NoError(t, err)
	return string(page)
}

func TestDocumentedRoleIsExactlyWhatTheCallsNeed(t *testing.T) {
	t.Parallel()
	cloud, p := setup(t, gcefake.Options{})
	cloud.AddTemplate("base", baseProperties)
	cloud.AddTemplate("reader", strings.Replace(snapshotProperties, `"pd-ssd"}}`, `"pd-ssd"}}, {"source": "shared", "mode": "READ_ONLY"}`, 1))
	addBalancers(cloud)
	cloud.AddAddress("front", "203.0.113.5")
	cloud.PublishImage(gcefake.Project, "golden", "golden-1")
	cloud.AddDisk(zoneA, "shared")
	cloud.AddDisk(zoneB, "data-1")

	template := everything
	template.InstanceTemplate, template.InstanceGroup, template.BackendServices = "base", "web", checked.BackendServices
	ids := create(t, p, scalerLaunch(2, template))
	template.NetworkIP, template.ExternalAddress, template.Disks = "10.0.0.5", "front", []Disk{{Source: "data-0", Size: 10}}
	ids = append(ids, create(t, p, memberLaunch("db-0", template))...)
	adopted := cloud.AddVM(gcefake.VM{Zone: zoneB, Name: "seed", Disks: []string{"data-1"}}).ID()
	require.NoError(t, p.Tag(t.Context(), adopted, map[string]string{instance.TagMember: "db-1"}))
	create(t, p, scalerLaunch(2, flexible))
	create(t, p, scalerLaunch(2, Template{InstanceTemplate: "reader"}))
	_, err := p.Resolve(t.Context(), Template{ImageFamily: "golden"})
	require.NoError(t, err)
	list(t, p, ofCluster)
	cyclePower(t, p, ids[:2], 50*time.Millisecond)
	require.NoError(t, p.Finish(t.Context(), template, ids))
	whileBusy(t, func() error { return p.Drain(t.Context(), template, ids) })
	require.NoError(t, p.Destroy(t.Context(), append(ids, adopted)))

	lines := regexp.MustCompile(`(?m)^  - ([\w.]+)`).FindAllStringSubmatch(manual(t), -1)
	assert.ElementsMatch(t, cloud.Permissions(), lo.Map(lines, func(line []string, _ int) string { return line[1] }))
}
