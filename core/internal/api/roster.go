package api

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/remuda/remuda/core/internal/access"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/pause"
	"github.com/remuda/remuda/core/internal/secretfile"
)

const (
	rosterPath    = "/cores/v1/tokens"
	rosterVersion = 1
	// A follower asks the leader every rosterInterval, and when it meets a new token no sooner than rosterGap after the last time.
	rosterInterval = time.Second
	rosterGap      = 50 * time.Millisecond
	rosterTimeout  = 2 * time.Second
	// rosterTrust is how long a follower goes by its copy while some core leads and cannot be asked. It outlasts a failover.
	rosterTrust = time.Minute
)

// rosterFile is the named tokens' hashes, as cores keep and exchange them.
type rosterFile struct {
	Version int            `json:"version"`
	Tokens  []access.Token `json:"tokens"`
	// Unchanged stands in for the tokens, in an answer to a core that has them.
	Unchanged bool `json:"unchanged,omitempty"`
}

// roster is a core's copy of the named tokens. Only the leader can read the ledger, so a follower fetches them from
// it, and keeps them on disk in order to let readers in while no core leads.
type roster struct {
	server *Server
	path   string
	due    chan struct{}

	mu     sync.Mutex
	tokens []access.Token
	// outOfTouch says why the leader cannot be asked, as has been so since a time.
	outOfTouch error
	since      time.Time
	// first is closed when the first attempt to fetch has ended, and next when one that has yet to begin has.
	first, next chan struct{}
}

func newRoster(server *Server, dataDir string) (*roster, error) {
	r := &roster{server: server, due: make(chan struct{}, 1), next: make(chan struct{})}
	if r.first = r.next; dataDir == "" {
		return r, nil
	}
	r.path = filepath.Join(dataDir, "tokens.json")
	var kept rosterFile
	text, err := os.ReadFile(r.path)
	if err == nil {
		err = json.Unmarshal(text, &kept)
	}
	switch {
	case kept.Version > rosterVersion:
		return nil, fmt.Errorf("%s has version %d, from a newer remuda; upgrade this one, or delete the file", r.path, kept.Version)
	case err == nil:
		r.tokens = kept.Tokens
	case !errors.Is(err, fs.ErrNotExist):
		server.log.Warn("the copy of the named tokens cannot be read, so they work only once a core leads", "file", r.path, "error", err)
	}
	return r, nil
}

// current returns the tokens as this core knows them. At its start that waits for one try at the leader,
// since tokens may have been revoked while it was down.
func (r *roster) current(ctx context.Context) ([]access.Token, error) { return r.after(ctx, r.first) }

// fresh is current after a new try at the leader.
func (r *roster) fresh(ctx context.Context) ([]access.Token, error) {
	r.mu.Lock()
	next := r.next
	r.mu.Unlock()
	r.hurry()
	return r.after(ctx, next)
}

func (r *roster) hurry() {
	select {
	case r.due <- struct{}{}:
	default:
	}
}

func (r *roster) after(ctx context.Context, attempt <-chan struct{}) ([]access.Token, error) {
	if tokens, err := r.server.backend.Tokens(); err == nil {
		return tokens, nil
	}
	select {
	case <-attempt:
	case <-ctx.Done():
		return nil, fleet.Refuse(fleet.ErrUnavailable, "this core has yet to learn the named tokens")
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.outOfTouch != nil && time.Since(r.since) > rosterTrust {
		return nil, fleet.Refuse(fleet.ErrUnavailable, "this core cannot ask the leader which tokens hold, so it takes only its own; its log says why. Try another core")
	}
	return r.tokens, nil
}

// follow keeps the copy up to date until ctx ends.
func (r *roster) follow(ctx context.Context) {
	for ctx.Err() == nil {
		r.mu.Lock()
		ended, held := r.next, r.tokens
		r.next = make(chan struct{})
		r.mu.Unlock()
		r.fetch(ctx, held)
		close(ended)

		pause.For(ctx, rosterGap)
		select {
		case <-r.due:
		case <-time.After(rosterInterval - rosterGap):
		case <-ctx.Done():
		}
	}
}

func (r *roster) fetch(ctx context.Context, held []access.Token) {
	ctx, cancel := context.WithTimeout(ctx, rosterTimeout)
	defer cancel()
	tokens, err := r.server.backend.Tokens()
	if err != nil {
		tokens, err = r.ask(ctx, held)
	}
	changed := err == nil && !fleet.SameJSON(List(tokens), List(held))
	r.mu.Lock()
	if changed {
		r.tokens = tokens
	}
	if err != nil && r.outOfTouch == nil {
		r.since = time.Now()
		if len(held) > 0 {
			r.server.log.Warn("the leader cannot be asked which tokens hold", "error", err)
		}
	}
	r.outOfTouch = err
	r.mu.Unlock()
	if changed && r.path != "" {
		if err := secretfile.Write(r.path, func(w io.Writer) error {
			return json.NewEncoder(w).Encode(rosterFile{Version: rosterVersion, Tokens: tokens})
		}); err != nil {
			r.server.log.Warn("the copy of the named tokens cannot be saved", "error", err)
		}
	}
}

// ask returns the leader's tokens. With no leader none can be revoked, so those that are held still stand.
func (r *roster) ask(ctx context.Context, held []access.Token) ([]access.Token, error) {
	leader, err := r.server.backend.Leader(ctx)
	if err != nil || leader == "" {
		return held, nil //nolint:nilerr // as above
	}
	client, err := r.server.clientOf(leader)
	if err != nil {
		return nil, err
	}
	var answer rosterFile
	_, err = client.exchange(ctx, request{method: http.MethodGet, path: rosterPath, query: url.Values{"held": {digestOf(held)}}}, &answer)
	switch {
	case errors.Is(err, access.ErrUnauthorized):
		return nil, errForeignToken
	case err == nil && answer.Version > rosterVersion:
		return nil, errors.New("its list is in a newer format; upgrade this core")
	case answer.Unchanged:
		return held, nil
	}
	return answer.Tokens, err
}

func (r *roster) serve(w http.ResponseWriter, request *http.Request) {
	tokens, err := r.server.backend.Tokens()
	if request.URL.Query().Get("held") == digestOf(tokens) {
		answer(w, rosterFile{Version: rosterVersion, Unchanged: true}, err)
		return
	}
	answer(w, rosterFile{Version: rosterVersion, Tokens: tokens}, err)
}

func digestOf(tokens []access.Token) string {
	return fmt.Sprintf("%x", sha256.Sum256(fleet.AsJSON(List(tokens))))
}
