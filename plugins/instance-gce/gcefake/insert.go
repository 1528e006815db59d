package gcefake

import (
	"cmp"
	"maps"
	"net/http"
	"path"
	"slices"
	"time"
)

// The documented limits on bulk inserts.
const (
	maxBulkCount     = 5000
	maxBulkRunning   = 10
	maxBulkPerSecond = 20
)

func (c *Cloud) insert(r *request) (any, *refusal) {
	spec := decode[wireVM](r)
	if refused := cmp.Or(
		c.checkSource(r.URL.Query().Get("sourceInstanceTemplate")),
		c.checkName(r.zone, spec.Name),
		checkPaths(r.zone, spec),
		c.checkSpec(r.zone, spec),
		c.checkQuota(1),
	); refused != nil {
		return nil, refused
	}
	op := c.accept(r, "insert", link(r.zone, "instances", spec.Name))
	c.provision(r, op, spec)
	return op, nil
}

// provision runs the operation that makes one VM. One that lacks stock is listed until it fails.
func (c *Cloud) provision(r *request, op *operation, spec wireVM) {
	if holder := c.addresses[spec.NetworkInterfaces[0].NetworkIP]; holder != nil {
		c.after(c.options.OperationTime, func() {
			op.end(refuse(http.StatusBadRequest, "IP_IN_USE_BY_ANOTHER_RESOURCE", "%s is used by %s", spec.NetworkInterfaces[0].NetworkIP, holder.Name))
		})
		return
	}
	failure := c.provisioningFailure(r, spec.MachineType)
	m := c.create(r.zone, spec)
	op.TargetID = m.ID
	c.after(c.options.OperationTime, func() {
		if failure != nil {
			c.remove(m)
		} else if m.Status == "PROVISIONING" && !m.gone {
			c.setStatus(m, "RUNNING", Running)
		}
		op.end(failure)
	})
}

func (c *Cloud) provisioningFailure(r *request, machineType string) *refusal {
	if !c.hasStock(r.zone, machineType) {
		return refuse(http.StatusServiceUnavailable, "ZONE_RESOURCE_POOL_EXHAUSTED", "zone %s has no stock", r.zone)
	}
	return r.lateFault()
}

func (c *Cloud) hasStock(zone, machineType string) bool {
	for _, pool := range []string{zone, zone + "/" + path.Base(machineType)} {
		if limit, limited := c.capacity[pool]; limited && c.population(pool) >= limit {
			return false
		}
	}
	return true
}

// population counts the VMs that take up the stock of a zone, or of a machine type in it.
func (c *Cloud) population(pool string) (vms int) {
	for at, m := range c.byName {
		if (pool == at.zone || pool == at.zone+"/"+path.Base(m.MachineType)) && m.Status != "TERMINATED" && m.Status != "SUSPENDED" {
			vms++
		}
	}
	return vms
}

type bulkRequest struct {
	Count                     int `json:",string"`
	MinCount                  int `json:",string"`
	PerInstanceProperties     map[string]struct{}
	SourceInstanceTemplate    string
	InstanceProperties        wireVM
	InstanceFlexibilityPolicy struct{ InstanceSelections map[string]selection }
	LocationPolicy            struct {
		Locations map[string]struct{ Preference string }
	}
}

func (c *Cloud) bulkInsert(r *request) (any, *refusal) {
	bulk := decode[bulkRequest](r)
	if len(bulk.InstanceFlexibilityPolicy.InstanceSelections) > 0 {
		return nil, invalid("instance flexibility is only for regional requests")
	}
	return c.startBulk(r, bulk)
}

