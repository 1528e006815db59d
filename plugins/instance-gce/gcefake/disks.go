package gcefake

import (
	"cmp"
	"net/http"
	"strings"
)

// Disk is a persistent disk other than one that came with its VM.
type Disk struct {
	// Number tells it from any other that had its name.
	Number string            `json:"id"`
	Name   string            `json:"name"`
	Status string            `json:"status"`
	SizeGB int               `json:"sizeGb,string"`
	Type   string            `json:"type,omitempty"`
	Labels map[string]string `json:"labels,omitempty"`
}

type disk struct {
	Disk
	user *machine
}

// AddDisk makes a persistent disk.
func (c *Cloud) AddDisk(zone, name string) {
	defer c.enter()()
	c.disks[place{zone, name}] = &disk{Disk: Disk{Number: c.nextNumber(), Name: name, Status: "READY", SizeGB: 10}}
}

// HasDisk reports whether a disk exists.
func (c *Cloud) HasDisk(zone, name string) bool { return c.Disk(zone, name).Name != "" }

// Disk returns a disk, or the zero Disk if there is none.
func (c *Cloud) Disk(zone, name string) Disk {
	defer c.enter()()
	return cmp.Or(c.disks[place{zone, name}], &disk{}).Disk
}

func (c *Cloud) getDisk(r *request) (any, *refusal) {
	found := c.disks[place{r.zone, r.PathValue("disk")}]
	if found == nil {
		return nil, notFound(r.URL.Path)
	}
	return found.Disk, nil
}

func (c *Cloud) listDisks(r *request) (any, *refusal) {
	selects, refused := parseFilter(r, "name")
	if refused != nil {
		return nil, refused
	}
	type scope struct {
		Disks []Disk `json:"disks"`
	}
	items := map[string]scope{}
	for at, d := range c.disks {
		if key := "zones/" + at.zone; selects(map[string]string{"name": at.name}) {
			items[key] = scope{append(items[key].Disks, d.Disk)}
		}
	}
	return map[string]map[string]scope{"items": items}, nil
}

func (c *Cloud) insertDisk(r *request) (any, *refusal) {
	made := &disk{Disk: decode[Disk](r)}
	at := place{r.zone, made.Name}
	switch {
	case c.disks[at] != nil:
		return nil, refuse(http.StatusConflict, "alreadyExists", "disk %s exists already", made.Name)
	case made.Type != "" && !strings.Contains(made.Type, "zones/"+r.zone+"/diskTypes/"):
		return nil, invalid("type %q is not a path in %s", made.Type, r.zone)
	case len(made.Labels) > 0:
		c.need("compute.disks.setLabels")
	}
	if refused := checkLabels(made.Labels); refused != nil {
		return nil, refused
	}
	if !r.fault.Late {
		made.Number, made.Status, c.disks[at] = c.nextNumber(), "CREATING", made
	}
	return c.perform(r, "insert", link(r.zone, "disks", made.Name), c.options.OperationTime, func() { made.Status = "READY" }), nil
}
