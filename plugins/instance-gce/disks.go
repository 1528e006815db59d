package gce

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"path"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"
	"github.com/googleapis/gax-go/v2"
	"github.com/samber/lo"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

// ownerTags say whose a disk is.
var ownerTags = []string{instance.TagCluster, instance.TagGroup, instance.TagMember}

// provideDisks makes those of a member's disks that have a size and do not exist. It does so apart from the
// VM's insert, so that nothing which undoes an insert can take a disk along.
func (a *attempt) provideDisks(ctx context.Context) error {
	for i, disk := range a.Template.Disks {
		if disk.Size == 0 {
			continue
		}
		if err := a.provideDisk(ctx, fmt.Sprintf("disks.%d.source", i), disk); err != nil {
			return err
		}
	}
	return nil
}

func (a *attempt) provideDisk(ctx context.Context, field string, disk Disk) error {
	for {
		found, err := a.disks.Get(ctx, &computepb.GetDiskRequest{Project: a.project, Zone: a.zone, Disk: disk.Source}, once)
		switch owner := ownerOf(found); {
		case isNotFound(err):
			// A rival call may be making it too. What it makes is checked like any disk that was there.
			if err := a.createDisk(ctx, field, disk); statusOf(err) != http.StatusConflict {
				return err
			}
		case err != nil:
			return classify(err, "reading disk %s in %s", disk.Source, a.zone)
		case owner[instance.TagMember] != "" && !maps.Equal(owner, a.owner()):
			return sdk.FieldErrorf(field, "disk %s is labelled for member %s of group %s in cluster %s; name another, or remove its remuda- labels",
				disk.Source, owner[instance.TagMember], owner[instance.TagGroup], owner[instance.TagCluster])
		case found.GetStatus() != "CREATING":
			return nil
		}
		if err := gax.Sleep(ctx, 500*time.Millisecond); err != nil {
			return fmt.Errorf("waiting for disk %s: %w", disk.Source, err)
		}
	}
}

func (a *attempt) createDisk(ctx context.Context, field string, disk Disk) error {
	// A blank disk must not stand in for data that the member has left in another zone.
	request := &computepb.AggregatedListDisksRequest{Project: a.project, Filter: new(fmt.Sprintf("name = %q", disk.Source))}
	places, err := collect(a.disks.AggregatedList(ctx, request, once).All())
	if err != nil {
		return classify(err, "looking for disk %s in other zones", disk.Source)
	}
	for _, place := range places {
		for _, other := range place.Value.GetDisks() {
			if zone := path.Base(place.Key); zone != a.zone && maps.Equal(ownerOf(other), a.owner()) {
				return sdk.FieldErrorf(field, "the member's disk %s is in %s, not %s; copy it there, or name another to start empty", disk.Source, zone, a.zone)
			}
		}
	}

	labels, err := codec.Labels(a.Template.Labels, a.owner())
	if err != nil {
		return err
	}
	resource := &computepb.Disk{Name: &disk.Source, SizeGb: new(int64(disk.Size)), Labels: labels}
	if disk.Type != "" {
		resource.Type = new(within("zones/"+a.zone+"/diskTypes", disk.Type))
	}
	started, err := a.disks.Insert(ctx, &computepb.InsertDiskRequest{Project: a.project, Zone: a.zone, DiskResource: resource})
	return a.complete(ctx, a.zone, "creating disk "+disk.Source+" in "+a.zone, started, err)
}

func (a *attempt) owner() map[string]string { return lo.PickByKeys(a.Tags, ownerTags) }

func ownerOf(disk *computepb.Disk) map[string]string {
	return lo.PickByKeys(codec.Tags(disk.GetLabels()), ownerTags)
}
