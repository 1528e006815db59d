package instance_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

type Settings struct {
	Region string `remuda:"region,required" doc:"Where the machines are."`
}

type Template struct {
	Image string `remuda:"image" default:"debian" doc:"What to boot."`
}

// cloud keeps its machines in memory, where a real provider would call an API.
type cloud struct {
	region   string
	machines sync.Map
}

func New(_ context.Context, _ sdk.Env, settings Settings) (instance.Provider[Template], error) {
	return &cloud{region: settings.Region}, nil
}

func (c *cloud) Info() instance.Info { return instance.Info{Scope: c.region, MaxBatch: 1} }

func (c *cloud) List(_ context.Context, filter instance.Filter) (found []instance.Instance, _ error) {
	for _, value := range c.machines.Range {
		if machine := value.(instance.Instance); filter.Matches(machine) {
			found = append(found, machine)
		}
	}
	return found, nil
}

func (c *cloud) Create(_ context.Context, launch instance.Launch[Template]) ([]instance.Instance, error) {
	machine := instance.Instance{ID: rand.Text(), Name: launch.Template.Image, State: instance.Running, Tags: launch.Tags}
	c.machines.Store(machine.ID, machine)
	return []instance.Instance{machine}, nil
}

func (c *cloud) Destroy(_ context.Context, ids []string) error {
	for _, id := range ids {
		c.machines.Delete(id)
	}
	return nil
}

// This is a whole plugin. Built as remuda-instance-cloud, it serves blocks of the type "cloud".
func ExampleServe() {
	instance.Serve(New)
}

// Reboot is an optional ability.
func (c *cloud) Reboot(_ context.Context, ids []string) error {
	for _, id := range ids {
		if _, ok := c.machines.Load(id); ok {
			fmt.Println("rebooting", id)
		}
	}
	return nil
}

// Abilities lets a file that asks for reboots be checked without making a provider.
func (Template) Abilities() instance.Abilities { return instance.AbilitiesOf[Template]((*cloud)(nil)) }

func ExampleDeclared() {
	declared := instance.Declared[Template]()
	fmt.Println(declared.Reboot, declared.PowerOff)
	// Output: true false
}

func ExampleFilter_Matches() {
	web := instance.Filter{Tags: map[string]string{instance.TagGroup: "web"}}
	fmt.Println(web.Matches(instance.Instance{Tags: map[string]string{instance.TagGroup: "web", "team": "shop"}}))
	fmt.Println(web.Matches(instance.Instance{Tags: map[string]string{instance.TagGroup: "web-2"}}))
	// Output:
	// true
	// false
}
