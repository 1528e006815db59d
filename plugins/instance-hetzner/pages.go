package hetzner

import (
	"errors"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
)

const (
	maxPageSize = 50
	maxRetreats = 20
)

var byID = []string{"id:asc"}

// everyPage reads a list that is sorted by ID. Pages are counted from the list's start, so a deletion between two
// of them would hide an item that still exists. Each page therefore overlaps the last, and one that begins beyond
// all that has been read is given up for an earlier one.
func everyPage[T any](fetch func(hcloud.ListOpts) ([]T, *hcloud.Response, error), idOf func(T) int64) ([]T, error) {
	var all []T
	var highest int64
	seen := map[int64]bool{}
	for page, retreats := pageFrom(0), 0; ; {
		items, reply, err := fetch(page)
		if err != nil {
			return nil, err
		}
		paging := reply.Meta.Pagination
		if paging == nil {
			return nil, errors.New("the reply is not a page of a list; check the endpoint")
		}
		start := (page.Page - 1) * page.PerPage
		chosen := paging.PerPage == page.PerPage // pages cannot be made to overlap if Hetzner sets their size
		if chosen && start > 0 && (len(items) == 0 || idOf(items[0]) > highest) {
			if retreats++; retreats > maxRetreats {
				return nil, errors.New("the list keeps shrinking while it is read")
			}
			page = pageFrom(max(start-maxPageSize/2, 0))
			continue
		}
		for _, item := range items {
			if id := idOf(item); !seen[id] {
				all, seen[id], highest = append(all, item), true, max(highest, id)
			}
		}
		switch {
		case paging.NextPage == 0:
			return all, nil
		case chosen:
			page = pageFrom(start + page.PerPage - 1)
		default:
			page.Page = paging.NextPage
		}
	}
}

// pageFrom returns the page that holds the item at an index and reaches the furthest beyond it.
func pageFrom(index int) (best hcloud.ListOpts) {
	for size := maxPageSize; size > 0; size-- {
		if page := index/size + 1; page*size > best.Page*best.PerPage {
			best = hcloud.ListOpts{Page: page, PerPage: size}
		}
	}
	return best
}
