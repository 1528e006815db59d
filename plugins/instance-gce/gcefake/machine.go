package gcefake

import (
	"encoding/base64"
	"fmt"
	"path"
	"slices"
	"strconv"
	"time"
)

// VM is a virtual machine at one moment, as tests see it.
type VM struct {
	Zone, Number, Name, Status string
	MachineType, Image         string
	Address, Subnetwork        string
	Labels, Metadata           map[string]string
	// Disks are the names of the attached disks that existed before the VM.
	Disks          []string
	NetworkTags    []string
	ServiceAccount string
	Scopes         []string
	BootDiskGB     int
	ExternalIP     bool
	// ExternalAddress is empty unless it is a reserved one.
	ExternalAddress string
	// Preemption is empty unless this is a Spot VM, and then STOP or DELETE.
	Preemption string
}

// ID is the VM's instance ID in Remuda.
func (vm VM) ID() string { return vm.Zone + "-" + vm.Number }

// wireVM is both the API's Instance and its InstanceProperties.
type wireVM struct {
	ID                 string            `json:"id,omitempty"`
	Name               string            `json:"name,omitempty"`
	Zone               string            `json:"zone,omitempty"`
	SelfLink           string            `json:"selfLink,omitempty"`
	Status             string            `json:"status,omitempty"`
	CreationTimestamp  string            `json:"creationTimestamp,omitempty"`
	MachineType        string            `json:"machineType,omitempty"`
	Labels             map[string]string `json:"labels,omitempty"`
	LabelFingerprint   string            `json:"labelFingerprint,omitempty"`
	DeletionProtection bool              `json:"deletionProtection,omitempty"`
	Disks              []wireDisk        `json:"disks,omitempty"`
	NetworkInterfaces  []wireNIC         `json:"networkInterfaces,omitempty"`
	LastStartTimestamp string            `json:"lastStartTimestamp,omitempty"`
	Metadata           wireMetadata      `json:"metadata,omitzero"`
	GuestAccelerators  []struct{}        `json:"guestAccelerators,omitempty"`
	ResourceStatus     struct {
		UpcomingMaintenance struct {
			WindowStartTime string `json:"windowStartTime"`
		} `json:"upcomingMaintenance"`
	} `json:"resourceStatus,omitzero"`
	Tags struct {
		Items []string `json:"items,omitempty"`
	} `json:"tags,omitzero"`
	ServiceAccounts []struct {
		Email  string   `json:"email"`
		Scopes []string `json:"scopes,omitempty"`
	} `json:"serviceAccounts,omitempty"`
	Scheduling struct {
		ProvisioningModel         string     `json:"provisioningModel,omitempty"`
		InstanceTerminationAction string     `json:"instanceTerminationAction,omitempty"`
		AutomaticRestart          *bool      `json:"automaticRestart,omitempty"`
		OnHostMaintenance         string     `json:"onHostMaintenance,omitempty"`
		NodeAffinities            []struct{} `json:"nodeAffinities,omitempty"`
	} `json:"scheduling,omitzero"`
}

type wireMetadata struct {
	Fingerprint string `json:"fingerprint,omitempty"`
	Items       []struct {
		Key   string `json:"key"`
		Value string `json:"value"`
	} `json:"items,omitempty"`
}

type wireDisk struct {
	Type             string `json:"type,omitempty"`
	Boot             bool   `json:"boot,omitempty"`
	AutoDelete       bool   `json:"autoDelete,omitempty"`
	Source           string `json:"source,omitempty"`
	Mode             string `json:"mode,omitempty"`
	DeviceName       string `json:"deviceName,omitempty"`
	InitializeParams struct {
		SourceImage      string   `json:"sourceImage,omitempty"`
		SourceSnapshot   string   `json:"sourceSnapshot,omitempty"`
		ResourcePolicies []string `json:"resourcePolicies,omitempty"`
		DiskType         string   `json:"diskType,omitempty"`
		DiskSizeGB       int      `json:"diskSizeGb,omitempty,string"`
	} `json:"initializeParams,omitzero"`
}

type wireNIC struct {
	Network       string `json:"network,omitempty"`
	Subnetwork    string `json:"subnetwork,omitempty"`
	NetworkIP     string `json:"networkIP,omitempty"`
	AccessConfigs []struct {
		NatIP       string `json:"natIP,omitempty"`
		NetworkTier string `json:"networkTier,omitempty"`
	} `json:"accessConfigs,omitempty"`
}

func (n wireNIC) natIP() string {
	if len(n.AccessConfigs) == 0 {
		return ""
	}
	return n.AccessConfigs[0].NatIP
}

// machine keeps its past, which is what a lagging list shows.
type machine struct {
	wireVM
	zone           string
	deleting, gone bool
	console        string
	// joins counts the times that it has joined a group, and checked says if it has been checked since.
	joins   int
	checked bool
	history []version
}

type version struct {
	at time.Time
	vm *wireVM // nil once it is gone
}

