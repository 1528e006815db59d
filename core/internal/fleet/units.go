package fleet

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Duration is a time.Duration that is written as text, such as "30s".
type Duration time.Duration

// Std returns the duration as the standard library's type.
func (d Duration) Std() time.Duration { return time.Duration(d) }

func (d Duration) String() string { return d.Std().String() }

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	*d = Duration(parsed)
	return err
}

// Amount is a number of instances, or a percentage of a group's size.
type Amount struct {
	Value   int
	Percent bool
}

// RoundedUp returns the amount for a group of the given size.
func (a Amount) RoundedUp(size int) int {
	if a.Percent {
		return (size*a.Value + 99) / 100
	}
	return a.Value
}

// RoundedDown returns the amount for a group of the given size.
func (a Amount) RoundedDown(size int) int {
	if a.Percent {
		return size * a.Value / 100
	}
	return a.Value
}

func (a Amount) String() string {
	if a.Percent {
		return strconv.Itoa(a.Value) + "%"
	}
	return strconv.Itoa(a.Value)
}

// MarshalText implements encoding.TextMarshaler.
func (a Amount) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// UnmarshalText reads a count such as "2" or a percentage such as "25%".
func (a *Amount) UnmarshalText(text []byte) error {
	digits, percent := strings.CutSuffix(string(text), "%")
	value, err := strconv.Atoi(strings.TrimSpace(digits))
	if err != nil || value < 0 || value > MaxSize || percent && value > 100 {
		return fmt.Errorf("%q is neither a count up to %d nor a percentage such as \"25%%\"", text, MaxSize)
	}
	*a = Amount{Value: value, Percent: percent}
	return nil
}
