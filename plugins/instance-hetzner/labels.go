package hetzner

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/remuda/remuda/sdk/instance"
)

// networkLabel holds the ID of the network that gives a server its address. It is no tag.
const networkLabel = "remuda-network"

// codec is the format that running servers carry. Another would have to use other keys, and go on reading these.
var codec = instance.LabelCodec{
	Key:              regexp.MustCompile(`^([a-zA-Z0-9]([-.a-zA-Z0-9]{0,251}[a-zA-Z0-9])?/)?[a-zA-Z0-9]([-_.a-zA-Z0-9]{0,61}[a-zA-Z0-9])?$`),
	Plain:            regexp.MustCompile(`^([a-zA-Z0-9]([-_.a-zA-Z0-9]*[a-zA-Z0-9])?)?$`),
	MaxLength:        63,
	AlphanumericEnds: true,
}

// selector needs no quoting: the codec lets through no character that means anything in one.
func selector(labels map[string]string) string {
	var terms []string
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if labels[key] != "" {
			terms = append(terms, key+"="+labels[key])
		}
	}
	return strings.Join(terms, ",")
}
