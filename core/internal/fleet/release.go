package fleet

import "time"

// Gate is a metric that must stay within bounds for a rollout to go on.
type Gate struct {
	Name string `json:"name"`
	Source
	// At least one of Min and Max is set. A value on a bound is within it.
	Min      *float64 `json:"min,omitempty"`
	Max      *float64 `json:"max,omitempty"`
	Interval Duration `json:"interval"`
	// Failures is how many readings in a row must fail before the rollout does.
	Failures int          `json:"failures"`
	OnNoData NoDataPolicy `json:"on_no_data"`
}

// NoDataPolicy is what a gate makes of a reading that has no value.
type NoDataPolicy string

// The policies for a reading without a value.
const (
	// NoDataWaits holds the rollout up, and halts it after its deadline.
	NoDataWaits  NoDataPolicy = "wait"
	NoDataPasses NoDataPolicy = "pass"
	NoDataFails  NoDataPolicy = "fail"
)

// Outcome is what one reading of a gate found.
type Outcome string

// The outcomes of a reading.
const (
	WithinBounds Outcome = "pass"
	OutOfBounds  Outcome = "fail"
	// NoData is an answer without a number, and Unreadable no answer at all.
	NoData     Outcome = "no_data"
	Unreadable Outcome = "error"
)

// Reading is the latest that is known of a gate.
type Reading struct {
	// At is when the reading began, and Since when the present run of readings that are a verdict, or are none, did.
	At      time.Time `json:"at"`
	Since   time.Time `json:"since"`
	Outcome Outcome   `json:"outcome"`
	// Value is nil for NoData and Unreadable, and Detail then says why.
	Value  *float64 `json:"value,omitempty"`
	Detail string   `json:"detail,omitempty"`
	// Failures counts the readings that have failed since one last passed.
	Failures int `json:"failures,omitempty"`
}

// Bake is the time that a rollout spends at a wave that is complete.
type Bake struct {
	// Wave says which, and Count how many instances it had at Since, when it was first complete.
	Wave  Amount    `json:"wave"`
	Count int       `json:"count"`
	Since time.Time `json:"since"`
	// Waived reports that a person has let the rollout go on.
	Waived bool `json:"waived,omitempty"`
}

// Judged reports whether each wave must do more than enter service.
func (u Update) Judged() bool { return u.BakeTime > 0 || len(u.Gates) > 0 }

// WaveStatus describes the waves of a rollout, in a group that has waves, a bake time or gates.
type WaveStatus struct {
	// Waves has how many instances are new by the end of each wave, a canary included. Wave counts from 1.
	Waves    []int    `json:"waves,omitempty"`
	Wave     int      `json:"wave,omitempty"`
	BakeTime Duration `json:"bake_time,omitempty"`
	// BakeEndsAt is zero until the wave is complete.
	BakeEndsAt time.Time    `json:"bake_ends_at,omitzero"`
	Gates      []GateStatus `json:"gates,omitempty"`
}

// GateStatus describes one of a rollout's gates.
type GateStatus struct {
	Name string   `json:"name"`
	Min  *float64 `json:"min,omitempty"`
	Max  *float64 `json:"max,omitempty"`
	// Reading is nil until the gate has been read.
	Reading *Reading `json:"reading,omitempty"`
}
