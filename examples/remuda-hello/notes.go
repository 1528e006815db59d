package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"time"
)

const (
	maxNoteBytes = 64 << 10
	// A request tries the members in turn for storePatience, and gives each memberPatience.
	storePatience, memberPatience = 25 * time.Second, 2 * time.Second
)

// etcd is the client URLs of a cluster's members, which are reached through their JSON gateway.
type etcd []string

type note struct {
	Key   []byte `json:"key"`
	Value []byte `json:"value,omitempty"`
}

func (e etcd) route(mux *http.ServeMux) {
	mux.HandleFunc("PUT /notes/{name}", func(w http.ResponseWriter, r *http.Request) {
		text, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxNoteBytes))
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
		} else if _, err := e.call(r.Context(), "put", note{[]byte(r.PathValue("name")), text}); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		} else {
			fmt.Fprintln(w, greeting())
		}
	})
	mux.HandleFunc("GET /notes/{name}", func(w http.ResponseWriter, r *http.Request) {
		switch found, err := e.call(r.Context(), "range", note{Key: []byte(r.PathValue("name"))}); {
		case err != nil:
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		case len(found) == 0:
			http.NotFound(w, r)
		default:
			w.Header().Set("Content-Type", "text/plain; charset=utf-8")
			fmt.Fprintf(w, "%s\n", found[0].Value)
		}
	})
}

// call goes on to the next member if one fails, as any client of a quorum must: one is down while it is replaced.
func (e etcd) call(ctx context.Context, method string, request note) ([]note, error) {
	ctx, cancel := context.WithTimeout(ctx, storePatience)
	defer cancel()
	for i := rand.IntN(len(e)); ; i++ {
		found, err := ask(ctx, e[i%len(e)]+"/v3/kv/"+method, request)
		if err == nil || ctx.Err() != nil {
			return found, err
		}
		time.Sleep(20 * time.Millisecond)
	}
}

func ask(ctx context.Context, url string, request note) ([]note, error) {
	ctx, cancel := context.WithTimeout(ctx, memberPatience)
	defer cancel()
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(post)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answers %s", url, response.Status)
	}
	var reply struct{ KVs []note }
	err = json.NewDecoder(response.Body).Decode(&reply)
	return reply.KVs, err
}
