package instance

// Abilities lists the optional interfaces that a provider offers.
type Abilities struct {
	Watch  bool
	Tag    bool
	Finish bool
	Drain  bool
	Retire bool
}

// AbilitiesOf reports what p offers. A provider that stands in for another has every method, and
// says which of them work through a method Abilities() Abilities.
func AbilitiesOf[Template any](p Provider[Template]) Abilities {
	if proxy, ok := p.(interface{ Abilities() Abilities }); ok {
		return proxy.Abilities()
	}
	var has Abilities
	_, has.Watch = p.(Watcher)
	_, has.Tag = p.(Tagger)
	_, has.Finish = p.(Finisher[Template])
	_, has.Drain = p.(Drainer[Template])
	_, has.Retire = p.(Retirer)
	return has
}
