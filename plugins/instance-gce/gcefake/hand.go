package gcefake

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"
)

// Fault makes the next requests for one method go wrong.
type Fault struct {
	// Method is such as "instances.insert".
	Method string
	// Times is how many requests it hits. Zero means one, and Always means until ClearFaults.
	Times int
	// Status and Reason refuse the request, such as 403 and "rateLimitExceeded".
	Status int
	Reason string
	// Message, if set, is the cloud's own account of it.
	Message string
	// After lets so many requests through first.
	After int
	// Late accepts the request instead, and fails its operation with Status and Reason.
	Late bool
	// LoseReply carries the request out, then cuts the connection.
	LoseReply bool
	// Hang carries the request out, then never answers.
	Hang bool
}

func (f Fault) refusal() *refusal {
	return &refusal{f.Status, f.Reason, cmp.Or(f.Message, "injected fault")}
}

// Always is the Times of a fault that does not wear off.
const Always = -1

// Inject adds a fault behind those of its method that are still to come.
func (c *Cloud) Inject(fault Fault) {
	defer c.enter()()
	c.faults = append(c.faults, &fault)
}

// ClearFaults removes every injected fault.
func (c *Cloud) ClearFaults() {
	defer c.enter()()
	c.faults = nil
}

func (c *Cloud) takeFault(method string) Fault {
	i := slices.IndexFunc(c.faults, func(f *Fault) bool { return f.Method == method })
	if i < 0 {
		return Fault{}
	}
	fault := c.faults[i]
	if fault.After > 0 {
		fault.After--
		return Fault{}
	}
	if fault.Times > 1 {
		fault.Times--
	} else if fault.Times != Always {
		c.faults = slices.Delete(c.faults, i, i+1)
	}
	return *fault
}

// SetCapacity limits the VMs that a zone can hold. Those beyond it are accepted, appear, and then fail.
func (c *Cloud) SetCapacity(zone string, vms int) {
	defer c.enter()()
	c.capacity[zone] = vms
}

// SetCapacityOf is SetCapacity for one machine type.
func (c *Cloud) SetCapacityOf(zone, machineType string, vms int) {
	c.SetCapacity(zone+"/"+machineType, vms)
}

// SetUnreachable cuts a zone off: its own methods fail, and the project's list succeeds without it.
func (c *Cloud) SetUnreachable(zone string, unreachable bool) {
	defer c.enter()()
	c.unreachable[zone] = unreachable
}

// SetListLag changes how far behind lists of VMs are.
func (c *Cloud) SetListLag(lag time.Duration) {
	defer c.enter()()
	c.options.ListLag = lag
}

// SetPageSize changes how short pages are.
func (c *Cloud) SetPageSize(size int) {
	defer c.enter()()
	c.options.PageSize = size
}

// SetStopTime changes how long the deletions that start from now on take.
func (c *Cloud) SetStopTime(stopTime time.Duration) {
	defer c.enter()()
	c.options.StopTime = stopTime
}

// ForgetRequestIDs makes the cloud treat a repeated request as new.
func (c *Cloud) ForgetRequestIDs() {
	defer c.enter()()
	clear(c.requests)
}

// ForgetOperations drops every operation, and with them the request IDs.
func (c *Cloud) ForgetOperations() {
	defer c.enter()()
	clear(c.requests)
	clear(c.operations)
}

// AddGroup makes an empty unmanaged instance group.
func (c *Cloud) AddGroup(zone, name string) {
	defer c.enter()()
	c.groups[place{zone, name}] = map[*machine]bool{}
}

// GroupMembers returns the sorted names of an instance group's VMs.
func (c *Cloud) GroupMembers(zone, name string) []string {
	defer c.enter()()
	return namesOf(c.groups[place{zone, name}])
}

// AddTemplate makes an instance template, global or regional, from the JSON of its properties.
func (c *Cloud) AddTemplate(name, properties string) {
	defer c.enter()()
	var parsed wireVM
	if err := json.Unmarshal([]byte(properties), &parsed); err != nil {
		panic(fmt.Sprintf("gcefake: instance template %s: %v", name, err))
	}
	c.templates[name] = parsed
}

// RemoveTemplate deletes an instance template.
func (c *Cloud) RemoveTemplate(name string) {
	defer c.enter()()
	delete(c.templates, name)
}

// AddVM makes a running VM as a person might, from a Zone, Name, Labels, Address and Disks.
// Its disks are set to be deleted with it.
func (c *Cloud) AddVM(vm VM) VM {
	defer c.enter()()
	spec := wireVM{
		Name: vm.Name, MachineType: "e2-small", Labels: maps.Clone(vm.Labels),
		NetworkInterfaces: []wireNIC{{NetworkIP: vm.Address}}, Disks: []wireDisk{{Boot: true, AutoDelete: true}},
	}
	for _, name := range vm.Disks {
		spec.Disks = append(spec.Disks, wireDisk{Source: "zones/" + vm.Zone + "/disks/" + name, DeviceName: name, AutoDelete: true})
	}
	m := c.create(vm.Zone, spec)
	c.setStatus(m, "RUNNING", Running)
	return m.report()
}

// SetStatus puts a VM in a status, such as TERMINATED for one that was preempted and left stopped.
func (c *Cloud) SetStatus(vm VM, status string) {
	defer c.enter()()
	kind := Stopped
	if status == "RUNNING" {
		kind = Running
	}
	c.setStatus(c.byID[vm.Number], status, kind)
}

// Protect sets or lifts a VM's deletion protection.
func (c *Cloud) Protect(vm VM, protected bool) {
	defer c.enter()()
	c.change(c.byID[vm.Number], func(w *wireVM) { w.DeletionProtection = protected })
}

// Remove makes a VM vanish.
func (c *Cloud) Remove(vm VM) {
	defer c.enter()()
	c.remove(c.byID[vm.Number])
}

// Preempt takes a Spot VM back, which stops or deletes it after the stop time. It returns the time on record.
func (c *Cloud) Preempt(vm VM) time.Time {
	defer c.enter()()
	m := c.byID[vm.Number]
	op := c.newOperation(m.zone, "compute.instances.preempted", m.SelfLink)
	op.TargetID = m.ID
	op.end(nil)
	c.change(m, func(w *wireVM) { w.Status = "STOPPING" })
	c.after(c.options.StopTime, func() {
		if m.report().Preemption == "DELETE" {
			c.remove(m)
		} else {
			c.setStatus(m, "TERMINATED", Stopped)
		}
	})
	return c.now.UTC().Truncate(time.Millisecond)
}

// ScheduleMaintenance announces host maintenance for a VM, whether or not it would be migrated.
func (c *Cloud) ScheduleMaintenance(vm VM, at time.Time) {
	defer c.enter()()
	c.change(c.byID[vm.Number], func(w *wireVM) { w.ResourceStatus.UpcomingMaintenance.WindowStartTime = timestamp(at) })
}

// Print writes to a VM's serial port.
func (c *Cloud) Print(vm VM, text string) {
	defer c.enter()()
	c.byID[vm.Number].console += text
}
