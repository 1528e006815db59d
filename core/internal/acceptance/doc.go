// Package acceptance holds tests that run a whole core on fake time, one behaviour at a time. Each writes a
// configuration in HCL, gives a user's commands to the engine, and scripts the faults of an in-memory cloud.
// It then judges the core by that cloud's journal, with the judge of the end-to-end tests.
//
// The ledger and the state are the built-in ones. The cloud takes the mock plugin's settings and templates.
// Probes, hooks and metric commands are stand-ins, so whatever needs a binary, a process or the command line
// belongs in core/e2e. Package simulation mixes the same faults at random.
package acceptance
