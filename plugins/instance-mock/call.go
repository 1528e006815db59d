package mock

import (
	"context"
	"errors"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

// The failures that fail_rate and lost_reply_rate inject. Being plain errors, their class is Unknown.
var (
	errDropped   = errors.New("the mock cloud dropped the call (fail_rate)")
	errReplyLost = errors.New("the mock cloud lost the reply (lost_reply_rate)")
)

// call carries one request to the cloud and its reply back, through the delays and faults of the
// settings. plan says what the request changes, and reply reads the answer once that has happened.
// Either may be nil.
func (p *provider) call(
	ctx context.Context, method string, plan func() ([]entry, error), reply func() []instance.Instance,
) ([]instance.Instance, error) {
	// With half of the latency on each side, a caller can die both before and after its call takes effect.
	if err := sleep(ctx, p.settings.Latency/2); err != nil {
		return nil, err
	}
	var answer []instance.Instance
	var outcome error
	err := p.cloud.transact(ctx, func() error {
		if outcome = p.admit(); outcome != nil {
			return p.cloud.commit(entry{Op: opCall, Method: method, Error: string(sdk.ClassOf(outcome))})
		}
		var changes []entry
		if plan != nil {
			changes, outcome = plan()
		}
		record := entry{Op: opCall, Method: method, Lost: p.dice.Float64() < p.settings.LostReplyRate}
		if outcome != nil {
			record.Error = string(sdk.ClassOf(outcome))
		}
		if err := p.cloud.commit(append([]entry{record}, changes...)...); err != nil {
			return err
		}
		if record.Lost {
			outcome = errReplyLost
		} else if reply != nil {
			answer = reply()
		}
		return nil
	})
	if err == nil {
		err = sleep(ctx, p.settings.Latency/2)
	}
	if err != nil {
		return nil, err
	}
	return answer, outcome
}

// admit decides whether the cloud so much as reads a request.
func (p *provider) admit() error {
	if !p.limiter.Allow() {
		return sdk.Errorf(sdk.Throttled, "the mock cloud allows %g calls a second", p.settings.Rate)
	}
	if p.dice.Float64() < p.settings.FailRate {
		return errDropped
	}
	return nil
}
