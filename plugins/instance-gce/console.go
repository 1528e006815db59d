package gce

import (
	"context"
	"errors"
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"

	"github.com/remuda/remuda/sdk/instance"
)

// notReady is the answer for the serial port of a VM that does not run.
const notReady reason = "resourcenotready"

// Logs reads the first serial port, which Compute Engine keeps only while the VM runs.
func (p *provider) Logs(ctx context.Context, text string) ([]byte, error) {
	id, ok := parseID(text)
	if !ok {
		return nil, nil
	}
	a, err := p.cloud.open(ctx)
	if err != nil {
		return nil, err
	}
	output, err := a.instances.GetSerialPortOutput(ctx, &computepb.GetSerialPortOutputInstanceRequest{
		Project: a.project, Zone: id.zone, Instance: id.number, Start: new(int64(-instance.MaxLogBytes)),
	}, once)
	if err == nil {
		return []byte(output.GetContents()), nil
	}
	err = classify(err, "reading the serial port of VM %s", id)
	if refused, ok := errors.AsType[*failure](err); isNotFound(err) || ok && slices.Contains(refused.reasons, notReady) {
		return nil, nil
	}
	return nil, err
}
