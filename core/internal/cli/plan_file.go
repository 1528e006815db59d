package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/remuda/remuda/core/internal/api"
	"github.com/remuda/remuda/core/internal/config"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/secretfile"
)

const planVersion = 1

// planFile is a saved plan. It holds the evaluated groups, secrets and all, so applying it reads no other file.
type planFile struct {
	Version   int            `json:"remuda_plan"`
	CreatedAt time.Time      `json:"created_at"`
	Proposal  fleet.Proposal `json:"proposal"`
}

func savePlan(name string, p plan) error {
	if p.review == nil {
		return errors.New("the leader is too old to save a plan; upgrade the cores")
	}
	if name == "" || name == "-" {
		return errors.New("--out needs a file's name; a plan holds secrets, so it is not printed")
	}
	// `plan --out fleet.hcl`, for `plan --out FILE fleet.hcl`, must not cost anyone their configuration.
	if info, err := os.Stat(name); err == nil && info.Size() > 0 && info.Mode().IsRegular() {
		if text, _ := readTextFile(name, api.MaxDocumentBytes); !config.IsSavedPlan(text) {
			return fmt.Errorf("%s exists and is not a saved plan, so it stays as it is; choose another name for --out", name)
		}
	}
	file := planFile{Version: planVersion, CreatedAt: time.Now().UTC(), Proposal: p.proposal}
	file.Proposal.Basis, file.Proposal.Review = "", p.review
	return secretfile.Write(name, func(w io.Writer) error { return json.NewEncoder(w).Encode(file) })
}

// readSavedPlan returns nil if the paths are those of a configuration.
func readSavedPlan(paths []string) (*planFile, error) {
	for _, name := range paths {
		if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() {
			continue
		}
		text, _ := readTextFile(name, api.MaxDocumentBytes) // as a configuration, it gets a better message
		if !config.IsSavedPlan(text) {
			continue
		}
		var file planFile
		switch err := json.Unmarshal(text, &file); {
		case len(paths) > 1:
			return nil, fmt.Errorf("%s is a saved plan, which is applied by itself; leave out the other paths", name)
		case file.Version > planVersion:
			return nil, fmt.Errorf("%s is a plan in format %d, and this Remuda reads up to %d; upgrade it", name, file.Version, planVersion)
		case err != nil:
			return nil, fmt.Errorf("the saved plan %s is damaged (%w); make a new one", name, err)
		case file.Version < 1 || file.Proposal.Review == nil:
			return nil, fmt.Errorf("the saved plan %s is damaged; make a new one", name)
		}
		return &file, nil
	}
	return nil, nil
}

// replan has the leader check that a saved plan still holds, and say what it does to the instances that there are now.
func replan(ctx context.Context, core *api.Client, saved *planFile) (plan, error) {
	preview, err := core.Preview(ctx, saved.Proposal)
	preview.Kept = nil // no flag can add them to a saved plan
	return newPlan(saved.Proposal, preview, func(err error) error { return err }), err
}
