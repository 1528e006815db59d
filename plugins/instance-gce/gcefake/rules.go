package gcefake

import (
	"cmp"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	namePattern       = regexp.MustCompile(`^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$`)
	labelKeyPattern   = regexp.MustCompile(`^[\p{Ll}\p{Lo}][\p{Ll}\p{Lo}\p{N}_-]{0,62}$`)
	labelValuePattern = regexp.MustCompile(`^[\p{Ll}\p{Lo}\p{N}_-]{0,63}$`)
)

func (c *Cloud) checkName(zone, name string) *refusal {
	if !namePattern.MatchString(name) {
		return invalid("bad name %q", name)
	}
	if c.byName[place{zone, name}] != nil {
		return refuse(http.StatusConflict, "alreadyExists", "%s exists already", name)
	}
	return nil
}

// checkSource only looks the template up. Nothing is inherited from it, so a request must be whole.
func (c *Cloud) checkSource(template string) *refusal {
	if template == "" {
		return nil
	}
	c.need("compute.instanceTemplates.useReadOnly")
	if _, ok := c.templates[path.Base(template)]; !ok || !strings.Contains(template, "/instanceTemplates/") {
		return notFound(template)
	}
	return nil
}

// checkPaths refuses the bare names that only a bulk insert takes.
func checkPaths(zone string, spec wireVM) *refusal {
	if !strings.Contains(spec.MachineType, "zones/"+zone+"/machineTypes/") {
		return invalid("machineType %q is not a path in %s", spec.MachineType, zone)
	}
	for _, d := range spec.Disks {
		if kind := d.InitializeParams.DiskType; kind != "" && !strings.Contains(kind, "zones/"+zone+"/diskTypes/") {
			return invalid("diskType %q is not a path in %s", kind, zone)
		}
		if d.Source != "" && !strings.Contains(d.Source, "/") {
			return invalid("disk %q is not a path", d.Source)
		}
		for _, policy := range d.InitializeParams.ResourcePolicies {
			if !strings.Contains(policy, "/resourcePolicies/") {
				return invalid("resource policy %q is not a path", policy)
			}
		}
	}
	return nil
}

func checkLabels(labels map[string]string) *refusal {
	if len(labels) > 64 {
		return invalid("%d labels are too many", len(labels))
	}
	for key, value := range labels {
		if !labelKeyPattern.MatchString(key) || !labelValuePattern.MatchString(value) {
			return invalid("bad label %q: %q", key, value)
		}
	}
	return nil
}

func (c *Cloud) checkSpec(zone string, spec wireVM) *refusal {
	_, known := machineTypes[path.Base(spec.MachineType)]
	switch {
	case !known:
		return invalid("no machine type %q in %s", spec.MachineType, zone)
	case len(spec.NetworkInterfaces) == 0:
		return invalid("a VM needs a network interface")
	case len(spec.Disks) == 0 || !spec.Disks[0].Boot:
		return invalid("the first disk must be the boot disk")
	case !strings.Contains(spec.Disks[0].InitializeParams.SourceImage, "global/images/") && spec.Disks[0].InitializeParams.SourceSnapshot == "":
		return invalid("a boot disk needs the path of an image or a snapshot")
	case spec.Disks[0].InitializeParams.SourceImage != "" && spec.Disks[0].InitializeParams.SourceSnapshot != "":
		return invalid("a disk cannot come from both an image and a snapshot")
	case spec.Scheduling.ProvisioningModel == "SPOT" && spec.Scheduling.AutomaticRestart != nil && *spec.Scheduling.AutomaticRestart:
		return invalid("a Spot VM cannot restart automatically")
	}
	for _, item := range spec.Metadata.Items {
		if len(item.Value) > 256<<10 {
			return invalid("metadata %s is too large", item.Key)
		}
	}
	for _, d := range spec.existingDisks() {
		switch found := c.disks[place{zone, path.Base(d.Source)}]; {
		case found == nil || strings.Contains(d.Source, "/") && !strings.Contains(d.Source, "zones/"+zone+"/disks/"):
			return notFound(d.Source)
		case found.Status != "READY":
			return refuse(http.StatusBadRequest, "resourceNotReady", "disk %s is not ready", found.Name)
		case found.user != nil:
			return refuse(http.StatusBadRequest, "resourceInUseByAnotherResource", "disk %s is used by %s", path.Base(d.Source), found.user.Name)
		}
	}
	c.needFor(spec)
	return cmp.Or(c.checkExternalAddress(spec.NetworkInterfaces[0]), checkLabels(spec.Labels))
}

// needFor notes the permissions that a VM's fields call for.
func (c *Cloud) needFor(spec wireVM) {
	c.need("compute.disks.create", "compute.images.useReadOnly", "compute.subnetworks.use")
	nic := spec.NetworkInterfaces[0]
	for permission, needed := range map[string]bool{
		"compute.instances.setLabels":         len(spec.Labels) > 0,
		"compute.instances.setMetadata":       len(spec.Metadata.Items) > 0,
		"compute.instances.setTags":           len(spec.Tags.Items) > 0,
		"compute.instances.setServiceAccount": len(spec.ServiceAccounts) > 0,
		"iam.serviceAccounts.actAs":           len(spec.ServiceAccounts) > 0,
		"compute.disks.use":                   len(spec.existingDisks()) > 0,
		"compute.disks.useReadOnly":           len(spec.existingDisks()) > len(spec.writtenDisks()),
		"compute.snapshots.useReadOnly":       slices.ContainsFunc(spec.Disks, func(d wireDisk) bool { return d.InitializeParams.SourceSnapshot != "" }),
		"compute.resourcePolicies.use":        slices.ContainsFunc(spec.Disks, func(d wireDisk) bool { return len(d.InitializeParams.ResourcePolicies) > 0 }),
		"compute.addresses.useInternal":       nic.NetworkIP != "",
		"compute.subnetworks.useExternalIp":   len(nic.AccessConfigs) > 0,
	} {
		if needed {
			c.need(permission)
		}
	}
}
