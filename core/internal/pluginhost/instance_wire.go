package pluginhost

import (
	"fmt"
	"slices"

	"github.com/remuda/remuda/internal/wire/pb"
	"github.com/remuda/remuda/sdk/instance"
)

func encodeFilter(filter instance.Filter) *pb.Filter {
	return &pb.Filter{Tags: filter.Tags, Ids: filter.IDs}
}

var states = map[pb.InstanceState]instance.State{
	pb.InstanceState_INSTANCE_STATE_PENDING:  instance.Pending,
	pb.InstanceState_INSTANCE_STATE_RUNNING:  instance.Running,
	pb.InstanceState_INSTANCE_STATE_STOPPING: instance.Stopping,
	pb.InstanceState_INSTANCE_STATE_STOPPED:  instance.Stopped,
	pb.InstanceState_INSTANCE_STATE_GONE:     instance.Gone,
}

var notices = map[pb.NoticeKind]instance.NoticeKind{
	pb.NoticeKind_NOTICE_KIND_TERMINATION: instance.Termination,
	pb.NoticeKind_NOTICE_KIND_MAINTENANCE: instance.Maintenance,
	pb.NoticeKind_NOTICE_KIND_ADVICE:      instance.Advice,
}

// decode appends a chunk to instances. It refuses an instance that the core could only guess about.
func (p *Instance) decode(instances []instance.Instance, chunk *pb.Instances) ([]instance.Instance, error) {
	instances = slices.Grow(instances, len(chunk.GetItems()))
	for _, item := range chunk.GetItems() {
		state, set := states[item.GetState()], int(item.GetTagSet())
		if item.GetId() == "" || state == "" || set > len(chunk.GetTagSets()) {
			return instances, fmt.Errorf("%s sent an instance (ID %q) that lacks an ID, a known state or its tags: tell the plugin's author", p.name(), item.GetId())
		}
		decoded := instance.Instance{
			ID: item.GetId(), Name: item.GetName(), Address: item.GetAddress(), Port: int(item.GetPort()),
			State: state, Impaired: item.GetImpaired(), Detail: item.GetDetail(), Tags: item.GetTags(),
			CPUs: int(item.GetCpus()), MemoryMB: int(item.GetMemoryMb()),
		}
		if set > 0 {
			decoded.Tags = chunk.GetTagSets()[set-1].GetTags()
		}
		if item.GetLaunchedAt() != nil {
			decoded.LaunchedAt = item.GetLaunchedAt().AsTime()
		}
		if notice := item.GetNotice(); notice.GetAt() != nil && notices[notice.GetKind()] != "" {
			decoded.Notice = instance.Notice{Kind: notices[notice.GetKind()], At: notice.GetAt().AsTime()}
		}
		instances = append(instances, decoded)
	}
	return instances, nil
}
