package harness

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/api"
	"github.com/remuda/remuda/core/internal/fleet"
)

// Core is a `remuda run` with a data folder of its own. Its fields may be changed before each Start.
type Core struct {
	// Process is the latest run.
	*Process
	Name    string
	DataDir string
	// Args follow the harness's flags, and so override them. With no path among them, the lab's folder is read.
	Args []string
	// Env holds further NAME=value entries, for the core alone.
	Env []string
	// Endpoint and API reach the latest run.
	Endpoint api.Endpoint
	API      *api.Client

	lab  *Lab
	runs []*Process
}

// Core prepares a core, which is not running yet.
func (l *Lab) Core(name string, args ...string) *Core {
	core := &Core{Name: name, DataDir: l.Path(".data-" + name), Args: args, lab: l}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cores = append(l.cores, core)
	return core
}

// Start starts a new core.
func (l *Lab) Start(name string, args ...string) *Core {
	l.t.Helper()
	core := l.Core(name, args...)
	core.Start()
	return core
}

// Start runs the core, on a free port, and waits until its API answers. It may not lead yet.
func (c *Core) Start() {
	t := c.lab.t
	t.Helper()
	// A killed core leaves its address behind, which could by now be another's.
	if err := os.Remove(api.EndpointPath(c.DataDir)); !errors.Is(err, fs.ErrNotExist) {
		require.NoError(t, err)
	}
	args := []string{"run", "--listen", "127.0.0.1:0", "--data-dir", c.DataDir, "--name", c.Name}
	c.attach(c.lab.Spawn(Command{Args: slices.Concat(args, c.Args), Env: c.Env}))
}

// attach makes a process the core's latest run, and waits until its API answers.
func (c *Core) attach(run *Process) {
	t := c.lab.t
	t.Helper()
	c.Process, c.runs = run, append(c.runs, run)
	var err error
	Eventually(t, "core "+c.Name+" to start", func() bool {
		require.False(t, c.Exited(), "core %s exited at start", c.Name)
		c.Endpoint, err = api.ReadEndpoint(c.DataDir)
		return err == nil
	})
	c.API, err = api.NewClient(c.Endpoint)
	require.NoError(t, err)
	t.Cleanup(c.API.Close)
	c.Status()
}

// Restart stops the core cleanly, unless it has ended, and starts it again.
func (c *Core) Restart() {
	c.lab.t.Helper()
	if !c.Exited() {
		require.Zero(c.lab.t, c.Stop().Code, "the exit code of core %s", c.Name)
	}
	c.Start()
}

// Log returns what all the core's runs have printed.
func (c *Core) Log() string {
	var log strings.Builder
	for _, run := range c.runs {
		log.WriteString(run.Stdout() + run.Stderr())
	}
	return log.String()
}

// Spawn starts a remuda command against this core.
func (c *Core) Spawn(args ...string) *Process {
	c.lab.t.Helper()
	return c.lab.Spawn(Command{Args: args, Env: []string{"REMUDA_DATA_DIR=" + c.DataDir}})
}

// Run runs a remuda command against this core.
func (c *Core) Run(args ...string) Result {
	c.lab.t.Helper()
	return c.Spawn(args...).Wait()
}

// Must runs a remuda command that must succeed, and returns its standard output.
func (c *Core) Must(args ...string) string {
	c.lab.t.Helper()
	return c.Spawn(args...).Must()
}

// Status returns this core's view of the cluster.
func (c *Core) Status() fleet.ClusterStatus {
	c.lab.t.Helper()
	status, _, err := c.API.Status(c.lab.t.Context(), api.Read{})
	require.NoError(c.lab.t, err)
	return status
}

// Group returns this core's view of a group, with its instances.
func (c *Core) Group(name string) fleet.GroupStatus {
	c.lab.t.Helper()
	status, _, err := c.API.Group(c.lab.t.Context(), name, api.Read{})
	require.NoError(c.lab.t, err)
	return status
}

// Events returns the kept events of a group, or with no name all of them.
func (c *Core) Events(group string) []fleet.Event {
	c.lab.t.Helper()
	events, err := c.API.Events(c.lab.t.Context(), group)
	require.NoError(c.lab.t, err)
	return events
}

// Plugins returns this core's providers, by name: "mock.lab", "etcd". The built-in ones are left out.
func (c *Core) Plugins() map[string]fleet.PluginStatus {
	c.lab.t.Helper()
	cores, err := c.API.Cores(c.lab.t.Context())
	require.NoError(c.lab.t, err)
	plugins := map[string]fleet.PluginStatus{}
	for _, core := range cores {
		for _, plugin := range core.Plugins {
			if core.Name == c.Name && plugin.Name != "builtin" {
				plugins[plugin.Name] = plugin
			}
		}
	}
	return plugins
}

// PluginPID waits until one of Plugins is running, and returns its PID.
func (c *Core) PluginPID(name string) (pid int) {
	c.lab.t.Helper()
	Eventually(c.lab.t, "plugin "+name+" to run", func() bool {
		pid = c.Plugins()[name].PID
		return c.lab.Alive(pid)
	})
	return pid
}

// Await waits until a group's status meets a condition, and returns that status.
func (c *Core) Await(group, what string, holds func(fleet.GroupStatus) bool) (status fleet.GroupStatus) {
	c.lab.t.Helper()
	var err error
	if !poll(func() bool {
		require.False(c.lab.t, c.Exited(), "core %s has exited", c.Name)
		status, _, err = c.API.Group(c.lab.t.Context(), group, api.Read{})
		return err == nil && holds(status)
	}) {
		last, _ := json.MarshalIndent(status, "", "  ")
		c.lab.t.Fatalf("waited %s for group %s: %s; last error: %v; last status:\n%.4000s", Patience, group, what, err, last)
	}
	return status
}

// AwaitPhase waits until a group is in a phase, for a reason that holds the given text.
func (c *Core) AwaitPhase(group string, phase fleet.Phase, reason string) fleet.GroupStatus {
	c.lab.t.Helper()
	return c.Await(group, string(phase)+" "+reason, func(s fleet.GroupStatus) bool {
		return s.Phase == phase && strings.Contains(s.Reason, reason)
	})
}

// AwaitSteady waits until a group is seen steady by a look that began after this call.
// A provider whose lists lag may still have shown the past.
func (c *Core) AwaitSteady(group string) fleet.GroupStatus {
	c.lab.t.Helper()
	since, asked := time.Now(), false
	return c.Await(group, "steady", func(s fleet.GroupStatus) bool {
		if !asked {
			_, err := c.API.Observe(c.lab.t.Context(), group)
			asked = err == nil
		}
		return s.Phase == fleet.Steady && s.ObservedGeneration == s.Generation && !s.ObservedAt.Before(since)
	})
}

// AwaitGone waits until a leader is known and the group is not.
func (c *Core) AwaitGone(group string) {
	c.lab.t.Helper()
	Eventually(c.lab.t, "group "+group+" to go", func() bool {
		status := c.Status()
		return status.Leader != "" && !slices.ContainsFunc(status.Groups, func(s fleet.GroupStatus) bool { return s.Name == group })
	})
}

// AwaitLog waits until the core has logged some text.
func (c *Core) AwaitLog(text string) {
	c.lab.t.Helper()
	Eventually(c.lab.t, "core "+c.Name+" to log "+text, func() bool { return strings.Contains(c.Log(), text) })
}
