// Package pluginhost finds and runs plugins, and presents each as a provider that outlives its process.
//
// Host.Open asks a plugin about itself without configuring it. Host.StartInstance, StartElector and
// StartState configure one and keep it running. A call through their handles has one of three ends:
// the provider's own answer; sdk.Unknown if the plugin was lost while it had the call; or
// sdk.Throttled if the plugin was down and never got it.
package pluginhost

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/remuda/remuda/sdk"
)

// Kind is the sort of provider that a plugin is.
type Kind string

// The kinds of plugin, named as their blocks are.
const (
	KindInstance Kind = "instance"
	KindElector  Kind = "elector"
	KindState    Kind = "state"
)

// Host runs plugins. The zero Host is ready to use.
type Host struct {
	// Dirs are searched first, then the folder of the running program, then PATH.
	Dirs []string
	// Log receives the output of plugins that have no log of their own. It may be nil.
	Log hclog.Logger

	timing *timing // nil outside tests
}

// Plugin says which program to run.
type Plugin struct {
	// Kind may be empty when Open is given a Path, to accept any kind.
	Kind Kind
	// Type is the block's first label: the program is named remuda-KIND-TYPE.
	Type string
	// Path, if set, is the program, and nothing is searched.
	Path string
	// SHA256, if set, is the hexadecimal digest that the program must have at every launch.
	SHA256 string
	// Env is added to what the plugin inherits, and wins over it.
	Env map[string]string
}

// Config describes a provider to start.
type Config struct {
	// Plugin's Kind may be left empty.
	Plugin Plugin
	// Name is the block's labels, such as "process.local" or "etcd". It defaults to the plugin's type.
	Name string
	// Settings is a JSON object, as package schema describes.
	Settings json.RawMessage
	// Env goes to the constructor. Its DataDir is made if it is missing, and its Log may be nil.
	Env sdk.Env
}

type timing struct {
	launch    time.Duration // from exec to a description
	start     time.Duration // how long a start waits to hear from the constructor
	call      time.Duration // a call that has no other limit
	cloudCall time.Duration // a call that lists or changes machines
	downWait  time.Duration // how long a call waits for a plugin that is down
	stop      time.Duration // from asking a plugin to exit to killing it

	ping     time.Duration
	patience int // pings in a row that a process which is still running may miss

	minBackoff, maxBackoff time.Duration
}

var defaultTiming = timing{
	launch:     30 * time.Second,
	start:      10 * time.Second,
	call:       time.Minute,
	cloudCall:  10 * time.Minute,
	downWait:   3 * time.Second,
	stop:       7 * time.Second,
	ping:       time.Second,
	patience:   30,
	minBackoff: 100 * time.Millisecond,
	maxBackoff: 10 * time.Second,
}

func (h Host) times() *timing { return cmp.Or(h.timing, &defaultTiming) }

func (h Host) logger(name string) hclog.Logger {
	if h.Log == nil {
		return hclog.NewNullLogger()
	}
	return h.Log.Named(name)
}
