// Package simulation holds a test that runs three real cores on fake time, against an in-memory cloud,
// elector and state. A seed picks the providers' traits, the groups, a user's commands and the faults.
// The guarantees are judged by the cloud's own record at every step, and once the faults stop the fleet
// must settle.
//
//	go test ./core/internal/simulation                                       the fixed seeds
//	go test ./core/internal/simulation -seeds 1-10000 -timeout 30m           a range
//	go test ./core/internal/simulation -seeds 42 -history -v                 one seed, with its history
//
// A seed replays nearly, but not exactly. Each source of chance draws from a stream of its own, so an
// extra call in one place shifts nothing elsewhere, and calls take odd lengths of time, so that few things
// happen in the same instant. Go still picks among ready channels and orders maps at random, so a failure
// may need -count to show again. The history that it prints is that of the run which failed.
//
// Hooks and metric commands are real processes, and are left out.
package simulation
