package gcefake

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// request is a call that has passed the checks common to all methods.
type request struct {
	*http.Request
	zone, region string
	body         []byte
	fault        Fault
}

// home is the zone or region that keeps the request's operation.
func (r *request) home() string { return cmp.Or(r.region, r.zone) }

// decode cannot fail, since the body has been checked against its schema.
func decode[T any](r *request) (body T) {
	_ = json.Unmarshal(r.body, &body)
	return body
}

// refusal is an error, in a reply or in an operation.
type refusal struct {
	status          int
	reason, message string
}

func refuse(status int, reason, format string, args ...any) *refusal {
	return &refusal{status, reason, fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) *refusal {
	return refuse(http.StatusBadRequest, "invalid", format, args...)
}

func notFound(what string) *refusal {
	return refuse(http.StatusNotFound, "notFound", "no such resource: %s", what)
}

type route struct {
	permission string
	handle     func(*Cloud, *request) (any, *refusal)
}

var routes = map[string]route{
	"instances.aggregatedList":        {"compute.instances.list", (*Cloud).aggregatedList},
	"instances.list":                  {"compute.instances.list", (*Cloud).list},
	"instances.get":                   {"compute.instances.get", (*Cloud).get},
	"instances.insert":                {"compute.instances.create", (*Cloud).insert},
	"instances.bulkInsert":            {"compute.instances.create", (*Cloud).bulkInsert},
	"instances.delete":                {"compute.instances.delete", (*Cloud).delete},
	"instances.setLabels":             {"compute.instances.setLabels", (*Cloud).setLabels},
	"instances.setDiskAutoDelete":     {"compute.instances.setDiskAutoDelete", (*Cloud).setDiskAutoDelete},
	"instances.setMetadata":           {"compute.instances.setMetadata", (*Cloud).setMetadata},
	"instances.stop":                  {"compute.instances.stop", (*Cloud).stop},
	"instances.start":                 {"compute.instances.start", (*Cloud).start},
	"instances.suspend":               {"compute.instances.suspend", (*Cloud).suspend},
	"instances.resume":                {"compute.instances.resume", (*Cloud).resume},
	"instances.reset":                 {"compute.instances.reset", (*Cloud).reset},
	"instances.getSerialPortOutput":   {"compute.instances.getSerialPortOutput", (*Cloud).getSerialPortOutput},
	"zoneOperations.get":              {"compute.zoneOperations.get", (*Cloud).getOperation},
	"zoneOperations.list":             {"compute.zoneOperations.list", (*Cloud).listOperations},
	"regionInstances.bulkInsert":      {"compute.instances.create", (*Cloud).regionBulkInsert},
	"regionOperations.get":            {"compute.regionOperations.get", (*Cloud).getOperation},
	"regionOperations.list":           {"compute.regionOperations.list", (*Cloud).listOperations},
	"regions.get":                     {"compute.regions.get", (*Cloud).getRegion},
	"addresses.get":                   {"compute.addresses.get", (*Cloud).getAddress},
	"images.getFromFamily":            {"compute.images.getFromFamily", (*Cloud).getFromFamily},
	"disks.get":                       {"compute.disks.get", (*Cloud).getDisk},
	"disks.aggregatedList":            {"compute.disks.list", (*Cloud).listDisks},
	"disks.insert":                    {"compute.disks.create", (*Cloud).insertDisk},
	"backendServices.getHealth":       {"compute.backendServices.get", (*Cloud).getHealth},
	"regionBackendServices.getHealth": {"compute.regionBackendServices.get", (*Cloud).getHealth},
	"machineTypes.get":                {"compute.machineTypes.get", (*Cloud).getMachineType},
	"instanceTemplates.get":           {"compute.instanceTemplates.get", (*Cloud).getTemplate},
	"regionInstanceTemplates.get":     {"compute.instanceTemplates.get", (*Cloud).getTemplate},
	"instanceGroups.listInstances":    {"compute.instanceGroups.list", (*Cloud).listMembers},
	"instanceGroups.addInstances":     {"compute.instanceGroups.update", (*Cloud).addMembers},
	"instanceGroups.removeInstances":  {"compute.instanceGroups.update", (*Cloud).removeMembers},
}

// routes takes each method's verb and path from Google's description.
func (c *Cloud) routes(api *discovery, ended <-chan struct{}) http.Handler {
	mux := http.NewServeMux()
	for name := range routes {
		m := api.method(name)
		mux.HandleFunc(m.HTTPMethod+" /"+api.ServicePath+m.Path, func(w http.ResponseWriter, r *http.Request) {
			body, err := io.ReadAll(r.Body)
			if err != nil {
				return // the caller has gone
			}
			call := &request{Request: r, zone: r.PathValue("zone"), region: r.PathValue("region"), body: body}
			status, reply := c.serve(api, name, call)
			if call.fault.Hang {
				select {
				case <-r.Context().Done():
				case <-ended:
				}
			}
			if call.fault.Hang || call.fault.LoseReply {
				panic(http.ErrAbortHandler)
			}
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(status)
			_, _ = w.Write(reply)
		})
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		defer c.enter()()
		c.violations = append(c.violations, "no such method: "+r.Method+" "+r.URL.Path)
		w.WriteHeader(http.StatusNotImplemented)
	})
	return mux
}

