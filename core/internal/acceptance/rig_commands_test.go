package acceptance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/remuda/remuda/core/internal/command"
	"github.com/remuda/remuda/core/internal/fleet"
)

// commands stands in for hooks, whose command is ["hook", POINT], and for any other command, which is a metric.
type commands struct {
	mu      sync.Mutex
	runs    []hookRun
	held    map[fleet.HookPoint]chan struct{}
	reading func() float64
	// onHook, if set, is told of each hook, with its environment.
	onHook func(fleet.HookPoint, map[string]string)
}

func newCommands() *commands { return &commands{held: map[fleet.HookPoint]chan struct{}{}} }

// hookRun is what a hook was told.
type hookRun struct {
	Point                                     fleet.HookPoint
	Reason, Group, Member, ID, Address, Peers string
}

func hooksAt(points ...fleet.HookPoint) string {
	var blocks strings.Builder
	for _, point := range points {
		fmt.Fprintf(&blocks, "hook %q { command = [\"hook\", %[1]q] }\n", point)
	}
	return blocks.String()
}

var (
	drainHook = hooksAt(fleet.BeforeDestroy)
	everyHook = hooksAt(fleet.BeforeCreate, fleet.AfterHealthy, fleet.BeforeDestroy, fleet.AfterDestroy)
)

func (c *commands) run(ctx context.Context, cmd command.Command) (command.Output, error) {
	if cmd.Argv[0] != "hook" {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.reading == nil {
			return command.Output{}, errors.New("the metric has no reading")
		}
		return command.Output{Stdout: fmt.Sprint(c.reading())}, nil
	}
	env := map[string]string{}
	for _, entry := range cmd.Env {
		name, value, _ := strings.Cut(strings.TrimPrefix(entry, "REMUDA_"), "=")
		env[name] = value
	}
	point := fleet.HookPoint(cmd.Argv[1])
	c.mu.Lock()
	c.runs = append(c.runs, hookRun{point, env["REASON"], env["GROUP"], env["MEMBER"], env["INSTANCE_ID"], env["ADDRESS"], env["PEERS"]})
	released := c.held[point]
	c.mu.Unlock()
	if c.onHook != nil {
		c.onHook(point, env)
	}
	if released != nil {
		select {
		case <-released:
		case <-ctx.Done():
		}
	}
	return command.Output{}, ctx.Err()
}

// hold keeps the hooks of one point from ending.
func (c *commands) hold(point fleet.HookPoint) (release func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	released := make(chan struct{})
	c.held[point] = released
	return func() { close(released) }
}

// read sets what metrics print.
func (c *commands) read(value float64) { c.follow(func() float64 { return value }) }

// follow is read for a value that changes. With nil, metrics fail.
func (c *commands) follow(value func() float64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.reading = value
}

// hookRuns returns the runs that have begun, at the given points or else at any.
func (s *site) hookRuns(points ...fleet.HookPoint) []hookRun {
	s.commands.mu.Lock()
	defer s.commands.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.commands.runs), func(run hookRun) bool {
		return len(points) > 0 && !slices.Contains(points, run.Point)
	})
}

// hookStory returns a line for each run, such as "before_create a join".
func (s *site) hookStory() (story []string) {
	for _, run := range s.hookRuns() {
		story = append(story, fmt.Sprint(run.Point, " ", run.Member, " ", run.Reason))
	}
	return story
}

// heldRollout is a rollout that has stopped inside its first drain.
type heldRollout struct {
	change   fleet.Receipt
	draining hookRun
	release  func()
}

// rollUntilDrain starts a rollout from v1 to v2 in a group that has drainHook.
func (g group) rollUntilDrain() heldRollout {
	g.t.Helper()
	release := g.commands.hold(fleet.BeforeDestroy)
	change := g.change("v1", "v2")
	g.eventually("a drain", func() bool { return len(g.hookRuns(fleet.BeforeDestroy)) > 0 })
	return heldRollout{change: change, draining: g.hookRuns(fleet.BeforeDestroy)[0], release: release}
}
