package api

import (
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/registry"
)

// stallTimeout is how long a stream waits for its reader, and a reader for its stream.
const stallTimeout = 30 * time.Second

func (s *Server) events(w http.ResponseWriter, r *http.Request) {
	if after := r.URL.Query().Get("after"); after != "" && !registry.IsEventID(after) {
		writeError(w, fleet.Refuse(fleet.ErrInvalid, "the parameter after must be an earlier event's id, not %.80q", after))
		return
	}
	chooseBy("follow", chooseBy("leader", refuseForwardedStream, s.streamEvents), s.watchable(s.listEvents))(w, r)
}

func refuseForwardedStream(w http.ResponseWriter, _ *http.Request) {
	writeError(w, fleet.Refuse(fleet.ErrInvalid, "a stream is not forwarded to the leader; leave out follow or leader"))
}

func (s *Server) listEvents(w http.ResponseWriter, r *http.Request) {
	answerList(w, slices.Values(s.eventsFor(r)))
}

// streamEvents writes one event a line, and an empty line as a sign of life. It pulls from the backend
// at the reader's speed, so nothing queues for a reader that stalls.
func (s *Server) streamEvents(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/x-ndjson")
	stream, encoder := http.NewResponseController(w), json.NewEncoder(w)

	// Gossip can deliver an event after a newer one, so the last ID sent does not say which are new.
	var sent map[string]bool
	for cursor, _ := s.changes.now(); r.Context().Err() == nil; cursor = s.changes.await(r.Context(), cursor, evenly) {
		if stream.SetWriteDeadline(time.Now().Add(stallTimeout)) != nil {
			return
		}
		kept := make(map[string]bool, len(sent))
		for _, event := range s.eventsFor(r) {
			if kept[event.ID] = true; !sent[event.ID] && encoder.Encode(event) != nil {
				return
			}
		}
		sent = kept
		if _, err := io.WriteString(w, "\n"); err != nil || stream.Flush() != nil {
			return
		}
	}
}

// eventsFor returns the events that a request asks for, and that its caller sees. A group has those from
// before its renames too.
func (s *Server) eventsFor(r *http.Request) []fleet.Event {
	query, caller := r.URL.Query(), callerOf(r)
	group := query.Get("group")
	events := s.backend.Events(query.Get("after"))
	if group == "" && !caller.Limited() {
		return events
	}
	names := s.names()
	return caller.Events(slices.DeleteFunc(events, func(event fleet.Event) bool {
		return group != "" && event.Group != group && names.Now(event.Group, event.Tag) != group
	}), names)
}
