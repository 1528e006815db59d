package gcefake

import (
	"cmp"
	"net/http"
	"path"
	"slices"
)

type machineType struct {
	GuestCPUs int `json:"guestCpus"`
	MemoryMB  int `json:"memoryMb"`
}

var machineTypes = map[string]machineType{
	"e2-micro": {2, 1024}, "e2-small": {2, 2048}, "e2-medium": {2, 4096},
	"e2-standard-2": {2, 8192}, "n2-standard-2": {2, 8192}, "n2-standard-4": {4, 16384},
}

func (c *Cloud) getMachineType(r *request) (any, *refusal) {
	found, ok := machineTypes[r.PathValue("machineType")]
	if !ok {
		return nil, notFound(r.URL.Path)
	}
	return found, nil
}

func (c *Cloud) getTemplate(r *request) (any, *refusal) {
	properties, ok := c.templates[r.PathValue("instanceTemplate")]
	if !ok {
		return nil, notFound(r.URL.Path)
	}
	return map[string]wireVM{"properties": properties}, nil
}

// target finds the VM that a request's path names or numbers.
func (c *Cloud) target(r *request) (*machine, *refusal) {
	key := r.PathValue("instance")
	m := cmp.Or(c.byName[place{r.zone, key}], c.byID[key])
	if m == nil || m.gone || m.zone != r.zone {
		return nil, notFound(r.URL.Path)
	}
	return m, nil
}

func (c *Cloud) get(r *request) (any, *refusal) {
	m, refused := c.target(r)
	if refused != nil {
		return nil, refused
	}
	return m.wireVM, nil
}

func (c *Cloud) delete(r *request) (any, *refusal) {
	m, refused := c.target(r)
	if refused != nil {
		return nil, refused
	}
	if m.DeletionProtection {
		return nil, invalid("%s is protected from deletion", m.Name)
	}
	if !m.deleting && !r.fault.Late {
		m.deleting = true
		c.setStatus(m, "STOPPING", Deleting)
	}
	return c.perform(r, "delete", m.SelfLink, c.options.StopTime, func() { c.remove(m) }), nil
}

func (c *Cloud) setLabels(r *request) (any, *refusal) {
	m, refused := c.target(r)
	body := decode[wireVM](r)
	if refused = cmp.Or(refused, checkLabels(body.Labels)); refused != nil {
		return nil, refused
	}
	if body.LabelFingerprint != m.LabelFingerprint {
		return nil, refuse(http.StatusPreconditionFailed, "conditionNotMet", "the labels have changed")
	}
	c.change(m, func(w *wireVM) { w.Labels, w.LabelFingerprint = body.Labels, c.fingerprint() })
	return c.perform(r, "setLabels", m.SelfLink, c.options.OperationTime, func() {}), nil
}

// setMetadata takes effect only when its operation ends.
func (c *Cloud) setMetadata(r *request) (any, *refusal) {
	m, refused := c.target(r)
	if refused != nil {
		return nil, refused
	}
	metadata := decode[wireMetadata](r)
	if metadata.Fingerprint != m.Metadata.Fingerprint {
		return nil, refuse(http.StatusPreconditionFailed, "conditionNotMet", "the metadata has changed")
	}
	metadata.Fingerprint = c.fingerprint()
	return c.perform(r, "setMetadata", m.SelfLink, c.options.OperationTime, func() {
		c.change(m, func(w *wireVM) { w.Metadata = metadata })
	}), nil
}

func (c *Cloud) setDiskAutoDelete(r *request) (any, *refusal) {
	m, refused := c.target(r)
	if refused != nil {
		return nil, refused
	}
	c.need("compute.disks.update")
	query := r.URL.Query()
	i := slices.IndexFunc(m.Disks, func(d wireDisk) bool { return d.DeviceName == query.Get("deviceName") })
	if i < 0 {
		return nil, invalid("no device %q", query.Get("deviceName"))
	}
	return c.perform(r, "setDiskAutoDelete", m.SelfLink, c.options.OperationTime, func() {
		c.change(m, func(w *wireVM) {
			w.Disks = slices.Clone(w.Disks)
			w.Disks[i].AutoDelete = query.Get("autoDelete") == "true"
		})
	}), nil
}

type member struct {
	Instance string `json:"instance"`
}

func namesOf(members map[*machine]bool) []string {
	var names []string
	for m := range members {
		names = append(names, m.Name)
	}
	slices.Sort(names)
	return names
}

func (c *Cloud) listMembers(r *request) (any, *refusal) {
	group, ok := c.groups[place{r.zone, r.PathValue("instanceGroup")}]
	if !ok {
		return nil, notFound(r.URL.Path)
	}
	var members []member
	for _, name := range namesOf(group) {
		members = append(members, member{link(r.zone, "instances", name)})
	}
	return paginate(c, r, members, func(m member) string { return m.Instance })
}

// membersNamed finds the VMs of a request, which must all be inside its group or all outside.
func (c *Cloud) membersNamed(r *request, inside bool) (group map[*machine]bool, named []*machine, _ *refusal) {
	c.need("compute.instances.use")
	group, ok := c.groups[place{r.zone, r.PathValue("instanceGroup")}]
	if !ok {
		return nil, nil, notFound(path.Dir(r.URL.Path))
	}
	for _, reference := range decode[struct{ Instances []member }](r).Instances {
		switch m := c.byName[place{r.zone, path.Base(reference.Instance)}]; {
		case m == nil || m.SelfLink != reference.Instance:
			return nil, nil, notFound(reference.Instance)
		case group[m] && !inside:
			return nil, nil, refuse(http.StatusBadRequest, "memberAlreadyExists", "%s is a member already", m.Name)
		case !group[m] && inside:
			return nil, nil, refuse(http.StatusBadRequest, "memberNotFound", "%s is not a member", m.Name)
		default:
			named = append(named, m)
		}
	}
	return group, named, nil
}

func (c *Cloud) addMembers(r *request) (any, *refusal) {
	group, named, refused := c.membersNamed(r, false)
	if refused != nil {
		return nil, refused
	}
	if refused := c.checkOneBalancer(place{r.zone, r.PathValue("instanceGroup")}, named); refused != nil {
		r.fault = Fault{Late: true, Status: refused.status, Reason: refused.reason, Message: refused.message}
	}
	return c.perform(r, "addInstances", link(r.zone, "instanceGroups", r.PathValue("instanceGroup")), c.options.OperationTime, func() {
		for _, m := range named {
			if !m.gone && !group[m] {
				group[m] = true
				c.record(Joined, m)
				c.beginChecks(m)
			}
		}
	}), nil
}

// removeMembers unlists the VMs at once, so only the operation shows that they are still draining.
func (c *Cloud) removeMembers(r *request) (any, *refusal) {
	group, named, refused := c.membersNamed(r, true)
	if refused != nil {
		return nil, refused
	}
	for i := 0; i < len(named) && !r.fault.Late; i++ {
		delete(group, named[i])
		c.record(Leaving, named[i])
	}
	return c.perform(r, "removeInstances", link(r.zone, "instanceGroups", r.PathValue("instanceGroup")), c.options.DrainTime, func() {
		for _, m := range named {
			c.record(Left, m)
		}
	}), nil
}
