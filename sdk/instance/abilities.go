package instance

// Abilities lists the optional interfaces that a provider offers.
type Abilities struct {
	Watch  bool
	Tag    bool
	Finish bool
	Drain  bool
	Retire bool
	// PowerOff is for Switcher, and so for PowerOn too.
	PowerOff    bool
	Suspend     bool
	Reboot      bool
	Logs        bool
	Resolve     bool
	Reconfigure bool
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
	_, has.PowerOff = p.(Switcher)
	_, has.Suspend = p.(Suspender)
	_, has.Reboot = p.(Rebooter)
	_, has.Logs = p.(LogReader)
	_, has.Resolve = p.(Resolver[Template])
	_, has.Reconfigure = p.(Reconfigurer[Template])
	return has
}

// Declarer is a template that says what its provider offers, since a file is checked without making one.
// A Switcher, Suspender or Rebooter needs it, or a file that relies on them is refused. Without it,
// a Reconfigurer's instances are replaced:
//
//	func (Template) Abilities() instance.Abilities { return instance.AbilitiesOf[Template]((*provider)(nil)) }
type Declarer interface {
	Abilities() Abilities
}

// Declared returns what a template declares, which may be nothing.
func Declared[Template any]() Abilities {
	if declarer, ok := any(new(Template)).(Declarer); ok {
		return declarer.Abilities()
	}
	return Abilities{}
}
