package hetzner

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/remuda/remuda/sdk"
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

// Tag reads the labels and writes them all back, which is the only way to change one.
func (p *provider) Tag(ctx context.Context, id string, tags map[string]string) error {
	server, err := p.api.server(ctx, id)
	if err != nil {
		return err
	}
	if server == nil {
		return sdk.Errorf(sdk.Invalid, "there is no server with the ID %q; `hcloud server list` shows them", id)
	}
	labels, err := codec.Labels(server.Labels, tags)
	if err != nil {
		return err
	}
	_, _, err = p.api.Server.Update(ctx, server, hcloud.ServerUpdateOpts{Labels: labels})
	return classify(err, "labelling server %s", server.Name)
}
