package hetzner

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

const (
	maxUserData     = 32 << 10
	maxDrainTimeout = time.Hour
)

// Template describes a server. What it refers to must exist, and may be given by name or by ID.
type Template struct {
	ServerType     string            `remuda:"server_type,required" doc:"Such as cx23."`
	Image          string            `remuda:"image,required" doc:"The name of an image, such as debian-12, or the ID of a snapshot."`
	Location       string            `remuda:"location,required" doc:"Such as fsn1. Set it in each placement to spread a scaler."`
	SSHKeys        []string          `remuda:"ssh_keys" doc:"Keys for root. Without one, Hetzner emails a password for each server."`
	UserData       string            `remuda:"user_data,sensitive" doc:"For cloud-init, up to 32 KiB."`
	Labels         map[string]string `remuda:"labels" doc:"No key may start with remuda-."`
	Networks       []string          `remuda:"networks" doc:"Private networks to join. The address in the first is the instance's."`
	Firewalls      []string          `remuda:"firewalls" doc:"Firewalls for the public interface."`
	PlacementGroup string            `remuda:"placement_group" doc:"Keeps servers on different hosts. It holds at most 10, surge and warm pool included."`
	PublicIPv4     bool              `remuda:"public_ipv4" default:"true" doc:"Gives the server a public IPv4 address, which is billed."`
	PublicIPv6     bool              `remuda:"public_ipv6" default:"true" doc:"Gives the server a public IPv6 network."`
	LoadBalancers  []string          `remuda:"load_balancers" doc:"Load balancers to be a target of."`
	DrainTimeout   time.Duration     `remuda:"drain_timeout" default:"30s" doc:"How long a server runs on after it has left them. At most 1h."`
	Volumes        []string          `remuda:"volumes" doc:"A member's volumes, which are never deleted."`
	PrivateIP      string            `remuda:"private_ip" doc:"A member's fixed address in the first of networks."`
	PrimaryIPv4    string            `remuda:"primary_ipv4" doc:"The primary IP that is a member's public IPv4 address. Its auto-delete is turned off."`
	PrimaryIPv6    string            `remuda:"primary_ipv6" doc:"The same for IPv6."`
}

var (
	serverTypePattern = regexp.MustCompile(`^[a-z0-9][-a-z0-9]*$`)
	publicKeyPattern  = regexp.MustCompile(`^(ssh|ecdsa|sk)-\S+ AAAA`)
	locationPattern   = regexp.MustCompile(`^[a-z0-9]+$`)
)

// Validate reports what Hetzner would refuse, as far as that can be told without asking.
func (t Template) Validate(use instance.Use) error {
	var p problems
	p.unless(serverTypePattern.MatchString(t.ServerType), "server_type", "%q is not a server type, such as \"cx23\"", t.ServerType)
	p.unless(strings.TrimSpace(t.Image) != "", "image", "must name an image, such as \"debian-12\"")
	p.unless(locationPattern.MatchString(t.Location), "location", "%q is not a location, such as \"fsn1\"", t.Location)
	p.unless(len(t.UserData) <= maxUserData, "user_data", "has %d bytes; the limit is %d", len(t.UserData), maxUserData)
	p.unless(t.DrainTimeout >= 0 && t.DrainTimeout <= maxDrainTimeout, "drain_timeout", "must be from 0s to 1h")
	p.checkNames("ssh_keys", t.SSHKeys)
	for i, key := range t.SSHKeys {
		p.unless(!publicKeyPattern.MatchString(key), element("ssh_keys", i), "is a key, not the name of one; add it with `hcloud ssh-key create`, and give its name")
	}
	p.checkNames("networks", t.Networks)
	p.checkNames("firewalls", t.Firewalls)
	p.checkNames("load_balancers", t.LoadBalancers)
	p.checkNames("volumes", t.Volumes)
	p.checkLabels(t.Labels)
	p.checkInterfaces(t)
	for _, field := range t.identity() {
		p.unless(use.Member != "", field, "belongs to one server, so a scaler cannot have it; give the group members")
	}
	_, err := codec.Labels(nil, map[string]string{instance.TagMember: use.Member})
	return errors.Join(append(p, err)...)
}

