package gossip

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/remuda/remuda/plugins/state-gossip/internal/replica"
	"github.com/remuda/remuda/plugins/state-gossip/internal/wire"
	"github.com/remuda/remuda/sdk"
)

// A save rewrites everything, so the more entries there are, the rarer it is.
const (
	minSaveGap      = 2 * time.Second
	saveGapPerEntry = time.Millisecond
)

// keep saves the replica and collects its tombstones until ctx ends.
func (p *provider) keep(ctx context.Context) {
	collect := time.NewTicker(collectInterval)
	defer collect.Stop()
	var saved replica.Digest
	for gap := minSaveGap; ; {
		select {
		case <-ctx.Done():
			return
		case <-collect.C:
			p.collect()
			p.cluster.warnings.expire()
		case <-time.After(gap):
		}
		p.mu.RLock()
		digest := p.replica.Digest()
		gap = max(minSaveGap, time.Duration(p.replica.Len())*saveGapPerEntry)
		p.mu.RUnlock()
		if digest.Checksum == saved.Checksum && maps.Equal(digest.Seen, saved.Seen) {
			continue
		}
		if err := p.save(); err != nil {
			p.cluster.warnings.raise("save", "gossip goes on without a snapshot", "error", err)
			continue
		}
		p.cluster.warnings.clear("save")
		saved = digest
	}
}

func (p *provider) collect() {
	// A peer that knows no horizon would answer every compacted digest with a complete copy.
	compact := p.cluster.allKnowHorizon()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.replica.Collect()
	if compact {
		p.replica.Compact(p.now())
	}
}

func (p *provider) save() error {
	p.mu.RLock()
	all := p.replica.All()
	p.mu.RUnlock()
	if err := p.disk.save(all); err != nil {
		return fmt.Errorf("saving the gossip snapshot: %w", err)
	}
	return nil
}

// disk is the snapshot file, which carries the records over a restart of every core at once.
type disk struct {
	path, cluster string
	log           hclog.Logger
}

func newDisk(env sdk.Env) disk {
	return disk{path: filepath.Join(env.DataDir, "gossip.snapshot"), cluster: env.Cluster, log: env.Log}
}

// load sets aside a file that is of no use, since peers and the leader can replace what it held.
func (d disk) load() (replica.Changes, error) {
	content, err := os.ReadFile(d.path)
	if errors.Is(err, fs.ErrNotExist) {
		return replica.Changes{}, nil
	} else if err != nil {
		return replica.Changes{}, fmt.Errorf("reading the gossip snapshot: %w", err)
	}
	snapshot, err := wire.DecodeSnapshot(content)
	switch {
	case errors.Is(err, wire.ErrNewer):
		return replica.Changes{}, fmt.Errorf("cannot read %s: %w; upgrade the plugin, or delete the file to start from the other cores", d.path, err)
	case err == nil && snapshot.Cluster == d.cluster:
		return snapshot.Changes, nil
	case err == nil:
		err = fmt.Errorf("it belongs to cluster %q", snapshot.Cluster)
	}
	aside := d.path + ".unused"
	d.log.Warn("setting the gossip snapshot aside and starting empty", "file", aside, "error", err)
	return replica.Changes{}, os.Rename(d.path, aside)
}

// save replaces the file whole or not at all.
func (d disk) save(all replica.Changes) error {
	next := d.path + ".next"
	file, err := os.OpenFile(next, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(wire.Snapshot{Cluster: d.cluster, Changes: all}.Encode())
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(next, d.path)
}
