package hetznerfake

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
)

// object is JSON that is written out by hand, so that the client's own types are not what it is tested with.
type object map[string]any

// call is a request that is being served.
type call struct {
	*http.Request
	route string
	body  []byte
	fault Fault
}

func (r *call) id() int64 {
	id, _ := strconv.ParseInt(r.PathValue("id"), 10, 64)
	return id
}

// refusal is an error, in a reply or in an action.
type refusal struct {
	status        int
	code, message string
	details       object
	// objection marks what a client should never have sent.
	objection bool
}

func refuse(status int, code, format string, args ...any) *refusal {
	return &refusal{status: status, code: code, message: fmt.Sprintf(format, args...)}
}

func invalid(field, message string) *refusal {
	refused := refuse(http.StatusUnprocessableEntity, "invalid_input", "invalid input in field '%s'", field)
	refused.details = object{"fields": []object{{"name": field, "messages": []string{message}}}}
	return refused
}

func notFound(what string) *refusal {
	return refuse(http.StatusNotFound, "not_found", "%s not found", what)
}

func (r *refusal) objecting() *refusal {
	r.objection = true
	return r
}

func decode[T any](r *call) (body T, _ *refusal) {
	decoder := json.NewDecoder(bytes.NewReader(r.body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&body); err != nil {
		return body, refuse(http.StatusBadRequest, "json_error", "%v", err).objecting()
	}
	return body, nil
}

type handler func(*Cloud, *call) (object, *refusal)

func handlers() map[string]handler {
	all := map[string]handler{
		"GET /actions":              (*Cloud).listActions,
		"GET /servers":              (*Cloud).listServers,
		"POST /servers":             (*Cloud).createServer,
		"GET /servers/{id}":         onServer((*Cloud).getServer),
		"PUT /servers/{id}":         onServer((*Cloud).updateServer),
		"DELETE /servers/{id}":      onServer(unlocked((*Cloud).deleteServer)),
		"GET /servers/{id}/actions": onServer((*Cloud).listServerActions),

		"POST /servers/{id}/actions/attach_to_network": onServer(unlocked((*Cloud).attachToNetwork)),
		"POST /servers/{id}/actions/poweron":           onServer(unlocked((*Cloud).powerOn)),
		"POST /servers/{id}/actions/poweroff":          onServer(unlocked((*Cloud).powerOff)),
		"POST /servers/{id}/actions/shutdown":          onServer(unlocked((*Cloud).shutDown)),
		"POST /servers/{id}/actions/reset":             onServer(unlocked((*Cloud).reset)),

		"POST /load_balancers/{id}/actions/add_target":    onTarget((*Cloud).addTarget),
		"POST /load_balancers/{id}/actions/remove_target": onTarget((*Cloud).removeTarget),
		"POST /volumes/{id}/actions/attach":               (*Cloud).attachVolume,
		"POST /placement_groups":                          (*Cloud).createPlacementGroup,
		"PUT /primary_ips/{id}":                           (*Cloud).updatePrimaryIP,
	}
	for _, kind := range kinds {
		all["GET /"+string(kind)+"s"], all["GET /"+string(kind)+"s/{id}"] = kind.list, kind.get
	}
	return all
}

func (c *Cloud) routes() http.Handler {
	mux := http.NewServeMux()
	for route, handle := range handlers() {
		mux.HandleFunc(strings.Replace(route, " ", " /v1", 1), func(w http.ResponseWriter, r *http.Request) {
			body, err := io.ReadAll(r.Body)
			if err != nil {
				return // the caller has gone
			}
			call := &call{Request: r, route: route, body: body, fault: c.takeFault(route)}
			if call.fault.Before != nil {
				call.fault.Before()
			}
			status, reply := c.serve(call, handle, w.Header())
			if call.fault.Hang {
				select {
				case <-r.Context().Done():
				case <-c.ended:
				}
			}
			if call.fault.Hang || call.fault.LoseReply {
				panic(http.ErrAbortHandler)
			}
			w.WriteHeader(status)
			_, _ = w.Write(reply)
		})
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		defer c.enter()()
		c.violations = append(c.violations, "no such route: "+r.Method+" "+r.URL.Path)
		w.WriteHeader(http.StatusNotImplemented)
	})
	return mux
}

func (c *Cloud) serve(r *call, handle handler, header http.Header) (status int, reply []byte) {
	defer c.enter()()
	defer func() { c.requests = append(c.requests, Request{c.now, r.route, status}) }()
	result, refused := c.dispatch(r, handle)
	status = http.StatusOK
	if r.Method == http.MethodPost {
		status = http.StatusCreated
	}
	if refused != nil && refused.code == "" {
		header.Set("Content-Type", "text/html")
		header.Set("Location", r.URL.String()) // for a status that redirects
		return refused.status, []byte("<h1>A proxy's page</h1>")
	}
	if refused != nil {
		status, result = refused.status, object{"error": object{"code": refused.code, "message": refused.message, "details": refused.details}}
		if refused.objection {
			c.violations = append(c.violations, fmt.Sprintf("%s: %s %v", r.route, refused.message, refused.details))
		}
	}
	reply, err := json.Marshal(result)
	if err == nil {
		err = c.description.checkReply(r.route, status, reply)
	}
	if err != nil {
		c.violations = append(c.violations, fmt.Sprintf("%s: its own reply: %v", r.route, err))
	}
	header.Set("Content-Type", "application/json")
	header.Set("X-Correlation-Id", strconv.Itoa(len(c.requests)))
	c.allowance.report(c.now, header)
	return status, reply
}

func (c *Cloud) dispatch(r *call, handle handler) (object, *refusal) {
	if err := c.description.checkRequest(r); err != nil {
		return nil, refuse(http.StatusBadRequest, "invalid_input", "%v", err).objecting()
	}
	switch {
	case !c.allowance.take(c.now, 1):
		return nil, refuse(http.StatusTooManyRequests, "rate_limit_exceeded", "limit of %d requests per hour reached", c.allowance.limit)
	case !slices.Contains([]string{"Bearer " + Token, "Bearer " + OtherToken}, r.Header.Get("Authorization")):
		return nil, refuse(http.StatusUnauthorized, "unauthorized", "unable to authenticate")
	case r.fault.Status == 0:
		return handle(c, r)
	case r.fault.Done:
		_, _ = handle(c, r)
	}
	return nil, refuse(r.fault.Status, r.fault.Code, "injected fault")
}

// RoundTrip serves a request without a socket.
func (c *Cloud) RoundTrip(request *http.Request) (reply *http.Response, err error) {
	defer func() {
		if cause := recover(); cause == http.ErrAbortHandler { //nolint:errorlint // it is the panic's own value
			err = io.ErrUnexpectedEOF
		} else if cause != nil {
			panic(cause)
		}
	}()
	served, recorder := request.Clone(request.Context()), httptest.NewRecorder()
	if served.Body == nil {
		served.Body = http.NoBody
	}
	defer served.Body.Close()
	c.handler.ServeHTTP(recorder, served)
	return recorder.Result(), nil
}
