package gce

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"
	"github.com/samber/lo"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

// warmingKey repeats TagWarming in a VM's metadata, since a guest cannot read its labels.
const warmingKey = instance.TagWarming

// maxSuspendMB is the most memory that Compute Engine suspends.
const maxSuspendMB = 208 << 10

var (
	acceleratedType = regexp.MustCompile(`^([ag][2-9]x?|ct[0-9][a-z]*)-`)
	memoryType      = regexp.MustCompile(`^[mx][0-9]-`)
	predefinedType  = regexp.MustCompile(`^([a-z0-9]+)-(standard|highmem|highcpu)-([0-9]+)`)
	customType      = regexp.MustCompile(`custom-[a-z0-9]+-([0-9]+)`)
)

// endWarming takes the mark off a VM's metadata, and then off its labels.
func (a *api) endWarming(ctx context.Context, vm *computepb.Instance) error {
	id, items := idOf(vm), vm.GetMetadata().GetItems()
	if kept := lo.Reject(items, func(item *computepb.Items, _ int) bool { return item.GetKey() == warmingKey }); len(kept) < len(items) {
		started, err := a.instances.SetMetadata(ctx, &computepb.SetMetadataInstanceRequest{
			Project: a.project, Zone: id.zone, Instance: id.number,
			MetadataResource: &computepb.Metadata{Items: kept, Fingerprint: vm.GetMetadata().Fingerprint},
		})
		if err := a.complete(ctx, id.zone, "changing the metadata of VM "+vm.GetName(), started, err); err != nil {
			return err
		}
	}
	if !lo.HasKey(vm.GetLabels(), instance.TagWarming) {
		return nil
	}
	return a.setLabels(ctx, vm, lo.OmitByKeys(vm.GetLabels(), []string{instance.TagWarming}))
}

// checkPool refuses what a warm pool cannot hold, as far as the template itself tells.
func (t Template) checkPool(use instance.Use) error {
	var errs []error
	if (use.PowerOff || use.Suspend) && lo.HasKey(t.Metadata, warmingKey) {
		errs = append(errs, sdk.FieldErrorf("metadata", "key %q marks the VMs of a warm pool; choose another", warmingKey))
	}
	for i, name := range t.MachineTypes {
		errs = append(errs, checkSuspendable(fmt.Sprintf("machine_types.%d", i), name, use))
	}
	return errors.Join(append(errs, checkSuspendable("machine_type", t.MachineType, use))...)
}

func checkSuspendable(field, machineType string, use instance.Use) error {
	if obstacle := suspendObstacle(machineType); use.Suspend && obstacle != "" {
		return sdk.FieldErrorf(field, "%s %s, so it cannot be suspended; have the warm pool stop it instead", machineType, obstacle)
	}
	return nil
}

func suspendObstacle(machineType string) string {
	switch {
	case acceleratedType.MatchString(machineType):
		return "has a GPU or TPU"
	case slices.Contains(strings.Split(machineType, "-"), "metal"):
		return "is bare metal"
	case memoryType.MatchString(machineType), leastMemoryMB(machineType) > maxSuspendMB:
		return "has over 208 GB of memory"
	}
	return ""
}

// leastMemoryMB is a lower bound from a machine type's name, so that none is refused wrongly.
func leastMemoryMB(machineType string) int {
	if match := customType.FindStringSubmatch(machineType); match != nil {
		memory, _ := strconv.Atoi(match[1]) // too many digits give the largest int
		return memory
	}
	match := predefinedType.FindStringSubmatch(machineType)
	if match == nil {
		return 0
	}
	cpus, _ := strconv.Atoi(match[3])
	if match[1] == "n1" && match[2] == "highmem" {
		return cpus * 6656
	}
	return cpus * map[string]int{"highcpu": 921, "standard": 3840, "highmem": 7680}[match[2]]
}
