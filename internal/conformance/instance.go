package conformance

import (
	"github.com/remuda/remuda/sdk/instance"
)

// InstanceSuite checks an instance provider, but for the rules about restarts. The template must suit a
// scaler, and boot an instance that keeps running.
//
// A provider that stands in for a plugin in another process answers for its template, with the methods
//
//	Declared() instance.Abilities
//	Schema() schema.Plugin
//	Refusal(context.Context, Template, instance.Use) (reason string, err error)
//	HasAlias(context.Context, Template) (bool, error)
func InstanceSuite[Template any](provider instance.Provider[Template], template Template) Suite {
	return InstanceSuiteOn(readyMade(provider), template)
}

// InstanceSuiteOn is InstanceSuite with every rule. It takes one core, and for a while starts a second.
func InstanceSuiteOn[Template any](cores *Cores[instance.Provider[Template]], template Template) Suite {
	in := func(run func(lab[Template])) func(*trial) {
		return func(t *trial) { run(newLab(t, cores, template)) }
	}
	return Suite{lag: cores.first.Info().ListLag, checks: []check{
		{"info", "", 0, in(lab[Template].checkInfo),
			"Info names a scope, and never changes. The core pins the scope, so that wrong credentials are not read as the loss of every instance."},
		{"create", "info", 2, in(lab[Template].checkCreate),
			"Create starts as many instances as it is asked for, each with an ID, a known state and, from its first moment, its tags. It returns all that it started, and none is started by a call that was turned away. Any other would be a machine that the core pays for and does not know."},
		{"lag", "create", 2, in(lab[Template].checkLag),
			"List, by ID and by tag, shows a new instance within Info.ListLag, and it then comes to run. After that time the core takes a missing instance for lost, and creates another."},
		{"destroy", "lag", 3, in(lab[Template].checkDestroy),
			"Destroy removes the instances that it names and no others, is a success for one that is gone, and no ID is used again. The core repeats a destroy until it sees the instances gone."},
		{"early-destroy", "destroy", 1, in(lab[Template].checkEarlyDestroy),
			"An instance that is too new for the platform to know is not absent: Destroy removes it, or returns a Busy error. After a success the core expects it to go."},
		{"absent", "destroy", 2, in(lab[Template].checkAbsent),
			"An ID that is unknown, or that no instance could have, is absent: List leaves it out and Destroy succeeds, and both go on to the other IDs. People type IDs, and one mistake must not hold up a batch."},
		{"tags", "destroy", 3, in(lab[Template].checkTags),
			"Create and List return an instance's tags exactly as they were given, however the platform stores them. A value over 63 characters may be refused as Invalid, but never cut. Tags are the only record of whose an instance is."},
		{"filter", "destroy", 3, in(lab[Template].checkFilter),
			"List returns exactly the instances that have all of the filter's tags and, if it names any, one of its IDs; Filter.Matches tests this. Otherwise one group would count or destroy another's instances."},
		{"pages", "destroy", 0, in(lab[Template].checkPages),
			"List returns every instance once, however many pages that takes, and a call may name Info.MaxBatch of them. The core replaces an instance that a list leaves out."},
		{"races", "destroy", 3, in(lab[Template].checkRaces),
			"Calls may come at the same moment, and each has the effect that it would have alone. The core works on all of its groups at once."},
		{"tokens", "destroy", 2, in(lab[Template].checkTokens),
			"With Info.Tokens, repeating a launch starts nothing more and returns the same instances, even at the same moment or after they are gone. The core repeats a launch whose reply was lost; a provider that cannot honour that must leave Tokens false."},
		{"cancel", "tokens", 2, in(lab[Template].checkCancel),
			"A call returns soon after its context ends, with an error unless it did all of its work, and a launch that was cut short can be repeated. A core cancels its calls when it stops leading, and its successor repeats them."},
		{"scope", "", 0, in(lab[Template].checkScope),
			"Info.Scope is the same in every process that has the same settings and credentials. The core refuses a plugin that comes back with another."},
		{"restart", "destroy", 2, in(lab[Template].checkRestart),
			"A plugin ends when it is asked to. Whether it is stopped or killed, its instances run on with their IDs and tags, and no ID is used again. The core restarts plugins, and is itself restarted, under a running fleet."},
		{"replay", "tokens", 2, in(lab[Template].checkReplay),
			"With Info.Tokens, a new process knows the launches of an earlier one, so tokens are kept on the platform and not in memory. A reply is most often lost because the plugin was killed."},
		{"failover", "replay", 2, in(lab[Template].checkFailover),
			"Another core with the same scope lists the same instances and can destroy them. With Info.Tokens it knows the same launches, even one that is under way, so tokens are not kept in Env.DataDir. A new leader takes up its predecessor's work."},
		{"crash", "replay", 4, in(lab[Template].checkCrash),
			"With Info.Tokens, a launch that kill -9 cut short can be repeated, and leaves no instance but those that the repeat returns. So the token reaches the platform with the request, and is not recorded afterwards."},
		{"watch", "destroy", 2, in(lab[Template].checkWatch),
			"Watch emits once with nothing, then each change to the instances that the filter selects, Gone included, one call at a time, and returns when its context ends. The core relies on it between polls."},
		{"retag", "destroy", 2, in(lab[Template].checkRetag),
			"Tag sets the given tags on one instance and leaves its others. Adoption depends on it."},
		{"finish", "destroy", 1, in(lab[Template].checkFinish),
			"Finish and Drain are idempotent and leave the instance running, Finish may follow Drain, and an absent instance is drained. The core repeats both after a failover."},
		{"retire", "destroy", 2, in(lab[Template].checkRetire),
			"Retire succeeds once a member's last instance is gone, also when it is repeated or nothing was kept. It leaves other members alone, and the name can join again. Until it succeeds, the core keeps the name from joining."},
		{"declared", "", 0, in(lab[Template].checkDeclared),
			"The template is an instance.Declarer that names just those of PowerOff, Suspend, Reboot and Reconfigure that the provider offers. Only that of a Reconfigurer has fields marked in_place, and only that of a Resolver has aliases. A file is checked against the declaration, without making a provider."},
		{"power", "destroy", 2, in(lab[Template].checkPower),
			"PowerOff leaves an instance listed as stopped, with its ID and tags, and Destroy still removes it. PowerOn has it run again without TagWarming, and is Busy while it is stopping. Both are idempotent, touch no other instance, and succeed for an absent one. The core repeats them after a failover."},
		{"suspend", "power", 2, in(lab[Template].checkSuspend),
			"Suspend, and PowerOn after it, keep the rules of PowerOff: the instance is listed as stopped with its ID and tags, can be destroyed, and runs again without TagWarming. A warm pool relies on them alike."},
		{"reboot", "power", 1, in(lab[Template].checkReboot),
			"A rebooted instance keeps its ID and tags, and is listed as running or pending throughout. Reboot skips one that is stopped or absent. The core replaces an instance that it sees stopped."},
		{"logs", "power", 1, in(lab[Template].checkLogs),
			"Logs succeeds for an instance in any state, and returns nothing for one that never existed. The core reads the console of an instance that has just failed."},
		{"notices", "destroy", 1, in(lab[Template].checkNotices),
			"A notice has a known kind and a time, which is the same in every list. The core would take one whose time moves for a new one."},
		{"resolve", "destroy", 1, in(lab[Template].checkResolve),
			"Resolve returns a template that is valid, holds no alias, can be launched, and is the same until an alias moves. It returns one that holds none unchanged. The template is instance.Aliased. The core stores the result, and replaces every instance when it changes."},
		{"reconfigure", "destroy", 1, in(lab[Template].checkReconfigure),
			"Reconfigure is idempotent, assumes nothing about an earlier call, skips an absent instance, and leaves the others running with their IDs and tags. The core repeats it after a failover."},
	}}
}
