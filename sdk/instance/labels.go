package instance

import (
	"encoding/hex"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/remuda/remuda/sdk"
)

// LabelCodec stores tags on a platform whose labels allow only some characters, up to some length. It needs
// a-z, 0-9, "-" and "_" to be among them.
//
// A tag becomes the label of the same key. A plain value is stored as it is, so that people can label a machine
// by hand. In any other, each byte but a-z, 0-9 and "-" becomes "__" and two hexadecimal digits. What exceeds
// one label continues in KEY__2, and so on up to KEY__9.
//
// Running machines carry this format, so neither it nor a released plugin's fields may change.
type LabelCodec struct {
	// Key matches the keys that the platform allows.
	Key *regexp.Regexp
	// Plain matches the values that it allows, whatever their length.
	Plain *regexp.Regexp
	// MaxLength is the most bytes in a value. It must be at least 7.
	MaxLength int
	// AlphanumericEnds is for a platform whose values must begin and end with a letter or a digit.
	// Each label of a value that is escaped or continued is then put between "x__" and "__x".
	AlphanumericEnds bool
}

const (
	maxLabelParts        = 9
	frameStart, frameEnd = "x__", "__x"
)

var escapedByte = regexp.MustCompile(`__[0-9a-f]{2}`)

// Labels returns a copy of the existing labels, which may be nil, with the tags set and no remains of their
// former values. A tag that cannot be stored gives an Invalid error.
func (c LabelCodec) Labels(existing, tags map[string]string) (map[string]string, error) {
	labels := make(map[string]string, len(existing)+len(tags))
	maps.Copy(labels, existing)
	for key := range tags {
		for _, stale := range c.continuations(existing, key) {
			delete(labels, stale)
		}
	}
	for key, value := range tags {
		parts := c.split(value)
		if len(parts) > maxLabelParts {
			return nil, sdk.Errorf(sdk.Invalid, "%s %q is too long for %d labels; shorten it", key, value, maxLabelParts)
		}
		for i, part := range parts {
			if !c.Key.MatchString(partKey(key, i+1)) {
				return nil, sdk.Errorf(sdk.Invalid, "tag %q cannot be a label's key; use lowercase letters, digits and dashes", key)
			}
			labels[partKey(key, i+1)] = part
		}
	}
	return labels, nil
}

// Tags undoes Labels. It takes any labels, whoever set them.
func (c LabelCodec) Tags(labels map[string]string) map[string]string {
	tags := make(map[string]string, len(labels))
	var continuations []string
	for key, value := range labels {
		value = c.unframe(value)
		for _, next := range c.continuations(labels, key) {
			value += c.unframe(labels[next])
			continuations = append(continuations, next)
		}
		tags[key] = unescape(value)
	}
	for _, key := range continuations {
		delete(tags, key)
	}
	return tags
}

// split returns the values of the labels that hold a tag's. All but the last are full.
func (c LabelCodec) split(value string) (parts []string) {
	plain := c.Plain.MatchString(value) && !escapedByte.MatchString(value) && c.unframe(value) == value
	if value == "" || plain && len(value) <= c.MaxLength {
		return []string{value}
	}
	if !plain {
		value = escape(value)
	}
	var start, end string
	if c.AlphanumericEnds {
		start, end = frameStart, frameEnd
	}
	for part := range slices.Chunk([]byte(value), c.MaxLength-len(start)-len(end)) {
		parts = append(parts, start+string(part)+end)
	}
	return parts
}

func (c LabelCodec) unframe(part string) string {
	inner, starts := strings.CutPrefix(part, frameStart)
	if inner, ends := strings.CutSuffix(inner, frameEnd); c.AlphanumericEnds && starts && ends {
		return inner
	}
	return part
}

func (c LabelCodec) continuations(labels map[string]string, key string) []string {
	var keys []string
	for last := key; len(labels[last]) == c.MaxLength; {
		last = partKey(key, len(keys)+2)
		if _, ok := labels[last]; ok {
			keys = append(keys, last)
		}
	}
	return keys
}

func partKey(key string, part int) string {
	if part == 1 {
		return key
	}
	return key + "__" + strconv.Itoa(part)
}

func escape(value string) string {
	var out strings.Builder
	for _, b := range []byte(value) {
		if 'a' <= b && b <= 'z' || '0' <= b && b <= '9' || b == '-' {
			out.WriteByte(b)
		} else {
			fmt.Fprintf(&out, "__%02x", b)
		}
	}
	return out.String()
}

func unescape(value string) string {
	if !strings.Contains(value, "__") {
		return value
	}
	return escapedByte.ReplaceAllStringFunc(value, func(escaped string) string {
		b, _ := hex.DecodeString(escaped[2:]) // the pattern admits only hexadecimal digits
		return string(b)
	})
}
