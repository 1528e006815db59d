package libvirt

import (
	"encoding/xml"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	virt "github.com/digitalocean/go-libvirt"
)

const (
	metadataVersion = 1
	namespacePrefix = "urn:remuda:"
)

// The elements of a domain's metadata. libvirt replaces each whole, so what is written at different times, and
// perhaps by different cores, is kept apart.
const (
	recordElement    = "instance"
	addressElement   = "address"
	launchingElement = "launching"
	removingElement  = "removing"
	// stoppingElement is only in the metadata of the running domain, and so ends with the run.
	stoppingElement = "stopping"
)

// metadata is what the plugin keeps in a domain's definition.
type metadata struct {
	Record    *record  `xml:"urn:remuda:instance instance"`
	Address   *address `xml:"urn:remuda:address address"`
	Launching *step    `xml:"urn:remuda:launching launching"`
	Removing  *step    `xml:"urn:remuda:removing removing"`
}

// record makes a domain Remuda's. Its version is that of all the elements, and of the volumes' names.
type record struct {
	Version int `xml:"version,attr"`
	// ID is the domain's UUID. A clone has the record too, but another UUID.
	ID   string `xml:"id,attr"`
	Pool string `xml:"pool,attr"`
	// Adopted marks a domain that another made, so that none of its disks is the plugin's.
	Adopted         bool      `xml:"adopted,attr,omitempty"`
	LaunchedAt      time.Time `xml:"launched,attr"`
	ShutdownSeconds float64   `xml:"shutdown-seconds,attr"`
	AddressFrom     string    `xml:"address-from,attr"`
	Tags            []tag     `xml:"tag"`
}

type tag struct {
	Key   string `xml:"key,attr"`
	Value string `xml:"value,attr"`
}

type address struct {
	IP string `xml:"ip,attr"`
	// Fixed marks a member's, which is not looked up.
	Fixed bool `xml:"fixed,attr,omitempty"`
}

// step is work that has begun, and that any plugin process finishes or undoes.
type step struct {
	Deadline time.Time `xml:"deadline,attr"`
}

func stepOf(limit time.Duration) *step { return &step{time.Now().Add(limit).UTC()} }

func (s *step) overdue() bool { return !time.Now().Before(s.Deadline) }

func (r *record) shutdownTimeout() time.Duration {
	return time.Duration(r.ShutdownSeconds * float64(time.Second))
}

func (r *record) tags() map[string]string {
	tags := make(map[string]string, len(r.Tags))
	for _, t := range r.Tags {
		tags[t.Key] = t.Value
	}
	return tags
}

func (r *record) setTags(tags map[string]string) {
	r.Tags = nil
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		r.Tags = append(r.Tags, tag{key, tags[key]})
	}
}

func checkTags(tags map[string]string) (err error) {
	for key, value := range tags {
		err = errors.Join(err, checkText("tags", key), checkText("tags", value))
	}
	return err
}

// encode returns the elements, to go inside a definition's metadata.
func (m metadata) encode() (string, error) {
	text, err := xml.Marshal(m)
	if err != nil {
		return "", err
	}
	return string(text[len("<metadata>") : len(text)-len("</metadata>")]), nil
}

// decodeMetadata reads the version first, since a later one may give the rest another form.
func decodeMetadata(elements string) (m metadata, err error) {
	text := []byte("<metadata>" + elements + "</metadata>")
	var head struct {
		Record struct {
			Version int `xml:"version,attr"`
		} `xml:"urn:remuda:instance instance"`
	}
	if err := xml.Unmarshal(text, &head); err != nil {
		return m, err
	}
	if head.Record.Version > metadataVersion {
		return m, fmt.Errorf("it has version %d, and this plugin reads only %d; upgrade the plugin", head.Record.Version, metadataVersion)
	}
	err = xml.Unmarshal(text, &m)
	return m, err
}

// write replaces an element in the domain's stored definition, or with a nil value removes it.
func (h *host) write(d *domain, element string, value any) error {
	stored, err := h.DomainIsPersistent(d.handle)
	if err != nil {
		return err
	}
	if stored == 0 { // someone has undefined it while it runs
		return h.writeTo(virt.DomainAffectLive, d, element, value)
	}
	return h.writeTo(virt.DomainAffectConfig, d, element, value)
}

func (h *host) writeTo(where virt.DomainModificationImpact, d *domain, element string, value any) error {
	var text virt.OptString
	if value != nil {
		var encoded strings.Builder
		if err := xml.NewEncoder(&encoded).EncodeElement(value, xml.StartElement{Name: xml.Name{Local: element}}); err != nil {
			return err
		}
		text = virt.OptString{encoded.String()}
	}
	return h.DomainSetMetadata(d.handle, int32(virt.DomainMetadataElement), text, virt.OptString{"remuda"}, virt.OptString{namespacePrefix + element}, where)
}

// readStopping returns nil unless a running domain has been asked to power off.
func (h *host) readStopping(handle virt.Domain) (*step, error) {
	text, err := h.DomainGetMetadata(handle, int32(virt.DomainMetadataElement), virt.OptString{namespacePrefix + stoppingElement}, virt.DomainAffectLive)
	if err != nil {
		return nil, except(err, virt.ErrNoDomainMetadata, virt.ErrOperationInvalid) // the latter if it has just stopped
	}
	stopping := new(step)
	return stopping, xml.Unmarshal([]byte(text), stopping)
}
