package instance

import (
	"maps"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/remuda/remuda/internal/wire"
	"github.com/remuda/remuda/internal/wire/pb"
)

var wireStates = map[State]pb.InstanceState{
	Pending:  pb.InstanceState_INSTANCE_STATE_PENDING,
	Running:  pb.InstanceState_INSTANCE_STATE_RUNNING,
	Stopping: pb.InstanceState_INSTANCE_STATE_STOPPING,
	Stopped:  pb.InstanceState_INSTANCE_STATE_STOPPED,
	Gone:     pb.InstanceState_INSTANCE_STATE_GONE,
}

var wireNotices = map[NoticeKind]pb.NoticeKind{
	Termination: pb.NoticeKind_NOTICE_KIND_TERMINATION,
	Maintenance: pb.NoticeKind_NOTICE_KIND_MAINTENANCE,
	Advice:      pb.NoticeKind_NOTICE_KIND_ADVICE,
}

func decodeFilter(filter *pb.Filter) Filter {
	return Filter{Tags: filter.GetTags(), IDs: filter.GetIds()}
}

// sendInstances calls send at least once.
func sendInstances(instances []Instance, send func(*pb.Instances) error) error {
	for chunk := range wire.Chunks(instances, wireSize) {
		if err := send(encodeInstances(chunk)); err != nil {
			return err
		}
	}
	return nil
}

// wireSize leaves out that tags are shared, so that a chunk fits even when none are.
func wireSize(i Instance) int {
	const numbers, perTag = 52, 8
	size := numbers + len(i.ID) + len(i.Name) + len(i.Address) + len(i.Detail)
	for key, value := range i.Tags {
		size += perTag + len(key) + len(value)
	}
	return size
}

// encodeInstances sends the tags of a launch once, which also lets the core keep one map for them all.
func encodeInstances(instances []Instance) *pb.Instances {
	encoded := &pb.Instances{Items: make([]*pb.Instance, len(instances))}
	setOfLaunch := map[string]uint32{}
	for n, i := range instances {
		set := setOfLaunch[i.Tags[TagLaunch]]
		if set == 0 || !maps.Equal(encoded.TagSets[set-1].Tags, i.Tags) {
			encoded.TagSets = append(encoded.TagSets, &pb.TagSet{Tags: i.Tags})
			set = uint32(len(encoded.TagSets))
			setOfLaunch[i.Tags[TagLaunch]] = set
		}
		encoded.Items[n] = &pb.Instance{
			Id: i.ID, Name: wire.Text(i.Name), Address: i.Address, Port: int64(i.Port),
			State: wireStates[i.State], Impaired: i.Impaired, Detail: wire.Text(i.Detail),
			TagSet: set, Cpus: int64(i.CPUs), MemoryMb: int64(i.MemoryMB),
		}
		if !i.LaunchedAt.IsZero() {
			encoded.Items[n].LaunchedAt = timestamppb.New(i.LaunchedAt)
		}
		if i.Notice.Kind != "" {
			encoded.Items[n].Notice = &pb.Notice{Kind: wireNotices[i.Notice.Kind], At: timestamppb.New(i.Notice.At)}
		}
	}
	return encoded
}