func (c *Cloud) startBulk(r *request, bulk bulkRequest) (any, *refusal) {
	choices := bulk.choices()
	bulk.InstanceProperties.MachineType = choices[0]
	if refused := cmp.Or(c.checkBulkRate(), c.checkBulk(r.zone, bulk), c.checkQuota(bulk.Count)); refused != nil {
		return nil, refused
	}
	op := c.accept(r, "bulkInsert", "")
	op.OperationGroupID = "group-" + c.nextNumber()
	var parts []*operation
	for _, name := range slices.Sorted(maps.Keys(bulk.PerInstanceProperties)) {
		part, spec := c.newOperation(r.zone, "insert", link(r.zone, "instances", name)), bulk.InstanceProperties
		part.OperationGroupID, part.ClientOperationID, spec.Name = op.OperationGroupID, op.ClientOperationID, name
		spec.MachineType = choices[max(0, slices.IndexFunc(choices, func(choice string) bool { return c.hasStock(r.zone, choice) }))]
		c.provision(r, part, spec)
		parts = append(parts, part)
	}
	c.bulkRunning++
	c.after(c.options.OperationTime, func() {
		c.bulkRunning--
		c.endBulk(r.zone, op, parts, cmp.Or(bulk.MinCount, bulk.Count))
	})
	return op, nil
}

func (c *Cloud) endBulk(zone string, op *operation, parts []*operation, minCount int) {
	made := slices.DeleteFunc(slices.Clone(parts), func(part *operation) bool { return part.HTTPErrorStatus != 0 })
	status := bulkStatus{Status: "DONE", Target: len(parts), Created: len(made), Failed: len(parts) - len(made)}
	var failure *refusal
	if len(made) < minCount {
		for _, part := range made {
			c.remove(c.byID[part.TargetID])
		}
		status.Deleted = len(made)
		failure = refuse(http.StatusServiceUnavailable, "VM_MIN_COUNT_NOT_REACHED", "fewer than %d VMs could be made", minCount)
	}
	op.Bulk.PerLocationStatus = map[string]bulkStatus{"zones/" + zone: status}
	if c.options.TerseOperations {
		op.Bulk.PerLocationStatus, op.OperationGroupID = nil, ""
	}
	op.end(failure)
}

func (c *Cloud) checkBulkRate() *refusal {
	c.bulkTimes = append(slices.DeleteFunc(c.bulkTimes, func(at time.Time) bool { return c.now.Sub(at) >= time.Second }), c.now)
	if c.bulkRunning >= maxBulkRunning || len(c.bulkTimes) > maxBulkPerSecond {
		return refuse(http.StatusForbidden, "rateLimitExceeded", "too many bulk inserts")
	}
	return nil
}

func (c *Cloud) checkBulk(zone string, bulk bulkRequest) *refusal {
	spec := bulk.InstanceProperties
	if refused := cmp.Or(c.checkSource(bulk.SourceInstanceTemplate), c.checkSpec(zone, spec)); refused != nil {
		return refused
	}
	switch {
	case bulk.Count < 1 || bulk.Count > maxBulkCount || bulk.MinCount > bulk.Count || bulk.Count != len(bulk.PerInstanceProperties):
		return invalid("count %d does not fit minCount %d and %d names", bulk.Count, bulk.MinCount, len(bulk.PerInstanceProperties))
	case spec.MachineType != path.Base(spec.MachineType):
		return refuse(http.StatusInternalServerError, "internalError", "internal error")
	case spec.NetworkInterfaces[0].NetworkIP != "" || spec.NetworkInterfaces[0].natIP() != "" || len(spec.writtenDisks()) > 0:
		return invalid("a bulk insert cannot fix an address or attach a writable disk")
	case slices.ContainsFunc(spec.Disks, func(d wireDisk) bool { return d.InitializeParams.SourceSnapshot != "" }):
		return invalid("a bulk insert cannot make a disk from a snapshot")
	case len(spec.Scheduling.NodeAffinities) > 0:
		return invalid("a bulk insert cannot use sole-tenant nodes")
	}
	for name := range bulk.PerInstanceProperties {
		if refused := c.checkName(zone, name); refused != nil {
			return refused
		}
	}
	return nil
}
