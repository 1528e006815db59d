package process

import (
	"errors"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

// maxLogLimitMB bounds how long a rotation holds the lock.
const maxLogLimitMB = 1024

// Settings say where the provider keeps its files.
type Settings struct {
	Dir        string `remuda:"dir,required,path" doc:"The folder for the instances' records, folders and logs."`
	LogLimitMB int    `remuda:"log_limit_mb" default:"10" doc:"The size, in MiB, at which an instance's log is rotated. One earlier file is kept. 0 means no limit."`
}

// Validate refuses an empty folder name and a limit that is out of range.
func (s Settings) Validate() error {
	if s.Dir == "" {
		return sdk.FieldErrorf("dir", "must name a folder")
	}
	if s.LogLimitMB < 0 || s.LogLimitMB > maxLogLimitMB {
		return sdk.FieldErrorf("log_limit_mb", "must be from 1 to %d, or 0 for no limit", maxLogLimitMB)
	}
	return nil
}

// Template describes a process.
type Template struct {
	Command     []string          `remuda:"command,required" doc:"The program and its arguments, in which $(REMUDA_PORT) and the like are filled in. No shell interprets them."`
	Env         map[string]string `remuda:"env" doc:"Extra variables. Names are letters, digits and underscores; for any other, start command with env."`
	Port        int               `remuda:"port" doc:"A member's fixed port; while it is in use, the launch is retried. If unset, a free one from 20000 to 29999."`
	Address     string            `remuda:"address" default:"127.0.0.1" doc:"The IP address of this host on which the process serves."`
	StopTimeout time.Duration     `remuda:"stop_timeout" default:"10s" doc:"How long after SIGTERM the process group gets SIGKILL."`
}

var (
	variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	reference    = regexp.MustCompile(`\$\((REMUDA_[A-Z_]*)\)`)
)

// Abilities implements instance.Declarer.
func (Template) Abilities() instance.Abilities {
	return instance.AbilitiesOf[Template]((*provider)(nil))
}

// Validate implements instance.Validator.
func (t Template) Validate(use instance.Use) error { return t.check(use.Member == "") }

// check validates a template that is shared by several instances, or meant for just one.
func (t Template) check(shared bool) error {
	var problems []error
	if len(t.Command) == 0 || t.Command[0] == "" {
		problems = append(problems, sdk.FieldErrorf("command", "must start with a program"))
	}
	for _, argument := range t.Command {
		problems = append(problems, checkText("command", argument))
	}
	for _, name := range slices.Sorted(maps.Keys(t.Env)) {
		if _, reserved := new(record).variables("")[name]; reserved {
			problems = append(problems, sdk.FieldErrorf("env."+name, "is set by Remuda; remove it"))
		} else if !variableName.MatchString(name) {
			problems = append(problems, sdk.FieldErrorf("env", "%q is not a name of letters, digits and underscores; to set it, start command with env", name))
		}
		problems = append(problems, checkText("env."+name, t.Env[name]))
	}
	if t.Port < 0 || t.Port > 65535 {
		problems = append(problems, sdk.FieldErrorf("port", "must be from 1 to 65535"))
	} else if t.Port != 0 && shared {
		problems = append(problems, sdk.FieldErrorf("port", "cannot be shared by a scaler's instances; leave it out and use $(REMUDA_PORT), or use members"))
	}
	if _, err := netip.ParseAddr(t.Address); err != nil {
		problems = append(problems, sdk.FieldErrorf("address", "must be an IP address of this host, such as 127.0.0.1"))
	}
	if t.StopTimeout < 0 {
		problems = append(problems, sdk.FieldErrorf("stop_timeout", "must not be negative"))
	}
	return errors.Join(problems...)
}

func checkText(field, text string) error {
	if strings.ContainsRune(text, 0) {
		return sdk.FieldErrorf(field, "holds a NUL character, which no process can be given")
	}
	for _, match := range reference.FindAllStringSubmatch(text, -1) {
		known := new(record).variables("")
		if _, ok := known[match[1]]; !ok {
			return sdk.FieldErrorf(field, "%s is none of %s", match[0], strings.Join(slices.Sorted(maps.Keys(known)), ", "))
		}
	}
	return nil
}

// expand fills in $(REMUDA_...), and leaves any other $(...) for a shell to see.
func expand(text string, variables map[string]string) string {
	return reference.ReplaceAllStringFunc(text, func(match string) string {
		return variables[match[len("$("):len(match)-len(")")]]
	})
}