// Claims lists what only one member can have.
func (t Template) Claims() (claims []instance.Claim) {
	claim := func(field, kind, name string) {
		if name != "" {
			claims = append(claims, instance.Claim{Field: field, Resource: kind + "/" + name})
		}
	}
	for i, volume := range t.Volumes {
		claim(element("volumes", i), "volumes", volume)
	}
	if len(t.Networks) > 0 {
		claim("private_ip", "networks/"+t.Networks[0], t.PrivateIP)
	}
	claim("primary_ipv4", "primary_ips", t.PrimaryIPv4)
	claim("primary_ipv6", "primary_ips", t.PrimaryIPv6)
	return claims
}

// identity returns the fields that are set and that no two servers can share.
func (t Template) identity() (fields []string) {
	for field, set := range map[string]bool{
		"volumes": len(t.Volumes) > 0, "private_ip": t.PrivateIP != "", "primary_ipv4": t.PrimaryIPv4 != "", "primary_ipv6": t.PrimaryIPv6 != "",
	} {
		if set {
			fields = append(fields, field)
		}
	}
	slices.Sort(fields)
	return fields
}

type problems []error

func (p *problems) unless(fine bool, field, format string, args ...any) {
	if !fine {
		*p = append(*p, sdk.FieldErrorf(field, format, args...))
	}
}

func (p *problems) checkNames(field string, names []string) {
	for i, name := range names {
		p.unless(strings.TrimSpace(name) != "", element(field, i), "must be a name or an ID")
		p.unless(slices.Index(names, name) == i, element(field, i), "%q is listed twice", name)
	}
}

func (p *problems) checkLabels(labels map[string]string) {
	const rule = "use up to 63 letters, digits, dashes, underscores and dots, with a letter or a digit at each end"
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		for _, prefix := range []string{"remuda-", "hetzner.cloud/"} {
			p.unless(!strings.HasPrefix(key, prefix), "labels", "key %q: the prefix %q is reserved; choose another", key, prefix)
		}
		p.unless(codec.Key.MatchString(key), "labels", "key %q: %s", key, rule)
		p.unless(codec.Plain.MatchString(labels[key]) && len(labels[key]) <= codec.MaxLength, "labels", "value %q: %s", labels[key], rule)
	}
}

func (p *problems) checkInterfaces(t Template) {
	public, private := t.PublicIPv4 || t.PublicIPv6, len(t.Networks) > 0
	p.unless(public || private, "networks", "a server with no public address needs a network")
	p.unless(public || len(t.Firewalls) == 0, "firewalls", "apply only to the public interface, and the server has none")
	p.unless(t.PublicIPv4 || private || len(t.LoadBalancers) == 0, "load_balancers", "can reach a server only by a network or a public IPv4 address")
	p.unless(t.PublicIPv4 || t.PrimaryIPv4 == "", "primary_ipv4", "cannot be used with public_ipv4 = false")
	p.unless(t.PublicIPv6 || t.PrimaryIPv6 == "", "primary_ipv6", "cannot be used with public_ipv6 = false")
	p.checkPrimaryIP("primary_ipv4", t.PrimaryIPv4)
	p.checkPrimaryIP("primary_ipv6", t.PrimaryIPv6)
	if t.PrivateIP != "" {
		address, err := netip.ParseAddr(t.PrivateIP)
		p.unless(err == nil && address.Is4(), "private_ip", "%q is not an IPv4 address, such as \"10.0.1.10\"", t.PrivateIP)
		p.unless(private, "private_ip", "needs a network; name it in networks")
	}
}

func (p *problems) checkPrimaryIP(field, name string) {
	address, _, _ := strings.Cut(name, "/")
	_, err := netip.ParseAddr(address)
	p.unless(err != nil, field, "%q is an address; give the name or ID that `hcloud primary-ip list` shows", name)
}

func element(field string, index int) string { return fmt.Sprintf("%s.%d", field, index) }
