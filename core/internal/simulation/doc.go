// Package simulation holds a test that runs two or three real cores on fake time, against an in-memory cloud,
// elector and state. A seed picks the providers' traits, the groups, a user's commands and the faults.
// Once the faults stop the fleet must settle, and then the whole record is held to the guarantees.
//
//	go test ./core/internal/simulation                          the fixed seeds
//	go test ./core/internal/simulation -seeds 42 -history -v    one seed, with its history
//	go test ./core/internal/simulation -seeds 1-99:stacks+teams with just these features; a last + draws more
//	make simulate SEEDS=1-100000                                a range, on every processor
//	make mutate                                                 breaks the core, to see the checks fail
//
// The checks see the core from outside. They read the machines' timelines, the calls and hooks that cores
// sent, what lists and probes were answered, when commits were sent and what secrets they held, and the user's
// wishes: what each command adds up to by the manual. What only status can tell a user, such as a revert or an
// autoscaled size, is taken from it and then checked in turn. No check calls the code that it judges.
//
// A seed replays nearly, but not exactly. Each source of chance draws from a stream of its own, so an
// extra call in one place shifts nothing elsewhere, and calls take odd lengths of time, so that few things
// happen in the same instant. Go still picks among ready channels and orders maps at random, so a failure
// may need -count to show again. The history that it prints is that of the run which failed.
package simulation
