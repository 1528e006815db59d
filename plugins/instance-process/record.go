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

// goal is what was last asked of an instance's power. It is saved before any signal is sent, so that
// whichever plugin process runs next carries on. An instance that is stopping with no goal is being destroyed.
type goal string

const (
	// These two last while the instance is stopping or stopped.
	goalOff     goal = "off"
	goalSuspend goal = "suspend"
	// These two last until the instance runs again, and it is pending meanwhile.
	goalRestart goal = "restart"
	goalResume  goal = "resume"
)

// record is what the table says of an instance. It holds neither command nor environment, and so no secret.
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

	// Run tells a restarted process from the earlier ones under its ID. It is empty for the first.
	Run         string    `json:"run,omitempty"`
	RestartedAt time.Time `json:"restarted_at,omitzero"`

	State instance.State `json:"state"`
	Goal  goal           `json:"goal,omitempty"`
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

// warmingFile exists while the instance is warming. Unlike a variable, it can change for a suspended process.
func (r *record) warmingFile(dir string) string { return filepath.Join(dir, "warming", r.ID) }

func (r *record) alive() bool { return r.State == instance.Pending || r.State == instance.Running }

func (r *record) startedAt() time.Time { return cmp.Or(r.RestartedAt, r.LaunchedAt) }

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
		"REMUDA_WARMING":      r.Tags[instance.TagWarming],
		"REMUDA_WARMING_FILE": r.warmingFile(dir),
	}
}

func (r *record) view(dir string) instance.Instance {
	view := instance.Instance{
		ID: r.ID, Name: r.ID, Address: r.Address, Port: r.Port, State: r.State, Tags: r.Tags, LaunchedAt: r.LaunchedAt,
	}
	switch {
	case r.State != instance.Stopped:
	case r.Goal == goalOff:
		view.Detail = "powered off"
	case r.Goal == goalSuspend:
		view.Detail = "suspended"
	default:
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
