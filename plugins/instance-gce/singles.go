package gce

import (
	"context"
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"
	"github.com/samber/lo"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

// waveSize bounds the inserts that are spent on finding out that a zone is full.
const waveSize = 50

// bulkObstacle names what a bulk insert would refuse, if anything. Customer-supplied keys are not among
// these, since an instance template cannot hold one.
func (b blueprint) bulkObstacle() string {
	fromSnapshot := func(disk *computepb.AttachedDisk) bool { return disk.GetInitializeParams().GetSourceSnapshot() != "" }
	switch {
	case slices.ContainsFunc(b.properties.Disks, fromSnapshot):
		return "makes a disk from a snapshot"
	case len(b.properties.GetScheduling().GetNodeAffinities()) > 0:
		return "uses sole-tenant nodes"
	}
	return ""
}

// insertEach gives each of a scaler's VMs an insert, a name and a request ID of its own. A wave is sent whole,
// and only if the one before succeeded, so that a repeat or a rival call ends where the first call does.
// The first VM goes alone under the launch's own request ID, which tells a repeat what kind of launch it was.
func (a *attempt) insertEach(ctx context.Context) (made []instance.Instance, err error) {
	for next, size := 0, 1; next < a.Count && err == nil; next, size = next+size, waveSize {
		var more []instance.Instance
		more, err = insertWave(ctx, lo.Times(min(size, a.Count-next), func(i int) *attempt { return a.part(next + i) }))
		made = append(made, more...)
	}
	return made, err
}

func (a *attempt) part(i int) *attempt {
	part := *a
	part.Count, part.name, part.requestID, part.Template.Zone = 1, a.nameOf(i), requestID(a.Token, i), a.zone
	return &part
}

// insertWave sends every insert before it follows any, so that the VMs are made together.
func insertWave(ctx context.Context, wave []*attempt) ([]instance.Instance, error) {
	operations, made, failures := make([]*computepb.Operation, len(wave)), make([][]instance.Instance, len(wave)), make([]error, len(wave))
	_ = inParallel(wave, func(i int, part *attempt) error {
		if operations[i], failures[i] = part.resume(ctx); operations[i] == nil && failures[i] == nil {
			if operations[i], failures[i] = part.start(ctx); failures[i] != nil {
				made[i], failures[i] = part.refused(ctx, failures[i])
			}
		}
		if speaksForToken(failures[i]) {
			return nil // it speaks for this VM alone, until the others have been asked too
		}
		return failures[i]
	})
	_ = inParallel(wave, func(i int, part *attempt) error {
		if operations[i] != nil {
			made[i], failures[i] = part.follow(ctx, operations[i])
		}
		return nil
	})
	return lo.Flatten(made), leastCertain(lo.Compact(failures))
}

// leastCertain returns the error whose class promises least, since it has to hold for all.
func leastCertain(failures []error) error {
	certainty := func(err error) int {
		switch {
		case sdk.ClassOf(err) == sdk.Unknown:
			return 0
		case !speaksForToken(err):
			return 1
		}
		return 2
	}
	return lo.MinBy(failures, func(a, b error) bool { return certainty(a) < certainty(b) })
}
