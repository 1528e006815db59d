package aws_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	aws "github.com/remuda/remuda/plugins/instance-aws"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

// lifecycle drives a provider as the core would, and suits any EC2: the fake, moto or the real one.
type lifecycle struct {
	provider
	t *testing.T
	// patience bounds each wait.
	patience time.Duration
	// warm has the instance pass through a warm pool first, and suspends it if the template allows.
	warm bool
	// member, if set, is whose instance it is.
	member string
	// change, if set, is made in place once the instance serves.
	change func(*aws.Template)
}

// run launches one instance, puts it into service, and destroys it. It returns it as it was listed.
func (l lifecycle) run(template aws.Template) instance.Instance {
	t, ctx := l.t, l.t.Context()
	launch := newLaunch(template, 1)
	launch.Tags[instance.TagCluster] = "smoke-test"
	if l.member != "" {
		launch.Tags[instance.TagMember] = l.member
	}
	if l.warm {
		launch.Tags[instance.TagWarming] = "true"
	}
	t.Cleanup(func() { l.removeLeftovers(launch.Token) })

	ids := l.launch(launch)
	require.Len(t, ids, 1)
	running := l.await(instance.Filter{Tags: launch.Tags}, instance.Running)
	require.Equal(t, ids[0], running.ID)
	require.NotEmpty(t, running.Address)
	require.Positive(t, running.CPUs)
	require.Positive(t, running.MemoryMB)
	require.False(t, running.Impaired, running.Detail)
	if l.warm {
		l.passThroughPool(ids, lo.Ternary(template.Hibernation, l.Suspend, l.PowerOff))
	}

	untilDone(t, l.patience, func() error { return l.Finish(ctx, template, ids) })
	if from := template; l.change != nil {
		l.change(&template)
		untilDone(t, l.patience, func() error { return l.Reconfigure(ctx, from, template, ids) })
	}
	added := map[string]string{instance.TagRevision: "2"}
	untilDone(t, l.patience, func() error { return l.Tag(ctx, ids[0], added) })
	require.False(t, l.await(instance.Filter{IDs: ids, Tags: added}, instance.Running).Impaired)

	untilDone(t, l.patience, func() error { return l.Drain(ctx, template, ids) })
	untilDone(t, l.patience, func() error { return l.Reboot(ctx, ids) })
	_, err := l.Logs(ctx, ids[0])
	require.NoError(t, err)
	untilDone(t, l.patience, func() error { return l.Destroy(ctx, ids) })
	l.await(instance.Filter{IDs: ids}, instance.Gone)
	return running
}

func (l lifecycle) launch(launch instance.Launch[aws.Template]) (ids []string) {
	untilDone(l.t, l.patience, func() error {
		started, err := l.Create(l.t.Context(), launch)
		if ids = idsOf(started); err != nil && strings.HasPrefix(err.Error(), "waiting for EC2") {
			return sdk.Errorf(sdk.Busy, "%w", err)
		}
		return err
	})
	return ids
}

// fixtures are what an account offers to runFeatures. What needs one that is empty is left out.
type fixtures struct {
	base                                                         aws.Template
	otherType, parameter, launchTemplate, elasticIP, targetGroup string
}

// runFeatures makes the calls that a plain instance does not need, and returns the IDs of those that it launched.
// It leaves one retired data volume.
func (l lifecycle) runFeatures(f fixtures) (ran struct{ fleet, networked string }) {
	t, ctx := l.t, l.t.Context()
	fleet := f.base
	fleet.InstanceType, fleet.InstanceTypes = "", lo.Compact([]string{f.base.InstanceType, f.otherType})
	fleet.PublicIP = new(false)
	if f.parameter != "" {
		fleet.AMI, fleet.AMIParameter = "", f.parameter
	}
	ran.fleet = l.run(fleet).ID

	if f.launchTemplate != "" {
		networked := f.base
		networked.LaunchTemplate = &aws.LaunchTemplate{Name: f.launchTemplate, VersionAlias: "$Latest"}
		ran.networked = l.run(networked).ID
	}

	member := f.base
	member.PublicIP, member.ElasticIP = new(false), f.elasticIP
	member.DataVolumes = []aws.DataVolume{{DeviceName: "/dev/sdg", Disk: aws.Disk{VolumeSize: 1}}}
	if f.targetGroup != "" {
		member.TargetGroupARNs = []string{f.targetGroup}
		l.change = func(t *aws.Template) {
			t.TargetGroupARNs, t.TargetGroups = nil, []aws.TargetGroup{{ARN: f.targetGroup, Port: 80, ReplaceUnhealthy: true}}
		}
	}
	l.member = "db-0"
	l.run(member)
	untilDone(t, l.patience, func() error { return l.Retire(ctx, "smoke-test", "web", l.member) })
	untilDone(t, l.patience, func() error { return l.Destroy(ctx, []string{"i-0123456789abcdef0"}) })
	return ran
}

func (l lifecycle) passThroughPool(ids []string, stop func(context.Context, []string) error) {
	t, ctx := l.t, l.t.Context()
	untilDone(t, l.patience, func() error { return stop(ctx, ids) })
	require.Contains(t, l.await(instance.Filter{IDs: ids}, instance.Stopped).Tags, instance.TagWarming)
	untilDone(t, l.patience, func() error { return l.PowerOn(ctx, ids) })
	require.NotContains(t, l.await(instance.Filter{IDs: ids}, instance.Running).Tags, instance.TagWarming)
}

func (l lifecycle) await(filter instance.Filter, state instance.State) (found instance.Instance) {
	l.t.Helper()
	untilDone(l.t, l.patience, func() error {
		listed, err := l.List(l.t.Context(), filter)
		if err != nil {
			return err
		}
		if len(listed) != 1 || listed[0].State != state {
			return sdk.Errorf(sdk.Busy, "want one %s instance, have %v", state, listed)
		}
		found = listed[0]
		return nil
	})
	return found
}

// removeLeftovers keeps a failed test from leaving an instance that costs money.
func (l lifecycle) removeLeftovers(token string) {
	ctx, cancel := context.WithTimeout(context.Background(), l.patience)
	defer cancel()
	left, err := l.List(ctx, instance.Filter{Tags: map[string]string{instance.TagLaunch: token}})
	assert.NoError(l.t, err)
	left = slices.DeleteFunc(left, func(i instance.Instance) bool { return i.State == instance.Gone })
	assert.NoError(l.t, l.Destroy(ctx, idsOf(left)))
}
