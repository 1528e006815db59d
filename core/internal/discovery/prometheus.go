package discovery

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"

	"github.com/samber/lo"

	"github.com/remuda/remuda/core/internal/access"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/jsonstream"
)

// targetGroup is one entry of Prometheus's HTTP service discovery.
type targetGroup struct {
	Targets [1]string    `json:"targets"`
	Labels  targetLabels `json:"labels"`
}

type targetLabels struct {
	Cluster   string       `json:"__meta_remuda_cluster"`
	Group     string       `json:"__meta_remuda_group"`
	Member    string       `json:"__meta_remuda_member"`
	ID        string       `json:"__meta_remuda_id"`
	Name      string       `json:"__meta_remuda_name"`
	Address   string       `json:"__meta_remuda_address"`
	Provider  string       `json:"__meta_remuda_provider"`
	Revision  int          `json:"__meta_remuda_revision,string,omitempty"`
	Health    fleet.Health `json:"__meta_remuda_health"`
	InService bool         `json:"__meta_remuda_in_service,string"`
	Managed   bool         `json:"__meta_remuda_managed,string"`
}

// selection is what a request's parameters ask for.
type selection struct {
	groups []string
	// port, unless zero, stands in for each node's own.
	port      int
	inService bool
}

// Prometheus serves the nodes as scrape targets. Unhealthy ones are included unless the request says
// otherwise, since theirs are the metrics that people need most.
func Prometheus(cluster string, registry Registry) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		selected, err := parseSelection(r.URL.Query())
		if err != nil {
			refuse(w, http.StatusBadRequest, "invalid", err)
			return
		}
		// Prometheus keeps its targets after an error, but would drop them all for an empty list.
		if err := waitLoaded(r.Context(), registry); err != nil {
			refuse(w, http.StatusServiceUnavailable, "unavailable", err)
			return
		}
		if len(selected.groups) == 0 {
			selected.groups = access.CallerOf(r.Context()).Groups // the API has refused any that the caller does not see
		}
		w.Header().Set("Content-Type", "application/json")
		_ = jsonstream.List(w, selected.targets(cluster, registry)) // it fails only if the client has left
	})
}

func parseSelection(query url.Values) (selection, error) {
	selected := selection{groups: query["group"]}
	for parameter := range query {
		var err error
		switch value := query.Get(parameter); parameter {
		case "group":
		case "port":
			if selected.port, err = strconv.Atoi(value); err != nil || selected.port < 1 || selected.port > maxPort {
				return selected, fmt.Errorf("the parameter port must be a number from 1 to %d", maxPort)
			}
		case "in_service":
			if selected.inService, err = strconv.ParseBool(value); err != nil {
				return selected, errors.New("the parameter in_service must be true or false")
			}
		default:
			return selected, fmt.Errorf("there is no parameter %.40q; use group, port or in_service", parameter)
		}
	}
	return selected, nil
}

func (s selection) targets(cluster string, registry Registry) iter.Seq[targetGroup] {
	groups := slices.Compact(slices.Sorted(slices.Values(s.groups)))
	queries := []fleet.Query{{}}
	if len(groups) > 0 {
		queries = lo.FilterMap(groups, func(group string, _ int) (fleet.Query, bool) { return fleet.Query{Group: group}, group != "" })
	}
	return func(yield func(targetGroup) bool) {
		for _, query := range queries {
			for node := range registry.SelectNodes(query) {
				target, ok := targetOf(node.Address, cmp.Or(s.port, node.Port))
				if !ok || s.inService && !node.InService {
					continue
				}
				if !yield(targetGroup{[1]string{target}, targetLabels{
					Cluster: cluster, Group: node.Group, Member: node.Member, ID: node.ID, Name: node.Name, Address: node.Address,
					Provider: node.Provider, Revision: node.Revision, Health: node.Health, InService: node.InService, Managed: node.Managed,
				}}) {
					return
				}
			}
		}
	}
}

// targetOf refuses an address that could mean more than a host in a URL.
func targetOf(address string, port int) (string, bool) {
	ip, err := netip.ParseAddr(address)
	switch {
	case err != nil && !isHostName(address), ip.Zone() != "":
		return "", false
	case port != 0:
		return net.JoinHostPort(address, strconv.Itoa(port)), true
	case ip.Is6():
		return "[" + address + "]", true
	default:
		return address, true
	}
}

// refuse answers as the rest of the API does.
func refuse(w http.ResponseWriter, status int, code string, err error) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(struct {
		Code    string `json:"code"`
		Message string `json:"error"`
	}{code, err.Error()})
}