func (c *Cloud) serve(api *discovery, name string, r *request) (status int, reply []byte) {
	defer c.enter()()
	c.calls[name]++
	c.calls[""]++
	c.need(routes[name].permission)
	if err := api.checkRequest(api.method(name), r.Request, r.body); err != nil {
		c.violations = append(c.violations, fmt.Sprintf("%s: %v", name, err))
		return invalid("%v", err).reply()
	}
	r.fault = c.takeFault(name)
	result, refused := c.dispatch(name, r)
	if refused != nil {
		return refused.reply()
	}
	reply = encode(result)
	if err := api.checkJSON(api.method(name).Response, "the fake's own reply", reply); err != nil {
		c.violations = append(c.violations, fmt.Sprintf("%s: %v", name, err))
	}
	return http.StatusOK, reply
}

var uuidPattern = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

func (c *Cloud) dispatch(name string, r *request) (any, *refusal) {
	id := r.URL.Query().Get("requestId")
	switch {
	case r.Header.Get("Authorization") != "":
		return nil, refuse(http.StatusUnauthorized, "authError", "credentials were sent to a fake")
	case r.fault.Status != 0 && !r.fault.Late:
		return nil, r.fault.refusal()
	case r.PathValue("project") != Project && name != "images.getFromFamily":
		return nil, notFound("project " + r.PathValue("project"))
	case r.zone != "" && !slices.Contains(zones, r.zone):
		return nil, invalid("unknown zone %s", r.zone)
	case c.unreachable[r.zone]:
		return nil, refuse(http.StatusServiceUnavailable, "backendError", "zone %s does not answer", r.zone)
	case id != "" && (!uuidPattern.MatchString(id) || strings.Trim(id, "0-") == ""):
		return nil, invalid("requestId %q is not a non-zero UUID", id)
	case c.requests[place{r.home(), id}] != nil:
		return c.requests[place{r.home(), id}], nil
	}
	return routes[name].handle(c, r)
}

func (r *refusal) reply() (int, []byte) {
	type item struct {
		Reason  string `json:"reason"`
		Message string `json:"message"`
	}
	type details struct {
		Code    int    `json:"code"`
		Message string `json:"message"`
		Errors  []item `json:"errors"`
	}
	return r.status, encode(map[string]details{"error": {r.status, r.message, []item{{r.reason, r.message}}}})
}

func encode(value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err) // every reply is made of plain structs
	}
	return data
}

func link(zone, collection, name string) string {
	return strings.TrimSuffix("https://www.googleapis.com/compute/v1/projects/"+Project+"/zones/"+zone+"/"+collection+"/"+name, "//")
}
