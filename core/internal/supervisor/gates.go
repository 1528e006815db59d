package supervisor

import (
	"errors"
	"math"
	"strconv"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/measure"
	"github.com/remuda/remuda/core/internal/plan/effect"
)

// read takes one reading of a gate.
func (x *executor) read(e effect.Read, scrubber *fleet.Scrubber) effect.Reading {
	reading := effect.Reading{Read: e, At: time.Now()}
	variables := []measure.Variable{
		{Name: "REMUDA_GROUP", Value: x.name()},
		{Name: "REMUDA_REVISION", Value: strconv.Itoa(e.Revision)},
		{Name: "REMUDA_STABLE_REVISION", Value: strconv.Itoa(e.Stable)},
	}
	var err error
	reading.Value, err = measure.Read(x.ctx, measure.Expand(e.Gate.Source, variables), x.manager.Commands, variables...)
	if empty, ok := errors.AsType[measure.NoDataError](err); ok {
		reading.Value, reading.Detail = math.NaN(), scrubber.Scrub(empty.What)
	} else if err != nil {
		reading.Failed, reading.Detail = true, scrubber.Scrub(err.Error())
	}
	return reading
}
