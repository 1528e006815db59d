package mock

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"time"
	"unique"
)

// cloud is one process's picture of the simulated cloud: the journal's entries, folded together.
// Its fields are used only inside transact.
type cloud struct {
	// turn is a mutex whose wait can be cancelled.
	turn    chan struct{}
	journal journal
	// onChange, if set, is told each time at which a machine's appearance changes.
	onChange func(at time.Time, m *machine)

	// name is random, and keeps the IDs of different folders apart.
	name string
	// now is the time of the present transaction. It never runs backward, even if the clock does.
	now       time.Time
	machines  map[string]*machine
	byAddress map[string]*machine
	byToken   map[string][]*machine
	byTag     map[tag][]*machine
	// capacity holds limits set by hand, which override the settings. Nil is no limit.
	capacity map[string]*int
	inZone   map[string]int
	// aliases holds the image of each, and attached what is in the load balancers.
	aliases  map[string]string
	attached map[attachment]bool
	// recounts holds the times at which a machine may give something up.
	recounts agenda
}

// openCloud opens the cloud in dir, and founds one if there is none.
func openCloud(ctx context.Context, dir string, onChange func(time.Time, *machine)) (*cloud, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(dir, journalName), os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	c := &cloud{
		turn:      make(chan struct{}, 1),
		journal:   journal{file: file},
		onChange:  onChange,
		machines:  map[string]*machine{},
		byAddress: map[string]*machine{},
		byToken:   map[string][]*machine{},
		byTag:     map[tag][]*machine{},
		capacity:  map[string]*int{},
		inZone:    map[string]int{},
		aliases:   map[string]string{},
		attached:  map[attachment]bool{},
	}
	err = c.transact(ctx, func() error {
		if c.name != "" {
			return nil
		}
		var name [4]byte
		rand.Read(name[:])
		return c.commit(entry{Op: opInit, Version: journalVersion, Cloud: hex.EncodeToString(name[:])})
	})
	if err != nil {
		file.Close()
		return nil, err
	}
	return c, nil
}

func (c *cloud) close() error {
	c.turn <- struct{}{}
	defer func() { <-c.turn }()
	return c.journal.file.Close()
}

// transact runs do with the picture up to date and every other goroutine and process shut out.
func (c *cloud) transact(ctx context.Context, do func() error) error {
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := c.journal.lock(ctx); err != nil {
		return err
	}
	defer c.journal.unlock()
	if err := c.journal.catchUp(c.apply); err != nil {
		return err
	}
	c.advance(time.Now().UTC())
	return do()
}

// commit makes the entries happen now.
func (c *cloud) commit(entries ...entry) error {
	for i := range entries {
		entries[i].Time = stamp{c.now}
	}
	if err := c.journal.append(entries); err != nil {
		return err
	}
	for _, e := range entries {
		if err := c.apply(e); err != nil {
			return err
		}
	}
	return nil
}

func (c *cloud) advance(t time.Time) {
	if t.After(c.now) {
		c.now = t
	}
	for m := c.recounts.next(c.now); m != nil; m = c.recounts.next(c.now) {
		c.recount(m)
	}
}

// recount has a machine hold its address until it is gone, and its share of capacity unless it is stopped.
func (c *cloud) recount(m *machine) {
	gone := m.goneBy(c.now)
	if gone && c.byAddress[m.address] == m {
		delete(c.byAddress, m.address)
	}
	counts := !gone && !m.stoppedBy(c.now)
	if counts && !m.counted {
		c.inZone[m.zone()]++
	} else if !counts && m.counted {
		c.inZone[m.zone()]--
	}
	m.counted = counts
}

func (c *cloud) apply(e entry) error {
	if (c.name == "") != (e.Op == opInit) {
		return errors.New(`a journal has one "init" line, which comes first`)
	}
	c.advance(e.Time.Time)
	switch e.Op {
	case opInit:
		if e.Version != journalVersion {
			return fmt.Errorf("the journal has format %d and this plugin reads %d; upgrade the plugin, or use another dir", e.Version, journalVersion)
		}
		c.name = e.Cloud
	case opCall:
	case opCapacity:
		c.capacity[e.Zone] = e.Capacity
	case opAlias:
		c.aliases[e.Name] = e.Image
	case opAttach:
		c.attached[attachment{e.ID, e.Balancer}] = true
	case opDetach:
		delete(c.attached, attachment{e.ID, e.Balancer})
	case opCreate:
		return c.applyCreate(e)
	default:
		return c.applyChange(e)
	}
	return nil
}

func (c *cloud) applyCreate(e entry) error {
	if e.Template == nil || c.machines[e.ID] != nil {
		return fmt.Errorf("the creation of %q is repeated or has no template", e.ID)
	}
	m := &machine{
		id: e.ID, name: e.Name, address: e.Address, createdAt: e.Time.Time,
		model: unique.Make(model{e.Template.Zone, e.Template.Console, e.Template.CPUs, e.Template.MemoryMB}),
		condition: &condition{
			since: e.Time.Time, remark: "booting", booted: true, settledAt: e.RunningAt.Time,
			tags: e.Tags, impaired: e.Impaired, lasting: e.Impaired, // No reboot mends a broken image.
		},
	}
	if e.Token != "" {
		batch := c.byToken[e.Token]
		if len(batch) > 0 && maps.Equal(batch[0].tags, m.tags) {
			m.tags = batch[0].tags // One map for a launch saves most of a large cloud's memory.
		}
		c.byToken[e.Token] = append(batch, m)
	}
	c.machines[m.id], c.byAddress[m.address] = m, m
	c.recount(m)
	c.index(m)
	c.announce(m, m.settledAt)
	return nil
}

func (c *cloud) applyChange(e entry) error {
	m := c.machines[e.ID]
	if m == nil {
		return fmt.Errorf("%q of unknown instance %q", e.Op, e.ID)
	}
	next, sequel, err := m.after(e)
	if err != nil {
		return err
	}
	m.condition = next
	if e.Op == opTag {
		c.index(m)
	}
	c.recount(m)
	if sequel.After(c.now) {
		c.recounts.add(sequel, m)
	}
	c.announce(m, sequel)
	return nil
}

// announce reports a machine's latest change, and the later one that follows from it, if any.
func (c *cloud) announce(m *machine, sequel time.Time) {
	if c.onChange == nil {
		return
	}
	c.onChange(m.since, m)
	if sequel.After(m.since) {
		c.onChange(sequel, m)
	}
}
