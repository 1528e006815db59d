package gce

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

// A tag is stored as the label of the same key. A value that label rules allow is stored as it is, so
// that people can label a VM by hand. In any other, each byte but a-z, 0-9 and "-" becomes "__" and two
// hexadecimal digits. What exceeds one label continues in KEY__2, KEY__3 and so on.
//
// Running VMs carry this format. Another would have to use other keys, and go on reading these.
const (
	reservedPrefix = "remuda-"
	maxLabelLength = 63
	maxUserLabels  = 48 // of 64
	maxLabelParts  = 9
)

var (
	labelKeyPattern   = regexp.MustCompile(`^[\p{Ll}\p{Lo}][\p{Ll}\p{Lo}\p{N}_-]{0,62}$`)
	labelValuePattern = regexp.MustCompile(`^[\p{Ll}\p{Lo}\p{N}_-]{0,63}$`)
	plainValue        = regexp.MustCompile(`^[a-z0-9_-]*$`)
	escapedByte       = regexp.MustCompile(`__[0-9a-f]{2}`)
)

func toLabels(tags map[string]string) (map[string]string, error) {
	labels := make(map[string]string, len(tags))
	for key, value := range tags {
		rest := escape(value)
		if len(rest) > maxLabelParts*maxLabelLength {
			return nil, sdk.Errorf(sdk.Invalid, "%s %q is too long for %d labels; shorten it", key, value, maxLabelParts)
		}
		for part := 1; part == 1 || rest != ""; part++ {
			if !labelKeyPattern.MatchString(partKey(key, part)) {
				return nil, sdk.Errorf(sdk.Invalid, "tag %q cannot be a label's key; use lowercase letters, digits and dashes", key)
			}
			size := min(len(rest), maxLabelLength)
			labels[partKey(key, part)], rest = rest[:size], rest[size:]
		}
	}
	return labels, nil
}

func toTags(labels map[string]string) map[string]string {
	tags := make(map[string]string, len(labels))
	var continuations []string
	for key, value := range labels {
		for _, next := range continuationsOf(labels, key) {
			value += labels[next]
			continuations = append(continuations, next)
		}
		tags[key] = unescape(value)
	}
	for _, key := range continuations {
		delete(tags, key)
	}
	return tags
}

// withTags returns the labels with these tags set, and no remains of their former values.
func withTags(labels, tags map[string]string) (map[string]string, error) {
	added, err := toLabels(tags)
	if err != nil {
		return nil, err
	}
	merged := make(map[string]string, len(labels)+len(added))
	maps.Copy(merged, labels)
	for key := range tags {
		for _, stale := range continuationsOf(labels, key) {
			delete(merged, stale)
		}
	}
	maps.Copy(merged, added)
	return merged, nil
}

// labelFilter needs no quoting of its own: toLabels lets through no character that means anything in a filter.
func labelFilter(labels map[string]string) string {
	var terms []string
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if labels[key] != "" {
			terms = append(terms, fmt.Sprintf(`(labels.%s = "%s")`, key, labels[key]))
		}
	}
	return strings.Join(terms, " AND ")
}

func continuationsOf(labels map[string]string, key string) []string {
	var keys []string
	for last := key; len(labels[last]) == maxLabelLength; {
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
	if plainValue.MatchString(value) && !escapedByte.MatchString(value) {
		return value
	}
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
