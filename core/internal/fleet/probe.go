package fleet

import "time"

// Ref identifies an instance. Two providers that see the same scope see the same instances.
type Ref struct {
	// Scope is the provider's type and the scope that it reports, such as "aws:123456789012/eu-west-1".
	Scope string `json:"scope"`
	ID    string `json:"id"`
}

// Probe is what this term's probes have found out about one instance. The zero Probe is no news.
type Probe struct {
	// CheckedAt is when the latest finished probe began.
	CheckedAt time.Time
	// Failures counts the latest probes that failed in a row. It is zero if the latest passed.
	Failures int
	// Since is when the present run of passes or failures began.
	Since time.Time
	// Passed reports whether any probe has passed.
	Passed bool
	// Detail says why the latest probe failed, and Unanswered that it timed out or could not be run.
	Detail     string
	Unanswered bool
}
