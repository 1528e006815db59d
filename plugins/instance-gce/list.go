package gce

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"
	"github.com/samber/lo"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

const maxPageSize = 500

// List covers the whole project, so that taking a zone out of the settings hides none of its VMs.
func (p *provider) List(ctx context.Context, filter instance.Filter) ([]instance.Instance, error) {
	a, err := p.cloud.open(ctx)
	if err != nil {
		return nil, err
	}
	if len(filter.IDs) == 0 {
		return p.listByTags(ctx, a, filter.Tags)
	}
	asOf := time.Now()
	vms, err := a.getAll(ctx, filter.IDs)
	if err != nil {
		return nil, err
	}
	found := listing{}
	for _, vm := range vms {
		if seen := p.sight(ctx, a, vm); (instance.Filter{Tags: filter.Tags}).Matches(seen.Instance) {
			found[idOf(vm)] = seen
		}
	}
	p.explainLosses(ctx, a, nil, found)
	p.addVerdicts(ctx, found, asOf)
	return found.instances(), nil
}

func (p *provider) listByTags(ctx context.Context, a *api, tags map[string]string) ([]instance.Instance, error) {
	labels, err := codec.Labels(nil, tags)
	if err != nil {
		return nil, nil // no VM can carry such a tag
	}
	key, asOf := fmt.Sprint(labels), time.Now().Add(-p.listLag)
	previous, current := p.listings.get(key), listing{}
	unreachable, err := a.scan(ctx, labelFilter(labels), func(vm *computepb.Instance) {
		if !p.provisional.hides(vm) {
			current[idOf(vm)] = p.sight(ctx, a, vm)
		}
	})
	if err != nil {
		return nil, err
	}
	// An outage elsewhere in the world need not stop a fleet, if that zone is known to hold none of it.
	for _, zone := range unreachable {
		if slices.Contains(p.zones, zone) || !previous.showsEmpty(zone) {
			return nil, sdk.Errorf(sdk.Unknown, "listing VMs: %s is unreachable and may hold some; waiting for it to return", zone)
		}
	}
	p.accountForMissing(ctx, a, previous, current)
	maps.DeleteFunc(current, func(_ vmID, seen sighting) bool { return !instance.Filter{Tags: tags}.Matches(seen.Instance) })
	p.explainLosses(ctx, a, previous, current)
	p.addVerdicts(ctx, current, asOf)
	p.listings.put(key, current)
	return current.instances(), nil
}

// scan visits the project's VMs, a page at a time, and returns the places that did not answer.
// Compute Engine reports those beside a successful reply, on any page.
func (a *api) scan(ctx context.Context, filter string, visit func(*computepb.Instance)) (unreachable []string, err error) {
	request := &computepb.AggregatedListInstancesRequest{Project: a.project, Filter: lo.EmptyableToPtr(filter)}
	pages := a.instances.AggregatedList(ctx, request, once)
	token := ""
	fetch := func() error {
		// Next would pass over an empty page, and its warnings with it.
		_, next, err := pages.InternalFetch(maxPageSize, token)
		if err != nil {
			return classify(err, "listing VMs")
		}
		token = next
		return nil
	}
	for more := true; more; more = token != "" {
		if token == "" {
			err = fetch()
		} else {
			err = sdk.RetryThrottled(ctx, fetch)
		}
		if err != nil {
			return nil, err
		}
		page := pages.Response.(*computepb.InstanceAggregatedList)
		missed := lo.Map(page.GetUnreachables(), func(place string, _ int) string { return path.Base(place) })
		for place, scoped := range page.GetItems() {
			if isPartial(scoped.GetWarning()) {
				missed = append(missed, path.Base(place))
			}
			for _, vm := range scoped.GetInstances() {
				visit(vm)
			}
		}
		if len(missed) == 0 && isPartial(page.GetWarning()) {
			return nil, sdk.Errorf(sdk.Unknown, "listing VMs: the reply is incomplete: %s", page.GetWarning().GetMessage())
		}
		unreachable = append(unreachable, missed...)
	}
	return lo.Uniq(unreachable), nil
}

func isPartial(warning *computepb.Warning) bool {
	code := warning.GetCode()
	return code == "UNREACHABLE" || code == "PARTIAL_SUCCESS" || strings.HasPrefix(code, "LIST_OVERHEAD")
}

// get takes a VM's number or name, and returns nil if there is no such VM.
func (a *api) get(ctx context.Context, zone, numberOrName string) (*computepb.Instance, error) {
	vm, err := a.instances.Get(ctx, &computepb.GetInstanceRequest{Project: a.project, Zone: zone, Instance: numberOrName}, once)
	if err != nil && !isNotFound(err) {
		return nil, classify(err, "reading VM %s in %s", numberOrName, zone)
	}
	return vm, nil
}

// getAll returns those of the VMs that exist.
func (a *api) getAll(ctx context.Context, ids []string) ([]*computepb.Instance, error) {
	ids = lo.Uniq(ids)
	vms := make([]*computepb.Instance, len(ids))
	err := inParallel(ids, func(i int, text string) (err error) {
		if id, ok := parseID(text); ok {
			vms[i], err = a.get(ctx, id.zone, id.number)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return lo.Compact(vms), nil
}
