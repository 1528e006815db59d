package ec2fake

import (
	"fmt"
	"time"
)

// Fault spoils some calls of one action.
type Fault struct {
	Action string
	// After lets that many calls pass first. Times is how many are then spoiled; zero means all.
	After, Times int
	// Status and Code are the error to reply with. Without them, the connection is cut.
	Status int
	Code   string
	// TakesEffect carries the call out before its reply is spoiled.
	TakesEffect bool
	// InFleet has a fleet launch nothing and give Code for each of its types, in a reply that is a success.
	InFleet bool

	matched int
}

// Inject adds a fault.
func (c *Cloud) Inject(fault Fault) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.faults = append(c.faults, &fault)
}

// ClearFaults removes all that Inject added.
func (c *Cloud) ClearFaults() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.faults = nil
}

func (c *Cloud) faultFor(action string) *Fault {
	for _, f := range c.faults {
		if f.Action != action {
			continue
		}
		if f.matched++; f.matched > f.After && (f.Times == 0 || f.matched <= f.After+f.Times) {
			return f
		}
	}
	return nil
}

// pool is where capacity is counted.
type pool struct {
	subnet string
	spot   bool
}

// SetCapacity limits how many spot, or on-demand, instances a subnet's zone holds from now on. Stopped ones take no room.
func (c *Cloud) SetCapacity(subnet string, spot bool, limit int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.capacity[pool{subnet, spot}] = limit
}

// SetQuota limits how many instances the account runs. Unlike capacity, it refuses the whole of a call that exceeds it.
func (c *Cloud) SetQuota(limit int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.quota = &limit
}

// SetStock limits how many instances of a type there can be.
func (c *Cloud) SetStock(instanceType string, limit int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stock[instanceType] = limit
}

// Doom makes the next n instances die while pending, after their launch was accepted.
func (c *Cloud) Doom(n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.failingBoots = n
}

// Add starts a t3.micro in SubnetA, as someone might by hand, and returns its ID. It is launched with
// the given volumes, which are therefore set to be deleted with it.
func (c *Cloud) Add(tags map[string]string, volumes ...string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	added := c.launch(Instance{Image: ImageV1, Type: "t3.micro", Subnet: SubnetA, Tags: tags})
	added.reservation = "r-" + added.ID[2:]
	for n, id := range volumes {
		volume := c.volume(id)
		volume.Attachments = append(volume.Attachments, Attachment{
			InstanceID: added.ID, Device: fmt.Sprintf("/dev/sd%c", 'f'+n),
			StartedAt: added.LaunchedAt, AttachedAt: added.LaunchedAt, DeleteOnTermination: true,
		})
	}
	return added.ID
}

// Interrupt takes back a spot instance.
func (c *Cloud) Interrupt(id string) {
	c.change(id, func(i *Instance) { c.terminate(i, "Server.SpotInstanceTermination") })
}

// Stop shuts an instance down from within, which leaves it stopped.
func (c *Cloud) Stop(id string) {
	c.change(id, func(i *Instance) {
		i.pause(Pause{StoppingAt: c.now(), StoppedAt: c.now()}, "Client.InstanceInitiatedShutdown")
	})
}

// Protect sets termination protection.
func (c *Cloud) Protect(id string, on bool) {
	c.change(id, func(i *Instance) { i.protection = map[bool]string{true: "disableApiTermination"}[on] })
}

// ProtectFromStop sets stop protection, which blocks termination too.
func (c *Cloud) ProtectFromStop(id string) {
	c.change(id, func(i *Instance) { i.protection = "disableApiStop" })
}

// Hang has an instance take six hours to terminate, as on a bad host, unless it is forced.
func (c *Cloud) Hang(id string) {
	c.change(id, func(i *Instance) { i.hung = true })
}

// Impair fails one status check: "system", "instance" or "ebs".
func (c *Cloud) Impair(id, check string) {
	c.change(id, func(i *Instance) { i.failedCheck = check })
}

// Event is scheduled maintenance.
type Event struct {
	Code        string    `xml:"code"`
	Description string    `xml:"description"`
	NotBefore   time.Time `xml:"notBefore"`
}

// Schedule announces an event for an instance.
func (c *Cloud) Schedule(id string, event Event) {
	c.change(id, func(i *Instance) { i.events = append(i.events, event) })
}

func (c *Cloud) change(id string, edit func(*Instance)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	edit(c.byID[id])
}
