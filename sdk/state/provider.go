// Package state is the SDK for plugins that share what is: nodes, group status and events.
//
// State may lag and may be lost. The core rebuilds it, and never changes a machine on its word.
// Methods are called concurrently, and must return soon after their context ends.
package state

import (
	"context"

	"github.com/remuda/remuda/sdk"
)

// Constructor makes a provider from its settings, a struct tagged as package schema describes.
// A provider that implements io.Closer is closed when the plugin ends.
type Constructor[Settings any] func(ctx context.Context, env sdk.Env, settings Settings) (Provider, error)

// Record is one key and its value. Keys are UTF-8 and values are never empty.
// Neither side changes a value's bytes after handing them over.
type Record struct {
	Key   string
	Value []byte
}

// Snapshot is one core's copy of the records at one moment.
type Snapshot struct {
	// Version rises with each change to this core's copy while the provider lives.
	Version uint64
	// Records are in key order.
	Records []Record
}

// Update brings a watcher up to Version. No key appears twice.
type Update struct {
	Version uint64
	Put     []Record
	Deleted []string
}

// Provider is what every state plugin implements. A core sees its own writes at once, and all cores
// agree some time after writes stop.
type Provider interface {
	Put(ctx context.Context, records []Record) error

	// Delete removes keys. An absent key is a success.
	Delete(ctx context.Context, keys []string) error

	// Snapshot returns the records whose keys start with prefix.
	Snapshot(ctx context.Context, prefix string) (Snapshot, error)

	// Watch calls emit with every record under prefix, even if there is none, and then with changes,
	// one call at a time, until ctx ends or it fails. A slow watcher delays no write: changes to one
	// key are folded into the latest.
	Watch(ctx context.Context, prefix string, emit func(Update)) error
}
