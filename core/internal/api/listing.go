package api

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"iter"
	"net/http"
	"slices"
	"strconv"

	"github.com/samber/lo/it"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/jsonstream"
)

// maxLimit bounds a page, which is held whole because its header says where the next begins.
const maxLimit = 1000

// listing is what a request for nodes or instances asks for.
type listing struct {
	fleet.Query
	// limit is zero for all.
	limit int
}

func parseListing(r *http.Request) (l listing, err error) {
	query := r.URL.Query()
	l.Query = fleet.Query{Group: query.Get("group"), ID: query.Get("id"), Address: query.Get("address")}
	if l.limit, err = parseLimit(r); err != nil {
		return l, err
	}
	if after := query.Get("after"); after != "" {
		text, err := base64.RawURLEncoding.DecodeString(after)
		if err != nil || json.Unmarshal(text, &l.After) != nil || l.After == nil {
			return l, fleet.Refuse(fleet.ErrInvalid, "the parameter after must be the %s header of an earlier answer, not %.80q", nextHeader, after)
		}
	}
	return l, nil
}

// parseLimit returns zero for a request that has none.
func parseLimit(r *http.Request) (int, error) {
	query := r.URL.Query()
	limit, err := strconv.Atoi(query.Get("limit"))
	if query.Has("limit") && (err != nil || limit < 1 || limit > maxLimit) {
		return 0, fleet.Refuse(fleet.ErrInvalid, "the parameter limit must be a number from 1 to %d; leave it out for all", maxLimit)
	}
	return limit, nil
}

// page returns the first items, and says in a header where to go on if there are more.
func page[T interface{ Cursor() fleet.Cursor }](w http.ResponseWriter, items iter.Seq[T], limit int) iter.Seq[T] {
	if limit == 0 {
		return items
	}
	var first []T
	for item := range items {
		if len(first) == limit {
			w.Header().Set(nextHeader, base64.RawURLEncoding.EncodeToString(fleet.AsJSON(first[limit-1].Cursor())))
			break
		}
		first = append(first, item)
	}
	return slices.Values(first)
}

func (s *Server) nodes(w http.ResponseWriter, r *http.Request) {
	asked, err := parseListing(r)
	if err != nil {
		writeError(w, err)
		return
	}
	caller := callerOf(r)
	seen := it.Filter(s.backend.SelectNodes(asked.Query), func(node fleet.Node) bool { return caller.Sees(node.Group) })
	answerList(w, page(w, seen, asked.limit))
}

func (s *Server) group(w http.ResponseWriter, r *http.Request) {
	asked, listingErr := parseListing(r)
	onlyExceptions, flagErr := boolParameter(r, "exceptions")
	if err := cmp.Or(listingErr, flagErr); err != nil {
		writeError(w, err)
		return
	}
	group, instances, err := s.backend.SelectInstances(r.PathValue("name"), asked.Query)
	if err != nil {
		writeError(w, err)
		return
	}
	if onlyExceptions {
		instances = it.Filter(instances, fleet.InstanceStatus.IsException)
	}
	group.Intents = List(group.Intents)
	answerObject(w, callerOf(r).Group(group), "instances", page(w, instances, asked.limit))
}

func answerList[T any](w http.ResponseWriter, items iter.Seq[T]) {
	w.Header().Set("Content-Type", "application/json")
	_ = jsonstream.List(w, items) // it fails only when the client has gone
}

func answerObject[Head, T any](w http.ResponseWriter, head Head, field string, items iter.Seq[T]) {
	w.Header().Set("Content-Type", "application/json")
	_ = jsonstream.Object(w, head, field, items) // likewise
}
