package gce

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/remuda/remuda/sdk/instance"
)

const (
	reservedPrefix = "remuda-"
	maxLabels      = 64
	maxUserLabels  = 48
)

var (
	labelKeyPattern   = regexp.MustCompile(`^[\p{Ll}\p{Lo}][\p{Ll}\p{Lo}\p{N}_-]{0,62}$`)
	labelValuePattern = regexp.MustCompile(`^[\p{Ll}\p{Lo}\p{N}_-]{0,63}$`)
)

// codec is the format that running VMs carry. Another would have to use other keys, and go on reading these.
var codec = instance.LabelCodec{Key: labelKeyPattern, Plain: regexp.MustCompile(`^[a-z0-9_-]*$`), MaxLength: 63}

// labelFilter needs no quoting of its own: the codec lets through no character that means anything in a filter.
func labelFilter(labels map[string]string) string {
	var terms []string
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if labels[key] != "" {
			terms = append(terms, fmt.Sprintf(`(labels.%s = "%s")`, key, labels[key]))
		}
	}
	return strings.Join(terms, " AND ")
}
