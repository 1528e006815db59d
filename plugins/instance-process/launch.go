package process

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"maps"
	"os"
	"regexp"
	"time"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

var instanceID = regexp.MustCompile(`^p-[0-9a-f]+$`)

func newID() string {
	var random [6]byte
	rand.Read(random[:])
	return "p-" + hex.EncodeToString(random[:])
}

// launch starts the processes behind their gates, records them all in one save, and lets them go.
func (p *provider) launch(launch instance.Launch[Template]) error {
	memberPath, err := p.admit(launch)
	if err != nil {
		return err
	}

	before := len(p.store.Records)
	var gates []*os.File
	var failure error
	for range launch.Count {
		r := &record{
			ID: newID(), Token: launch.Token, Tags: maps.Clone(launch.Tags), MemberPath: memberPath,
			Address: launch.Template.Address, StopTimeout: launch.Template.StopTimeout,
			State: instance.Pending, LaunchedAt: time.Now().UTC(),
		}
		var gate *os.File
		if gate, failure = p.prepare(r, launch.Template); failure != nil {
			break
		}
		gates = append(gates, gate)
		p.store.Records, p.store.dirty = append(p.store.Records, r), true
	}

	if err := p.release(gates); err != nil {
		for _, r := range p.store.Records[before:] {
			p.removeFiles(r)
		}
		p.store.Records = p.store.Records[:before]
		return fmt.Errorf("recording the launch: %w", err)
	}
	// Their time as pending starts only now, however long the save took.
	for _, r := range p.store.Records[before:] {
		r.LaunchedAt, p.store.dirty = time.Now().UTC(), true
	}
	return failure
}

// admit checks a launch, and returns its member's path if it has one.
func (p *provider) admit(launch instance.Launch[Template]) (memberPath string, err error) {
	member, most := launch.Tags[instance.TagMember], maxBatch
	if member != "" {
		most = 1
	}
	if launch.Count < 1 || launch.Count > most {
		return "", sdk.Errorf(sdk.Invalid, "this launch takes 1 to %d instances, not %d", most, launch.Count)
	}
	if err := launch.Template.check(launch.Count > 1); err != nil || member == "" {
		return "", err
	}
	memberPath = memberPathOf(launch.Tags[instance.TagCluster], launch.Tags[instance.TagGroup], member)
	return memberPath, p.checkVacant(memberPath)
}

// prepare gives a record its port, files and waiting process.
func (p *provider) prepare(r *record, template Template) (gate *os.File, err error) {
	if r.Port, err = p.choosePort(r, template.Port); err != nil {
		return nil, err
	}
	recipe := recipe{Version: recipeVersion, Dir: p.env.ConfigDir, Command: template.Command, Env: template.Env}
	err = recipe.write(r.recipeFile(p.dir))
	if err == nil && r.Tags[instance.TagWarming] != "" {
		err = writePrivate(r.warmingFile(p.dir), nil)
	}
	if err == nil {
		gate, err = p.start(r, recipe)
	}
	if err != nil {
		p.removeFiles(r)
		return nil, err
	}
	if r.MemberPath != "" && template.Port == 0 {
		p.store.Ports[r.MemberPath] = r.Port
	}
	return gate, nil
}
