package hetzner

import (
	"context"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/remuda/remuda/sdk"
)

// catalogLife is how long a name is taken to mean the same thing.
const catalogLife = time.Minute

// finder is the client's way to a resource by its name or ID. It returns nil if there is none.
type finder[T any] func(ctx context.Context, idOrName string) (*T, *hcloud.Response, error)

// find looks up what a template's field refers to.
func find[T any](ctx context.Context, get finder[T], kind, field, name string) (*T, error) {
	found, _, err := get(ctx, name)
	if found == nil && err == nil {
		return nil, sdk.FieldErrorf(field, "the project has no %s %q", kind, name)
	}
	return found, classify(err, "looking up %s %q", kind, name)
}

// shelf remembers the resources of one kind, which many groups tend to share.
type shelf[T any] struct {
	kind  string
	get   finder[T]
	turn  turn
	known *expiring[string, *T]
}

func newShelf[T any](kind string, get finder[T]) *shelf[T] {
	return &shelf[T]{kind: kind, get: get, turn: newTurn(), known: newExpiring[string, *T](catalogLife)}
}

func (s *shelf[T]) one(ctx context.Context, field, name string) (found *T, err error) {
	if found, ok := s.known.get(name); ok {
		return found, nil
	}
	err = s.turn.take(ctx, func() (err error) {
		if found, _ = s.known.get(name); found != nil {
			return nil
		}
		if found, err = find(ctx, s.get, s.kind, field, name); err == nil {
			s.known.put(name, found)
		}
		return err
	})
	return found, err
}

func (s *shelf[T]) all(ctx context.Context, field string, names []string) ([]*T, error) {
	found := make([]*T, len(names))
	for i, name := range names {
		var err error
		if found[i], err = s.one(ctx, element(field, i), name); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// catalog turns the names in templates into the IDs that the API takes.
type catalog struct {
	sshKeys         *shelf[hcloud.SSHKey]
	networks        *shelf[hcloud.Network]
	firewalls       *shelf[hcloud.Firewall]
	placementGroups *shelf[hcloud.PlacementGroup]
	loadBalancers   *shelf[hcloud.LoadBalancer]
}

func newCatalog(api *api) *catalog {
	return &catalog{
		sshKeys:         newShelf("SSH key", api.SSHKey.Get),
		networks:        newShelf("network", api.Network.Get),
		firewalls:       newShelf("firewall", api.Firewall.Get),
		placementGroups: newShelf("placement group", api.PlacementGroup.Get),
		loadBalancers:   newShelf("load balancer", api.LoadBalancer.Get),
	}
}

// forget is for after a refusal, which may be because something was made anew under the same name.
func (c *catalog) forget() {
	c.sshKeys.known.clear()
	c.networks.known.clear()
	c.firewalls.known.clear()
	c.placementGroups.known.clear()
	c.loadBalancers.known.clear()
}
