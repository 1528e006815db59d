// Package fleet is the vocabulary that the rest of the core shares: what a user asked for (Spec), what
// the ledger holds (Group, Revision, Intent), what providers report (Instance) and what users are told
// (GroupStatus, Event, Node). Its JSON field names are stored in ledgers and served by the API, so
// they can be added to but never changed.
package fleet
