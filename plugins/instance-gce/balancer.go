package gce

import (
	"cmp"
	"context"
	"path"
	"sync"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"
	"github.com/samber/lo"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

// healthTimeout bounds how long load balancers can hold up a list.
const healthTimeout = 10 * time.Second

// verdict is what one backend service says of the VMs in an instance group, by name.
type verdict struct {
	service string
	states  map[string]string
}

type verdicts []verdict

// failing names a service that finds the VM unhealthy, if any does.
func (v verdicts) failing(name string) string {
	found, _ := lo.Find(v, func(one verdict) bool { return one.states[name] == "UNHEALTHY" })
	return found.service
}

// checkHealthy is Busy unless every service finds the VM healthy. One may not have checked it yet.
func (v verdicts) checkHealthy(name string) error {
	for _, one := range v {
		if one.states[name] != "HEALTHY" {
			return sdk.Errorf(sdk.Busy, "backend service %s does not find %s healthy yet", one.service, name)
		}
	}
	return nil
}

func (a *api) verdictsOn(ctx context.Context, zone string, m mark) (verdicts, error) {
	group, services, err := m.parse()
	if err != nil {
		return nil, err
	}
	link := "https://www.googleapis.com/compute/v1/projects/" + a.project + "/zones/" + zone + "/instanceGroups/" + group
	var all verdicts
	for _, service := range services {
		health, err := a.getHealth(ctx, service, &computepb.ResourceGroupReference{Group: &link})
		if err != nil {
			return nil, classify(err, "asking backend service %s about instance group %s in %s", service.name, group, zone)
		}
		states := map[string]string{}
		for _, status := range health.GetHealthStatus() { // a VM has one for each port
			if name := path.Base(status.GetInstance()); states[name] != "UNHEALTHY" {
				states[name] = status.GetHealthState()
			}
		}
		all = append(all, verdict{service.name, states})
	}
	return all, nil
}

func (a *api) getHealth(ctx context.Context, service reference, group *computepb.ResourceGroupReference) (*computepb.BackendServiceGroupHealth, error) {
	project := cmp.Or(service.project, a.project)
	if service.location == "" {
		return a.services.GetHealth(ctx, &computepb.GetHealthBackendServiceRequest{
			Project: project, BackendService: service.name, ResourceGroupReferenceResource: group,
		})
	}
	return a.regionServices.GetHealth(ctx, &computepb.GetHealthRegionBackendServiceRequest{
		Project: project, Region: service.location, BackendService: service.name, ResourceGroupReferenceResource: group,
	})
}

// awaitHealth marks the VMs once the balancers use them all, and is Busy until then.
func (g *instanceGroup) awaitHealth(ctx context.Context, vms []*computepb.Instance) error {
	if g.mark != unmarked {
		said, err := g.verdictsOn(ctx, g.zone, g.mark)
		if err != nil {
			return err
		}
		for _, vm := range vms {
			if err := said.checkHealthy(vm.GetName()); err != nil {
				return err
			}
		}
	}
	return g.setMark(ctx, vms, g.mark)
}

// markLeavers keeps the last verdict on VMs that are about to leave, and leaves none of them unmarked.
func (g *instanceGroup) markLeavers(ctx context.Context) error {
	if g.mark == unmarked {
		return nil
	}
	said, err := g.verdictsOn(ctx, g.zone, g.mark)
	if class := sdk.ClassOf(err); err != nil && class != sdk.Invalid && class != sdk.Denied { // a deleted service holds up no destroy
		return err
	}
	fresh, served := lo.FilterReject(g.inside, func(vm *computepb.Instance, _ int) bool { return markOf(vm) == unmarked })
	if err := g.setMark(ctx, fresh, g.mark); err != nil {
		return err
	}
	return g.setMark(ctx, lo.Filter(served, func(vm *computepb.Instance, _ int) bool { return said.failing(vm.GetName()) != "" }), failedMark)
}

// addVerdicts impairs the marked VMs that a load balancer finds unhealthy. It never fails a list.
// The listing may be as old as asOf.
func (p *provider) addVerdicts(ctx context.Context, current listing, asOf time.Time) {
	marked := map[mark][]vmID{}
	for id, seen := range current {
		if m := mark(seen.Tags[markKey]); m != unmarked && seen.State == instance.Running && !seen.Impaired {
			marked[m] = append(marked[m], id)
		}
	}
	for _, id := range marked[failedMark] {
		current.impair(id, "unhealthy when it left its load balancer")
	}
	delete(marked, failedMark)

	ctx, cancel := context.WithTimeout(ctx, healthTimeout)
	defer cancel()
	var mu sync.Mutex
	_ = inParallel(lo.Keys(marked), func(_ int, m mark) error {
		byZone, err := p.verdictsByZone(ctx, m, marked[m])
		if err != nil {
			p.log.Warn("load balancer health is unknown, and impairs no VM", "error", err)
			return nil
		}
		mu.Lock()
		defer mu.Unlock()
		for _, id := range marked[m] {
			if service := byZone[id.zone].failing(current[id].Name); service != "" && !p.lifted.since(id, asOf) {
				current.impair(id, "unhealthy in backend service "+service)
			}
		}
		return nil
	})
}

// verdictsByZone gives all or nothing. A part could make a failure of every VM look small enough to repair.
func (p *provider) verdictsByZone(ctx context.Context, m mark, ids []vmID) (map[string]verdicts, error) {
	a, err := p.cloud.open(ctx)
	if err != nil {
		return nil, err
	}
	byZone := map[string]verdicts{}
	for _, zone := range lo.Uniq(lo.Map(ids, func(id vmID, _ int) string { return id.zone })) {
		if byZone[zone], err = a.verdictsOn(ctx, zone, m); err != nil {
			return nil, err
		}
	}
	return byZone, nil
}

func (l listing) impair(id vmID, why string) {
	seen := l[id]
	seen.Impaired, seen.Detail = true, why
	l[id] = seen
}
