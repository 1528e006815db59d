// Package hooks runs a group's commands at the turning points of an instance's life.
package hooks

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/remuda/remuda/core/internal/command"
	"github.com/remuda/remuda/core/internal/fleet"
)

// Subject is the instance that a command is about. What is not known yet stays zero.
type Subject struct {
	Group      string
	Member     string
	InstanceID string
	Address    string
	Port       int
	Reason     fleet.Reason
	Peers      []Peer
	// Successor is the member that a handover is to make the leader.
	Successor string
}

// Peer is another member of the subject's quorum, as it appears in REMUDA_PEERS.
type Peer struct {
	Member  string       `json:"member"`
	ID      string       `json:"id"`
	Address string       `json:"address"`
	Port    int          `json:"port"`
	Health  fleet.Health `json:"health"`
}

// Environ returns the subject as NAME=value entries. Every name is there even if its value is empty,
// so that scripts can use set -u and nothing shows through from the core's own environment.
func (s Subject) Environ() []string {
	port := ""
	if s.Port != 0 {
		port = strconv.Itoa(s.Port)
	}
	peers := []byte("[]")
	if len(s.Peers) > 0 {
		peers, _ = json.Marshal(s.Peers) // Strings and integers always encode.
	}
	return []string{
		"REMUDA_GROUP=" + s.Group,
		"REMUDA_MEMBER=" + s.Member,
		"REMUDA_INSTANCE_ID=" + s.InstanceID,
		"REMUDA_ADDRESS=" + s.Address,
		"REMUDA_PORT=" + port,
		"REMUDA_REASON=" + string(s.Reason),
		"REMUDA_PEERS=" + string(peers),
		"REMUDA_SUCCESSOR=" + s.Successor,
	}
}

// Result is what one hook did.
type Result struct {
	Hook fleet.Hook
	// Output is the end of what it printed. The caller scrubs it of secrets.
	Output string
	Err    error
}

// Run runs the hooks of one point in order, and returns a result for each that it ran.
// It stops with an error at the first failure of a hook without Continue. A hook that fails because
// ctx ended has not had its turn, so that is an error with Continue too. progress is told when each starts, and what it has printed so far.
func Run(ctx context.Context, run command.Runner, hooks []fleet.Hook, subject Subject, progress func(hook fleet.Hook, output string)) ([]Result, error) {
	var results []Result
	for _, hook := range hooks {
		progress(hook, "")
		output, err := run(ctx, command.Command{
			Argv: hook.Command, Env: subject.Environ(), Timeout: hook.Timeout.Std(), Progress: func(output string) { progress(hook, output) },
		})
		results = append(results, Result{Hook: hook, Output: output.Combined, Err: err})
		if err != nil && (!hook.Continue || ctx.Err() != nil) {
			return results, fmt.Errorf("%s hook: %w", hook.Point, err)
		}
	}
	return results, nil
}
