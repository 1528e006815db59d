package gce

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	compute "cloud.google.com/go/compute/apiv1"
	"cloud.google.com/go/compute/apiv1/computepb"
	"github.com/samber/lo"

	"github.com/remuda/remuda/sdk"
)

// markKey is the label of a VM whose health is a load balancer's to tell. A list has no template to go by.
const markKey = reservedPrefix + "balancer"

// mark is that label's value: a version, the instance group and the backend services, joined by "_".
// A VM gets it once they have all found it healthy, so one that is only starting is never impaired.
type mark string

const markVersion = "v1"

const (
	unmarked mark = ""
	// failedMark is for a VM that was unhealthy when it left its group. Nothing checks it from then on,
	// and it would otherwise seem to have recovered.
	failedMark mark = markVersion + "_failed"
)

func (t Template) mark() mark {
	if len(t.BackendServices) == 0 {
		return unmarked
	}
	parts := []string{markVersion, t.InstanceGroup}
	for _, service := range t.BackendServices {
		ref, _ := parseReference(service)
		parts = append(parts, ref.project, ref.location, ref.name)
	}
	// Neither two underscores in a row nor an empty part would survive as a plain label.
	return mark(strings.Join(lo.Map(parts, func(part string, _ int) string { return lo.CoalesceOrEmpty(part, "-") }), "_"))
}

// parse returns the instance group and its backend services.
func (m mark) parse() (group string, services []reference, _ error) {
	parts := lo.Replace(strings.Split(string(m), "_"), "-", "", -1)
	if parts[0] != markVersion || len(parts) < 5 || len(parts)%3 != 2 {
		return "", nil, sdk.Errorf(sdk.Invalid, "label %s is %q, which is a newer plugin's or has been edited", markKey, m)
	}
	for service := range slices.Chunk(parts[2:], 3) {
		services = append(services, reference{project: service[0], location: service[1], name: service[2]})
	}
	return parts[1], services, nil
}

func markOf(vm *computepb.Instance) mark { return mark(codec.Tags(vm.GetLabels())[markKey]) }

// on returns a copy of the labels that has this mark and no other.
func (m mark) on(labels map[string]string) (map[string]string, error) {
	labels, err := codec.Labels(labels, map[string]string{markKey: string(m)})
	if m == unmarked {
		delete(labels, markKey)
	}
	return labels, err
}

// setMark changes the VMs that do not have the mark yet.
func (a *api) setMark(ctx context.Context, vms []*computepb.Instance, m mark) error {
	request := func(a *api, ctx context.Context, vm *computepb.Instance) (*compute.Operation, error) {
		labels, err := m.on(vm.GetLabels())
		if err != nil {
			return nil, err
		}
		return a.startLabelling(ctx, vm, labels)
	}
	stale := lo.Filter(vms, func(vm *computepb.Instance, _ int) bool { return markOf(vm) != m })
	err := a.shift(ctx, stale, transition{doing: "labelling", request: request, failsLate: true})
	if statusOf(err) == http.StatusPreconditionFailed {
		return sdk.Errorf(sdk.Busy, "%w", err) // someone else has just changed the labels
	}
	return err
}

// liftedMarks remembers when VMs lost their marks, since a list goes on showing them for a while.
type liftedMarks struct {
	mu sync.Mutex
	at map[vmID]time.Time
}

func (l *liftedMarks) add(vms []*computepb.Instance) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.at == nil {
		l.at = map[vmID]time.Time{}
	}
	maps.DeleteFunc(l.at, func(_ vmID, at time.Time) bool { return time.Since(at) > time.Hour })
	for _, vm := range vms {
		l.at[idOf(vm)] = time.Now()
	}
}

func (l *liftedMarks) since(id vmID, moment time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.at[id].After(moment)
}
