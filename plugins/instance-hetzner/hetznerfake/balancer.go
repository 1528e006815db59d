package hetznerfake

import (
	"maps"
	"net/http"
	"slices"

	"github.com/samber/lo"
)

// ports are those of every load balancer's services.
var ports = []int{80, 443}

type target struct {
	private bool
	// checked counts the services that have checked it so far.
	checked int
}

type targetRequest struct {
	Type         string
	Server       struct{ ID int64 }
	UsePrivateIP bool `json:"use_private_ip"`
}

func onTarget(handle func(*Cloud, *resource, *Server, targetRequest) (string, func(), *refusal)) handler {
	return func(c *Cloud, r *call) (object, *refusal) {
		body, refused := decode[targetRequest](r)
		balancer, s := c.resources[r.id()], c.servers[body.Server.ID]
		switch {
		case refused != nil:
			return nil, refused
		case body.Type != "server":
			return nil, invalid("type", "only servers are targets here").objecting()
		case balancer == nil || balancer.kind != LoadBalancer:
			return nil, notFound("load balancer")
		case s == nil || s.deleted:
			return nil, notFound("server")
		case balancer.locks > 0:
			return nil, refuse(http.StatusLocked, "locked", "the load balancer is locked")
		}
		command, effect, refused := handle(c, balancer, s, body)
		if refused != nil {
			return nil, refused
		}
		return object{"action": c.begin(work{command, "load_balancer", balancer.id, &balancer.locks, c.options.ActionTime, r.lateFailure(), effect})}, nil
	}
}

func (c *Cloud) addTarget(balancer *resource, s *Server, body targetRequest) (command string, effect func(), _ *refusal) {
	switch {
	case balancer.targets[s.ID] != nil:
		return "", nil, refuse(http.StatusUnprocessableEntity, "target_already_defined", "the target is already defined")
	case body.UsePrivateIP && (balancer.network == nil || s.Addresses[balancer.network.name] == ""):
		return "", nil, refuse(http.StatusUnprocessableEntity, "server_not_attached_to_network", "they share no network")
	case !body.UsePrivateIP && s.IPv4 == "":
		return "", nil, refuse(http.StatusUnprocessableEntity, "missing_ipv4", "the server has no public IPv4 address")
	}
	return "add_target", func() {
		if s.deleted {
			return
		}
		added := &target{private: body.UsePrivateIP}
		balancer.targets[s.ID] = added
		c.record(Joined, s)
		c.after(c.options.HealthTime/2, func() { added.checked++ })
		c.after(c.options.HealthTime, func() {
			if added.checked++; balancer.targets[s.ID] == added && s.serves() {
				c.record(Healthy, s)
			}
		})
	}, nil
}

func (c *Cloud) removeTarget(balancer *resource, s *Server, _ targetRequest) (command string, effect func(), _ *refusal) {
	if balancer.targets[s.ID] == nil {
		return "", nil, refuse(http.StatusNotFound, "load_balancer_target_not_found", "target not found")
	}
	return "remove_target", func() {
		delete(balancer.targets, s.ID)
		c.record(Left, s)
	}, nil
}

func (s *Server) serves() bool { return s.Status == "running" && !s.Sick && !s.deleted }

func (c *Cloud) renderTargets(balancer *resource) []object {
	targets := lo.Map(slices.Sorted(maps.Keys(balancer.targets)), func(id int64, _ int) object { return balancer.targets[id].render(c.servers[id]) })
	if balancer.selector != "" {
		wanted, _ := parseSelector(balancer.selector)
		selected := lo.FilterMap(c.living(), func(s *Server, _ int) (object, bool) { return (&target{}).render(s), selects(wanted, s.Labels) })
		targets = append(targets, object{"type": "label_selector", "label_selector": object{"selector": balancer.selector}, "targets": selected})
	}
	return targets
}

func (t *target) render(s *Server) object {
	health := lo.Map(ports, func(port, i int) object {
		return object{"listen_port": port, "status": lo.If(i >= t.checked, "unknown").ElseIf(s.serves(), "healthy").Else("unhealthy")}
	})
	return object{"type": "server", "server": object{"id": s.ID}, "use_private_ip": t.private, "health_status": health}
}
