package gcefake

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const maxResults = 500

type page[T any] struct {
	Items         []T    `json:"items,omitempty"`
	NextPageToken string `json:"nextPageToken,omitempty"`
}

// paginate takes items in the order of their keys. A token holds the last key sent, after "+" when
// items come next and "-" when an empty page does.
func paginate[T any](c *Cloud, r *request, items []T, key func(T) string) (page[T], *refusal) {
	size, _ := strconv.Atoi(r.URL.Query().Get("maxResults"))
	if size > maxResults {
		return page[T]{}, invalid("maxResults is %d; the limit is %d", size, maxResults)
	}
	size = min(cmp.Or(size, maxResults), cmp.Or(c.options.PageSize, maxResults))
	token := cmp.Or(r.URL.Query().Get("pageToken"), "-")
	if token[0] == '-' && c.options.PageSize > 0 {
		return page[T]{NextPageToken: "+" + token[1:]}, nil
	}
	items = slices.DeleteFunc(items, func(item T) bool { return key(item) <= token[1:] })
	if len(items) <= size {
		return page[T]{Items: items}, nil
	}
	return page[T]{items[:size], "-" + key(items[size-1])}, nil
}

var termPattern = regexp.MustCompile(`^([\w.-]+) (!?=) (?:"([^"\\]*)"|(\w+))$`)

// parseFilter understands comparisons joined by AND, on fields that have one of the prefixes.
func parseFilter(r *request, prefixes ...string) (func(fields map[string]string) bool, *refusal) {
	var terms [][]string
	if filter := r.URL.Query().Get("filter"); filter != "" {
		for text := range strings.SplitSeq(filter, " AND ") {
			term := termPattern.FindStringSubmatch(strings.TrimSuffix(strings.TrimPrefix(text, "("), ")"))
			if term == nil || !slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(term[1], p) }) {
				return nil, invalid("bad filter %q", filter)
			}
			terms = append(terms, term)
		}
	}
	return func(fields map[string]string) bool {
		return !slices.ContainsFunc(terms, func(term []string) bool { return (fields[term[1]] == term[3]+term[4]) != (term[2] == "=") })
	}, nil
}

func (c *Cloud) pageOfVMs(r *request) (page[*wireVM], *refusal) {
	selects, refused := parseFilter(r, "labels.")
	if refused != nil {
		return page[*wireVM]{}, refused
	}
	var found []*wireVM
	for _, m := range c.machines {
		vm := m.asOf(c.now.Add(-c.options.ListLag))
		if vm == nil || c.unreachable[m.zone] || r.zone != "" && r.zone != m.zone {
			continue
		}
		fields := map[string]string{}
		for key, value := range vm.Labels {
			fields["labels."+key] = value
		}
		if selects(fields) {
			found = append(found, vm)
		}
	}
	slices.SortFunc(found, func(a, b *wireVM) int { return strings.Compare(a.SelfLink, b.SelfLink) })
	return paginate(c, r, found, func(vm *wireVM) string { return vm.SelfLink })
}

func (c *Cloud) list(r *request) (any, *refusal) { return c.pageOfVMs(r) }

func (c *Cloud) aggregatedList(r *request) (any, *refusal) {
	type scope struct {
		Instances []*wireVM `json:"instances,omitempty"`
		Warning   *problem  `json:"warning,omitempty"`
	}
	vms, refused := c.pageOfVMs(r)
	reply := struct {
		Items         map[string]scope `json:"items,omitempty"`
		NextPageToken string           `json:"nextPageToken,omitempty"`
		Unreachables  []string         `json:"unreachables,omitempty"`
	}{Items: map[string]scope{}, NextPageToken: vms.NextPageToken}
	for _, zone := range zones {
		// Only the first page, which may hold nothing else, tells of an unreachable zone.
		if c.unreachable[zone] && !r.URL.Query().Has("pageToken") {
			reply.Unreachables = append(reply.Unreachables, "zones/"+zone)
		}
		if len(vms.Items) > 0 {
			reply.Items["zones/"+zone] = scope{Warning: &problem{Code: "NO_RESULTS_ON_PAGE"}}
		}
	}
	for _, vm := range vms.Items {
		key := "zones/" + path.Base(vm.Zone)
		reply.Items[key] = scope{Instances: append(reply.Items[key].Instances, vm)}
	}
	return reply, refused
}
