package hetznerfake

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
)

var (
	labelKeyPattern   = regexp.MustCompile(`^([^\W_][-.a-zA-Z0-9]{0,252}/)?[^\W_]([-.\w]{0,61}[^\W_])?$`)
	labelValuePattern = regexp.MustCompile(`^$|^[^\W_]([-.\w]{0,61}[^\W_])?$`)
)

func checkLabels(labels map[string]string) *refusal {
	for key, value := range labels {
		if !labelKeyPattern.MatchString(key) || !labelValuePattern.MatchString(value) || strings.HasPrefix(key, "hetzner.cloud/") {
			return invalid("labels", key+"="+value+" is not a label").objecting()
		}
	}
	return nil
}

// parseSelector knows only terms of the form KEY=VALUE.
func parseSelector(text string) (map[string]string, *refusal) {
	wanted := map[string]string{}
	for term := range strings.SplitSeq(text, ",") {
		if key, value, ok := strings.Cut(term, "="); ok {
			wanted[key] = value
		} else if text != "" {
			return nil, invalid("label_selector", "cannot read "+term).objecting()
		}
	}
	return wanted, checkLabels(wanted)
}

func selects(wanted, labels map[string]string) bool {
	return lo.EveryBy(lo.Entries(wanted), func(e lo.Entry[string, string]) bool { return lo.HasKey(labels, e.Key) && labels[e.Key] == e.Value })
}

// page takes items in the order of their IDs. It gives them newest first unless asked otherwise, since no order is promised.
func page[T any](c *Cloud, r *call, key string, items []T, render func(T) object) (object, *refusal) {
	query := r.URL.Query()
	number, numberErr := strconv.Atoi(cmp.Or(query.Get("page"), "1"))
	size, sizeErr := strconv.Atoi(cmp.Or(query.Get("per_page"), "25"))
	if numberErr != nil || sizeErr != nil || number < 1 || size < 1 || size > 50 {
		return nil, invalid("page", "no such page").objecting()
	}
	size = min(size, cmp.Or(c.options.PageSize, size))
	switch query.Get("sort") {
	case "id", "id:asc":
	case "", "id:desc":
		items = slices.Clone(items)
		slices.Reverse(items)
	default:
		return nil, invalid("sort", "only IDs are sorted here").objecting()
	}
	last := max((len(items)+size-1)/size, 1)
	paging := object{"page": number, "per_page": size, "last_page": last, "total_entries": len(items), "previous_page": nil, "next_page": nil}
	if number > 1 {
		paging["previous_page"] = number - 1
	}
	if number < last {
		paging["next_page"] = number + 1
	}
	shown := lo.Map(lo.Slice(items, (number-1)*size, number*size), func(item T, _ int) object { return render(item) })
	return object{key: shown, "meta": object{"pagination": paging}}, nil
}

func (c *Cloud) listServers(r *call) (object, *refusal) {
	wanted, refused := parseSelector(r.URL.Query().Get("label_selector"))
	if refused != nil {
		return nil, refused
	}
	return page(c, r, "servers", lo.Filter(c.living(), func(s *Server, _ int) bool {
		return selects(wanted, s.Labels) && cmp.Or(r.URL.Query().Get("name"), s.Name) == s.Name && c.now.Sub(s.Created) >= c.options.ListLag
	}), c.renderServer)
}
