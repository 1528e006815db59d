package hetznerfake

import (
	"cmp"
	"net/http"
	"net/netip"

	"github.com/samber/lo"
)

type serverHandler func(*Cloud, *call, *Server) (object, *refusal)

func onServer(handle serverHandler) handler {
	return func(c *Cloud, r *call) (object, *refusal) {
		if s := c.servers[r.id()]; s != nil && !s.deleted {
			return handle(c, r, s)
		}
		return nil, notFound("server")
	}
}

func unlocked(handle serverHandler) serverHandler {
	return func(c *Cloud, r *call, s *Server) (object, *refusal) {
		if s.locks > 0 {
			return nil, refuse(http.StatusLocked, "locked", "cannot perform operation because server is locked")
		}
		return handle(c, r, s)
	}
}

func (c *Cloud) getServer(_ *call, s *Server) (object, *refusal) {
	return object{"server": c.renderServer(s)}, nil
}

func (c *Cloud) updateServer(r *call, s *Server) (object, *refusal) {
	body, refused := decode[struct {
		Name   string
		Labels *map[string]string
	}](r)
	name, labels := cmp.Or(body.Name, s.Name), lo.FromPtrOr(body.Labels, s.Labels)
	if refused = cmp.Or(refused, c.checkName(name, s.ID), checkLabels(labels)); refused != nil {
		return nil, refused
	}
	s.Name, s.Labels = name, labels
	return c.getServer(r, s)
}

func (c *Cloud) deleteServer(r *call, s *Server) (object, *refusal) {
	if s.Protected {
		return nil, refuse(http.StatusLocked, "protected", "server deletion is protected")
	}
	if !r.fault.Late {
		s.deleted = true
		c.record(Deleted, s)
	}
	return c.act(r, s, "delete_server", func() { c.vanish(s) })
}

// vanish lets go of all that a server had.
func (c *Cloud) vanish(s *Server) {
	s.deleted = true
	delete(c.servers, s.ID)
	for id, held := range c.resources {
		delete(held.targets, s.ID)
		if held.holder == s.ID {
			if held.holder = 0; held.autoDelete {
				delete(c.resources, id)
			}
		}
	}
	c.record(Gone, s)
}

func (c *Cloud) attachToNetwork(r *call, s *Server) (object, *refusal) {
	body, refused := decode[struct {
		Network int64
		IP      netip.Addr
	}](r)
	network := c.resources[body.Network]
	switch {
	case refused != nil:
		return nil, refused
	case network == nil || network.kind != Network:
		return nil, notFound("network")
	case s.Addresses[network.name] != "":
		return nil, refuse(http.StatusUnprocessableEntity, "server_already_attached", "the server is already attached")
	case !body.IP.IsValid():
		return c.act(r, s, "attach_to_network", func() { c.give(s, network) })
	case !network.subnet.Contains(body.IP) || c.usedIn(network)[body.IP.String()]:
		return nil, refuse(http.StatusUnprocessableEntity, "ip_not_available", "the IP is not available")
	}
	return c.act(r, s, "attach_to_network", func() { s.Addresses[network.name] = body.IP.String() })
}

func (c *Cloud) attachVolume(r *call) (object, *refusal) {
	body, refused := decode[struct {
		Server    int64
		Automount bool
	}](r)
	volume, s := c.resources[r.id()], c.servers[body.Server]
	switch {
	case refused != nil:
		return nil, refused
	case volume == nil || volume.kind != Volume:
		return nil, notFound("volume")
	case s == nil || s.deleted:
		return nil, notFound("server")
	}
	if refused := c.checkPart(s, volume); refused != nil {
		return nil, refused
	}
	return unlocked(func(c *Cloud, r *call, s *Server) (object, *refusal) {
		return c.act(r, s, "attach_volume", func() { c.giveIfFree(s, volume) })
	})(c, r, s)
}

func (c *Cloud) giveIfFree(s *Server, volume *resource) {
	if !s.deleted && volume.holder == 0 {
		c.give(s, volume)
	}
}

func (c *Cloud) powerOn(r *call, s *Server) (object, *refusal) {
	if s.IPv4 == "" && s.IPv6 == "" && len(s.Addresses) == 0 {
		return nil, invalid("server", "has no interface").objecting()
	}
	return c.act(r, s, "start_server", func() { c.run(s) })
}

func (c *Cloud) run(s *Server) {
	if s.Status != "running" {
		s.Status, s.runningAt = "running", c.now
		c.record(Started, s)
	}
}

func (c *Cloud) stop(s *Server, how EventKind) {
	if s.Status != "off" && !s.deleted {
		s.Status = "off"
		c.record(how, s)
	}
}

func (c *Cloud) powerOff(r *call, s *Server) (object, *refusal) {
	return c.act(r, s, "stop_server", func() { c.stop(s, PowerCut) })
}

// shutDown's action only presses the button.
func (c *Cloud) shutDown(r *call, s *Server) (object, *refusal) {
	boot := s.runningAt
	return c.act(r, s, "shutdown_server", func() {
		c.after(c.options.ShutdownTime, func() {
			if !s.Deaf && s.runningAt.Equal(boot) {
				c.stop(s, ShutDown)
			}
		})
	})
}

func (c *Cloud) reset(r *call, s *Server) (object, *refusal) {
	if !r.fault.Late {
		s.Status = "off"
		c.record(Reset, s)
	}
	return c.act(r, s, "reset_server", func() { c.run(s) })
}
