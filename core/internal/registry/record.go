package registry

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"hash/maphash"
	"net/url"
	"strings"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
)

// formatVersion rises only with a change that older cores would misread. New fields do not need it.
const formatVersion = 1

// kind is the first segment of a key. Keys of other kinds belong to newer cores, and are left alone.
type kind string

const (
	kindCore      kind = "core"      // core/NAME holds a heartbeat
	kindGroup     kind = "group"     // group/NAME holds a groupRecord
	kindNode      kind = "node"      // node/GROUP/PROVIDER/ID holds a fleet.InstanceStatus
	kindUnmanaged kind = "unmanaged" // unmanaged/BLOCK/PROVIDER/ID holds the same
	kindEvent     kind = "event"     // event/ID holds a fleet.Event
)

func (k kind) key(name string) string { return string(k) + "/" + url.PathEscape(name) }

// parseKey returns a key's first two segments. The kind is empty if the key is not one of ours.
func parseKey(key string) (kind, string) {
	first, rest, _ := strings.Cut(key, "/")
	second, _, nested := strings.Cut(rest, "/")
	name, ok := unescape(second)
	k := kind(first)
	if !ok || nested != (k == kindNode || k == kindUnmanaged) {
		return "", ""
	}
	return k, name
}

// owner is what a set of nodes belongs to: a group (kindNode) or a registry block (kindUnmanaged).
type owner struct {
	kind kind
	name string
}

func groupOwner(name string) owner { return owner{kindNode, name} }
func blockOwner(name string) owner { return owner{kindUnmanaged, name} }

func (o owner) nodeKey(who identity) string {
	return string(o.kind) + "/" + url.PathEscape(o.name) + "/" + url.PathEscape(who.provider) + "/" + url.PathEscape(who.id)
}

// identityOf undoes nodeKey, and reports false for a key that nodeKey would not make.
func identityOf(key string) (identity, bool) {
	_, key, _ = strings.Cut(key, "/")
	_, key, _ = strings.Cut(key, "/")
	first, second, paired := strings.Cut(key, "/")
	provider, providerOK := unescape(first)
	id, idOK := unescape(second)
	return identity{provider, id}, paired && providerOK && idOK
}

func unescape(segment string) (string, bool) {
	text, err := url.PathUnescape(segment)
	return text, err == nil && url.PathEscape(text) == segment
}

// groupRecord is a group's status, without its instances.
type groupRecord struct {
	// Digest covers all of Status but ObservedAt, which moves with each poll and so travels in the heartbeat.
	Digest uint64            `json:"digest,string"`
	Status fleet.GroupStatus `json:"status"`
}

func statusDigest(status fleet.GroupStatus) (uint64, error) {
	status.ObservedAt = time.Time{}
	value, err := json.Marshal(status)
	return digest(value), err
}

// heartbeat is the one record that a core rewrites even when nothing changes.
type heartbeat struct {
	Core fleet.CoreStatus `json:"core"`
	// Observed is nil unless the core leads. It says, by group, which status is current.
	Observed map[string]observation `json:"observed,omitzero"`
}

// observation says when a group was last seen to have the status with this digest.
type observation struct {
	Digest uint64    `json:"digest,string"`
	At     time.Time `json:"at"`
}

type envelope[T any] struct {
	Version int `json:"v"`
	Data    *T  `json:"data"`
}

var errNewer = errors.New("it was written by a newer Remuda")

func encode[T any](data T) ([]byte, error) {
	return json.Marshal(envelope[T]{Version: formatVersion, Data: &data})
}

func decode[T any](value []byte) (*T, error) {
	var e envelope[T]
	err := json.Unmarshal(value, &e)
	switch {
	case e.Version > formatVersion:
		return nil, fmt.Errorf("%w, in format %d; this core reads format %d", errNewer, e.Version, formatVersion)
	case err != nil:
		return nil, err
	case e.Version < 1 || e.Data == nil:
		return nil, errors.New("it has no version or no data")
	}
	return e.Data, nil
}

func digest(value []byte) uint64 {
	hash := fnv.New64a()
	hash.Write(value)
	return hash.Sum64()
}

var nodeSeed = maphash.MakeSeed()

// nodeDigest never leaves this process. It is zero only for no record.
func nodeDigest(value []byte) uint64 {
	if value == nil {
		return 0
	}
	return max(maphash.Bytes(nodeSeed, value), unknownRecord+1)
}
