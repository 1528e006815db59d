package hetznerfake

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/samber/lo"
)

type action struct {
	id, subject       int64
	command, kind     string
	started, finished time.Time
	failure           string
}

// work describes an action. It holds a lock until it ends, and has its effect then unless it is to fail.
type work struct {
	command, kind string
	subject       int64
	locks         *int
	takes         time.Duration
	// failure is the code with which it fails, if it does.
	failure string
	effect  func()
}

func (c *Cloud) begin(w work) object {
	a := &action{id: c.newID(), subject: w.subject, command: w.command, kind: w.kind, started: c.now}
	c.actions[a.id] = a
	*w.locks++
	c.after(w.takes, func() {
		*w.locks--
		if a.finished, a.failure = c.now, w.failure; a.failure == "" {
			w.effect()
		}
	})
	return a.render()
}

// act begins the action that a request asks of a server.
func (c *Cloud) act(r *call, s *Server, command string, effect func()) (object, *refusal) {
	return object{"action": c.begin(work{command, "server", s.ID, &s.locks, c.options.ActionTime, r.lateFailure(), effect})}, nil
}

func (r *call) lateFailure() string { return lo.Ternary(r.fault.Late, r.fault.Code, "") }

func (a *action) render() object {
	rendered := object{
		"id": a.id, "command": a.command, "status": "running", "progress": 0, "started": stamp(a.started), "finished": nil, "error": nil,
		"resources": []object{{"id": a.subject, "type": a.kind}},
	}
	if !a.finished.IsZero() {
		rendered["status"], rendered["progress"], rendered["finished"] = "success", 100, stamp(a.finished)
	}
	if a.failure != "" {
		rendered["status"], rendered["error"] = "error", object{"code": a.failure, "message": "the action failed"}
	}
	return rendered
}

func (c *Cloud) listActions(r *call) (object, *refusal) {
	ids := r.URL.Query()["id"]
	if len(ids) == 0 || len(ids) > 25 {
		return nil, invalid("id", "name 1 to 25 actions").objecting()
	}
	found := []object{}
	for _, text := range ids {
		if id, _ := strconv.ParseInt(text, 10, 64); c.actions[id] != nil {
			found = append(found, c.actions[id].render())
		}
	}
	return object{"actions": found}, nil
}

func (c *Cloud) listServerActions(r *call, s *Server) (object, *refusal) {
	its := lo.FilterMap(slices.Sorted(maps.Keys(c.actions)), func(id int64, _ int) (*action, bool) { return c.actions[id], c.actions[id].subject == s.ID })
	return page(c, r, "actions", its, (*action).render)
}
