package process

import (
	"cmp"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/remuda/remuda/sdk/instance"
)

// record is what is stored about an instance. It holds neither command nor environment, and so no secret.
type record struct {
	ID    string            `json:"id"`
	Token string            `json:"token"`
	Tags  map[string]string `json:"tags,omitempty"`
	// MemberPath is set for a member. It is the path under members/ of the folder that the member keeps.
	MemberPath string `json:"seat,omitempty"`
	Address    string `json:"address"`
	Port       int    `json:"port"`

	// PID is that of the instance's first process, and so also the ID of its process group.
	PID int `json:"pid"`
	// Birth tells that process from any later one with its PID.
	Birth       string        `json:"birth"`
	LaunchedAt  time.Time     `json:"launched_at"`
	StopTimeout time.Duration `json:"stop_timeout_ns"`

	State instance.State `json:"state"`
	// Exit is how the first process ended. Only the plugin process that started it can learn that.
	Exit string `json:"exit,omitempty"`
	// Ended is set once the whole group has exited. From then on, PID means nothing.
	Ended bool `json:"ended,omitempty"`
	// KillAt is set once SIGTERM has been sent.
	KillAt time.Time `json:"kill_at,omitzero"`
	GoneAt time.Time `json:"gone_at,omitzero"`
	// Swept is set once a gone instance's log and own folder have been removed.
	Swept bool `json:"swept,omitempty"`

	// epitaph saves reading a stopped instance's log at every look. It quotes the log, so it is not stored.
	epitaph string
}

func (r *record) logFile(dir string) string { return filepath.Join(dir, "logs", r.ID+".log") }

func (r *record) folder(dir string) string {
	if r.MemberPath != "" {
		return filepath.Join(dir, "members", r.MemberPath)
	}
	return filepath.Join(dir, "instances", r.ID)
}

// variables are what an instance is told about itself.
func (r *record) variables(dir string) map[string]string {
	return map[string]string{
		"REMUDA_INSTANCE_ID":  r.ID,
		"REMUDA_GROUP":        r.Tags[instance.TagGroup],
		"REMUDA_MEMBER":       r.Tags[instance.TagMember],
		"REMUDA_ADDRESS":      r.Address,
		"REMUDA_PORT":         strconv.Itoa(r.Port),
		"REMUDA_INSTANCE_DIR": r.folder(dir),
	}
}

func (r *record) view(dir string) instance.Instance {
	view := instance.Instance{
		ID: r.ID, Name: r.ID, Address: r.Address, Port: r.Port, State: r.State, Tags: r.Tags, LaunchedAt: r.LaunchedAt,
	}
	if r.State == instance.Stopped {
		view.Detail = r.describeExit(dir)
	}
	return view
}

func (r *record) describeExit(dir string) string {
	if r.epitaph == "" {
		r.epitaph = cmp.Or(r.Exit, "exited") + "; see " + r.logFile(dir)
		if line := lastLine(r.logFile(dir)); line != "" {
			r.epitaph += ", which ends: " + line
		}
	}
	return r.epitaph
}

// memberPathOf returns a relative path, three folders deep whatever the names hold.
func memberPathOf(cluster, group, member string) string {
	parts := []string{cluster, group, member}
	for i, name := range parts {
		if parts[i] = url.PathEscape(name); strings.Trim(name, ".") == "" {
			parts[i] = "%" + name
		}
	}
	return filepath.Join(parts...)
}