func (m *machine) asOf(moment time.Time) *wireVM {
	for _, v := range slices.Backward(m.history) {
		if !v.at.After(moment) {
			return v.vm
		}
	}
	return nil
}

func (m *machine) report() VM {
	nic, boot := m.NetworkInterfaces[0], m.Disks[0].InitializeParams
	vm := VM{
		Zone: m.zone, Number: m.ID, Name: m.Name, Status: m.Status, MachineType: path.Base(m.MachineType),
		Image: boot.SourceImage, BootDiskGB: boot.DiskSizeGB, Labels: m.Labels, Metadata: map[string]string{},
		Address: nic.NetworkIP, Subnetwork: nic.Subnetwork, ExternalIP: len(nic.AccessConfigs) > 0, NetworkTags: m.Tags.Items,
		ExternalAddress: nic.natIP(),
	}
	for _, item := range m.Metadata.Items {
		vm.Metadata[item.Key] = item.Value
	}
	for _, d := range m.existingDisks() {
		vm.Disks = append(vm.Disks, path.Base(d.Source))
	}
	for _, account := range m.ServiceAccounts {
		vm.ServiceAccount, vm.Scopes = account.Email, account.Scopes
	}
	if m.Scheduling.ProvisioningModel == "SPOT" {
		if vm.Preemption = m.Scheduling.InstanceTerminationAction; vm.Preemption == "" {
			vm.Preemption = "STOP"
		}
	}
	return vm
}

func (w wireVM) existingDisks() []wireDisk {
	return slices.DeleteFunc(slices.Clone(w.Disks), func(d wireDisk) bool { return d.Source == "" })
}

func (w wireVM) writtenDisks() []wireDisk {
	return slices.DeleteFunc(w.existingDisks(), func(d wireDisk) bool { return d.Mode == "READ_ONLY" })
}

func (c *Cloud) nextNumber() string {
	c.serial++
	return strconv.FormatUint(c.serial, 10)
}

func (c *Cloud) fingerprint() string {
	return base64.StdEncoding.EncodeToString([]byte(c.nextNumber()))
}

// create makes a VM that has passed its checks, and gives it its address and disks.
func (c *Cloud) create(zone string, spec wireVM) *machine {
	m := &machine{wireVM: spec, zone: zone}
	m.ID, m.Zone, m.SelfLink = c.nextNumber(), link(zone, "", ""), link(zone, "instances", spec.Name)
	m.MachineType = link(zone, "machineTypes", path.Base(spec.MachineType))
	m.CreationTimestamp, m.LabelFingerprint, m.Metadata.Fingerprint = timestamp(c.now), c.fingerprint(), c.fingerprint()
	m.NetworkInterfaces = slices.Clone(spec.NetworkInterfaces)
	if n := len(c.machines) + 1; m.NetworkInterfaces[0].NetworkIP == "" {
		m.NetworkInterfaces[0].NetworkIP = fmt.Sprintf("10.%d.%d.%d", 200+n>>16, n>>8&255, n&255)
	}
	for _, d := range m.writtenDisks() {
		c.disks[place{zone, path.Base(d.Source)}].user = m
	}
	if ip := m.NetworkInterfaces[0].natIP(); ip != "" {
		c.addresses[ip] = m
	}
	c.machines = append(c.machines, m)
	c.byID[m.ID], c.byName[place{zone, m.Name}], c.addresses[m.NetworkInterfaces[0].NetworkIP] = m, m, m
	c.setStatus(m, "PROVISIONING", Created)
	return m
}

// change must replace, not alter, the maps and slices that earlier versions share.
func (c *Cloud) change(m *machine, edit func(*wireVM)) {
	if !m.gone {
		edit(&m.wireVM)
		m.history = append(m.history, version{c.now, new(m.wireVM)})
	}
}

func (c *Cloud) setStatus(m *machine, status string, kind EventKind) {
	c.change(m, func(w *wireVM) {
		if w.Status = status; status == "RUNNING" {
			w.LastStartTimestamp = timestamp(c.now)
		}
	})
	c.record(kind, m)
}

func (c *Cloud) remove(m *machine) {
	if m.gone {
		return
	}
	m.gone, m.history = true, append(m.history, version{at: c.now})
	delete(c.byName, place{m.zone, m.Name})
	delete(c.addresses, m.NetworkInterfaces[0].NetworkIP)
	delete(c.addresses, m.NetworkInterfaces[0].natIP())
	for _, d := range m.existingDisks() {
		at := place{m.zone, path.Base(d.Source)}
		if c.disks[at].user = nil; d.AutoDelete {
			delete(c.disks, at)
		}
	}
	for _, members := range c.groups {
		delete(members, m)
	}
	c.record(Gone, m)
}

// timestamp is in Pacific time, as Compute Engine's are.
func timestamp(t time.Time) string {
	return t.In(time.FixedZone("", -8*60*60)).Format("2006-01-02T15:04:05.000-07:00")
}
