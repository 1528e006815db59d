package aws

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/samber/lo"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

const (
	pageSize = 1000
	// idsPerFilter leaves room for tags among the 200 filter values that a call may have.
	idsPerFilter = 150
)

var escapeWildcards = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`).Replace

// machine is an instance, with what only the plugin needs to know of it.
type machine struct {
	instance.Instance
	instanceType string
	// starved reports an instance that EC2 accepted, and then ended for lack of capacity.
	starved                bool
	spot                   bool
	zone, primaryInterface string
	// devices are the names under which volumes are attached.
	devices []string
	// watch is the value of its watchTag, and failedIn a watched target group that reports it unhealthy.
	watch, failedIn string
	// shuttingDown tells an instance that is being terminated from one that is stopping.
	shuttingDown bool
	// stored is the notice in its tag, and spotNotice that or a graver one that this process has heard.
	stored, spotNotice instance.Notice
}

func (p *provider) List(ctx context.Context, filter instance.Filter) ([]instance.Instance, error) {
	var messages []message
	var receiving sync.WaitGroup
	defer receiving.Wait()
	if p.readsQueueFor(filter) {
		receiving.Go(func() { messages = p.receive(ctx) })
	}
	machines, err := p.describe(ctx, filter)
	if err != nil {
		return nil, err
	}
	// Without the status checks a broken instance would pass for healthy, so their failure fails the list.
	if err := p.applyStatuses(ctx, machines); err != nil {
		return nil, err
	}
	if err := p.applyTargetHealth(ctx, machines); err != nil {
		return nil, err
	}
	p.forceStuck(ctx, machines)
	p.fillSizes(ctx, machines)
	p.readSpotRequests(ctx, machines)
	receiving.Wait()
	p.notices.apply(machines)
	p.settle(ctx, messages, machines)
	p.shortages.note(machines, time.Now())
	return instancesOf(machines), nil
}

// describe returns the selected instances in order of ID, without their health or memory.
func (p *provider) describe(ctx context.Context, filter instance.Filter) ([]machine, error) {
	var byTags []types.Filter
	for _, key := range slices.Sorted(maps.Keys(filter.Tags)) {
		byTags = append(byTags, filterOn("tag:"+key, filter.Tags[key]))
	}
	found := map[string]machine{}
	var err error
	// The InstanceIds parameter fails the call on one unknown ID. The filter should not.
	for ids := range slices.Chunk(filter.IDs, idsPerFilter) {
		if err = p.describeInto(ctx, found, append(byTags, filterOn("instance-id", ids...))); err != nil {
			break
		}
	}
	if len(filter.IDs) == 0 || hasCode(err, codeNotFound, codeMalformed) {
		err = p.describeInto(ctx, found, byTags)
	}
	if err != nil {
		return nil, classify(err, "listing instances")
	}

	ids := filter.IDs
	if len(ids) == 0 {
		ids = slices.Collect(maps.Keys(found))
	}
	machines := make([]machine, 0, len(found))
	// EC2's matching is not trusted to be exact, since a match here decides what gets destroyed.
	exact := instance.Filter{Tags: filter.Tags}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		if m, ok := found[id]; ok && exact.Matches(m.Instance) {
			machines = append(machines, m)
		}
	}
	return machines, nil
}

// find is Busy for an instance that is not listed, or not running.
func (p *provider) find(ctx context.Context, id string) (machine, error) {
	found, err := p.describe(ctx, instance.Filter{IDs: []string{id}})
	if err == nil && (len(found) == 0 || found[0].State != instance.Running) {
		err = sdk.Errorf(sdk.Busy, "%s is not listed as running", id)
	}
	return lo.FirstOrEmpty(found), err
}

// describeInto collects by ID because order is not stable, so an instance can be on two pages.
func (p *provider) describeInto(ctx context.Context, found map[string]machine, filters []types.Filter) error {
	pages := ec2.NewDescribeInstancesPaginator(p.ec2, &ec2.DescribeInstancesInput{Filters: filters, MaxResults: aws.Int32(pageSize)})
	for page, err := range pagesOf(ctx, pages) {
		if err != nil {
			return err
		}
		for _, reservation := range page.Reservations {
			for _, described := range reservation.Instances {
				m := toMachine(described)
				found[m.ID] = m
			}
		}
	}
	return nil
}

func filterOn(name string, values ...string) types.Filter {
	filter := types.Filter{Name: &name}
	for _, value := range values {
		filter.Values = append(filter.Values, escapeWildcards(value))
	}
	return filter
}

func toMachine(described types.Instance) machine {
	m := machine{instanceType: string(described.InstanceType), Instance: instance.Instance{
		ID:         aws.ToString(described.InstanceId),
		Address:    cmp.Or(aws.ToString(described.PrivateIpAddress), aws.ToString(described.Ipv6Address)),
		State:      toState(described.State),
		Tags:       make(map[string]string, len(described.Tags)),
		LaunchedAt: aws.ToTime(described.LaunchTime),
	}}
	for _, tag := range described.Tags {
		m.Tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	m.spot = described.InstanceLifecycle == types.InstanceLifecycleTypeSpot
	m.shuttingDown = described.State != nil && described.State.Name == types.InstanceStateNameShuttingDown
	if stored := parseNotice(m.Tags[noticeTag]); !stored.At.Before(m.LaunchedAt) { // A start resets the launch time.
		m.stored = stored
	}
	m.watch = m.Tags[watchTag]
	delete(m.Tags, noticeTag)
	delete(m.Tags, watchTag)
	m.zone = aws.ToString(lo.FromPtr(described.Placement).AvailabilityZone)
	for _, nic := range described.NetworkInterfaces {
		if at := nic.Attachment; at != nil && isPrimary(at.DeviceIndex, at.NetworkCardIndex) {
			m.primaryInterface = aws.ToString(nic.NetworkInterfaceId)
		}
	}
	for _, mapping := range described.BlockDeviceMappings {
		m.devices = append(m.devices, aws.ToString(mapping.DeviceName))
	}
	m.Name = cmp.Or(m.Tags[nameTag], defaultName(m.Tags), m.ID)
	if cpu := described.CpuOptions; cpu != nil {
		m.CPUs = int(aws.ToInt32(cpu.CoreCount) * aws.ToInt32(cpu.ThreadsPerCore))
	}
	if reason := described.StateReason; reason != nil && m.isDown() {
		m.Detail = cmp.Or(aws.ToString(reason.Message), aws.ToString(reason.Code))
		m.starved = slices.Contains(starvedReasons, aws.ToString(reason.Code))
		// With a notice, the core does not hold the loss against the template.
		if m.starved || slices.Contains(takenReasons, aws.ToString(reason.Code)) {
			m.Notice = takenNotice(described)
		}
	}
	return m
}

// toState reads a state that it does not know as Pending, which is neither trusted nor taken for lost.
func toState(state *types.InstanceState) instance.State {
	if state == nil {
		return instance.Pending
	}
	switch state.Name {
	case types.InstanceStateNameRunning:
		return instance.Running
	case types.InstanceStateNameShuttingDown, types.InstanceStateNameStopping:
		return instance.Stopping
	case types.InstanceStateNameStopped:
		return instance.Stopped
	case types.InstanceStateNameTerminated:
		return instance.Gone
	default:
		return instance.Pending
	}
}

func instancesOf(machines []machine) []instance.Instance {
	instances := make([]instance.Instance, len(machines))
	for i, m := range machines {
		instances[i] = m.Instance
	}
	return instances
}
