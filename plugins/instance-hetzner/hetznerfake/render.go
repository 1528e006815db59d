package hetznerfake

import (
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
)

type shape struct{ cores, memory int }

var (
	serverTypes = map[string]shape{"cx23": {2, 4}, "cx33": {4, 8}, "cpx22": {2, 4}}
	// One is a snapshot's ID.
	images    = []string{"debian-12", "debian-13", "424242"}
	locations = []string{"fsn1", "nbg1", "hel1"}
	none      = []object{}
)

const longAgo = "2020-01-01T00:00:00Z"

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

func renderLocation(name string) object {
	return object{
		"id": slices.Index(locations, name) + 1, "name": name, "description": name, "city": "Town", "country": "DE",
		"latitude": 50.5, "longitude": 12.5, "network_zone": "eu-central",
	}
}

func renderDatacenter(location string) object {
	return object{
		"id": 1, "name": location + "-dc1", "description": location, "location": renderLocation(location),
		"server_types": object{"available": none, "available_for_migration": none, "supported": none},
	}
}

func (c *Cloud) renderServer(s *Server) object {
	public, volumes := object{"ipv4": nil, "ipv6": nil, "floating_ips": none}, []int64{}
	for _, held := range s.held {
		if held.kind == Volume {
			volumes = append(volumes, held.id)
		} else {
			public[held.version] = object{"id": held.id, "ip": held.address, "blocked": false, "dns_ptr": lo.Ternary[any](held.version == "ipv4", "host.example", none)}
		}
	}
	// They are in no order that a client could have chosen.
	private := lo.Map(slices.Sorted(maps.Keys(s.Addresses)), func(network string, _ int) object {
		return object{"network": c.named(Network, network).id, "ip": s.Addresses[network], "alias_ips": none, "mac_address": "86:00:00:00:00:01"}
	})
	return object{
		"id": s.ID, "name": s.Name, "status": s.Status, "created": stamp(s.Created), "labels": s.Labels, "locked": s.locks > 0,
		"public_net": public, "private_net": private, "volumes": volumes, "protection": object{"delete": s.Protected, "rebuild": s.Protected},
		"location": renderLocation(s.Location), "datacenter": renderDatacenter(s.Location),
		"server_type": object{
			"id": 1, "name": s.Type, "description": s.Type, "cores": serverTypes[s.Type].cores, "memory": serverTypes[s.Type].memory, "disk": 40,
			"architecture": "x86", "cpu_type": "shared", "storage_type": "local", "deprecated": false, "locations": none, "prices": none,
		},
		"image": nil, "iso": nil, "backup_window": nil, "rescue_enabled": false, "primary_disk_size": 40,
		"included_traffic": 0, "ingoing_traffic": nil, "outgoing_traffic": nil,
	}
}

func (c *Cloud) render(r *resource) object {
	return lo.Assign(object{"id": r.id, "name": r.name, "labels": r.labels, "created": longAgo}, c.renderOwn(r))
}

func (c *Cloud) renderOwn(r *resource) object {
	holder, unprotected := lo.EmptyableToPtr(r.holder), object{"delete": false}
	switch r.kind {
	case SSHKey:
		return object{"fingerprint": "00:11", "public_key": "ssh-ed25519 AAAA"}
	case Firewall:
		return object{"rules": none, "applied_to": none}
	case PlacementGroup:
		return object{"type": "spread", "servers": c.placedIn(r)}
	case Network:
		subnet := object{"type": "cloud", "ip_range": r.subnet, "gateway": r.subnet.Addr().Next(), "network_zone": "eu-central"}
		joined := lo.FilterMap(c.living(), func(s *Server, _ int) (int64, bool) { return s.ID, s.Addresses[r.name] != "" })
		return object{"ip_range": r.subnet, "subnets": []object{subnet}, "routes": none, "servers": joined, "protection": unprotected, "expose_routes_to_vswitch": false}
	case Volume:
		return object{
			"server": holder, "location": renderLocation(r.location), "size": 10, "status": "available", "format": nil,
			"linux_device": "/dev/disk/by-id/scsi-0HC_Volume_1", "protection": unprotected,
		}
	case PrimaryIP:
		return object{
			"ip": r.address, "type": r.version, "assignee_id": holder, "assignee_type": "server", "auto_delete": r.autoDelete, "blocked": false,
			"location": renderLocation(r.location), "datacenter": renderDatacenter(r.location), "dns_ptr": none, "protection": unprotected,
		}
	}
	return c.renderBalancer(r)
}

func (c *Cloud) renderBalancer(r *resource) object {
	private := none
	if r.network != nil {
		private = []object{{"network": r.network.id, "ip": r.address}}
	}
	services := lo.Map(ports, func(port, _ int) object {
		return object{
			"protocol": "tcp", "listen_port": port, "destination_port": port, "proxyprotocol": false,
			"health_check": object{"protocol": "tcp", "port": port, "interval": 15, "timeout": 10, "retries": 3},
		}
	})
	return object{
		"services": services, "targets": c.renderTargets(r), "private_net": private, "location": renderLocation(locations[0]),
		"public_net": object{"enabled": true, "ipv4": object{"ip": "203.0.113.1"}, "ipv6": object{"ip": "2001:db8::1"}},
		"algorithm":  object{"type": "round_robin"}, "protection": object{"delete": false},
		"load_balancer_type": object{
			"id": 1, "name": "lb11", "description": "LB11", "deprecated": nil, "prices": none,
			"max_connections": 10000, "max_services": 5, "max_targets": 25, "max_assigned_certificates": 10,
		},
		"included_traffic": 0, "ingoing_traffic": nil, "outgoing_traffic": nil,
	}
}
