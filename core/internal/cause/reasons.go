package cause

// What is wrong with an instance.
const (
	InState     Code = "in-state"
	Impaired    Code = "impaired"
	Missing     Code = "missing"
	Unlisted    Code = "unlisted"
	Unfinished  Code = "unfinished"
	Unprobed    Code = "unprobed"
	Starting    Code = "starting"
	FailsProbes Code = "fails-probes"
	NotReady    Code = "not-ready"
	Ails        Code = "ails"
	Quoted      Code = "quoted"
	Rebooting   Code = "rebooting"
	PoweringOn  Code = "powering-on"
	NotStopped  Code = "not-stopped"
)

// Why an instance is launched or removed.
const (
	Vacancy       Code = "vacancy"
	Replacing     Code = "replacing"
	Canary        Code = "canary"
	Rebalance     Code = "rebalance"
	Founder       Code = "founder"
	NewMember     Code = "new-member"
	Revival       Code = "revival"
	Turn          Code = "turn"
	Surplus       Code = "surplus"
	Dead          Code = "dead"
	Unhealthy     Code = "unhealthy"
	Outdated      Code = "outdated"
	Expired       Code = "expired"
	Requested     Code = "requested"
	Twin          Code = "twin"
	NotAMember    Code = "not-a-member"
	NeverAppeared Code = "never-appeared"
	Teardown      Code = "teardown"
	Untagged      Code = "untagged"
	InPlace       Code = "in-place"
	Ending        Code = "ending"
	Scheduled     Code = "scheduled"
	Advised       Code = "advised"
	StandbyAsked  Code = "standby-asked"
	RebootAsked   Code = "reboot-asked"
	PoolVacancy   Code = "pool-vacancy"
	PoolSurplus   Code = "pool-surplus"
	Unvetted      Code = "unvetted"
	InPool        Code = "in-pool"
)

// Why a rollout failed.
const (
	Overdue         Code = "overdue"
	TemplateRefused Code = "template-refused"
	NoneLaunched    Code = "none-launched"
	CanaryFailed    Code = "canary-failed"
	TooManyFailed   Code = "too-many-failed"
	NoneGranted     Code = "none-granted"
	NoneAppeared    Code = "none-appeared"
	HookReverts     Code = "hook-reverts"
	StaysUnready    Code = "stays-unready"
	GateFailed      Code = "gate-failed"
	GateSilent      Code = "gate-silent"
)

// What a gate's reading found.
const (
	BeingRead  Code = "being-read"
	NoData     Code = "no-data"
	Unreadable Code = "unreadable"
	AboveMax   Code = "above-max"
	BelowMin   Code = "below-min"
)

// What an intent waits for.
const (
	Doing             Code = "doing"
	Queued            Code = "queued"
	Calling           Code = "calling"
	CallBusy          Code = "call-busy"
	CallFailed        Code = "call-failed"
	CallDenied        Code = "call-denied"
	HookRuns          Code = "hook-runs"
	HookFailed        Code = "hook-failed"
	OutcomeUnknown    Code = "outcome-unknown"
	Unseen            Code = "unseen"
	NotYet            Code = "not-yet"
	Warming           Code = "warming"
	Vetoed            Code = "vetoed"
	ServesOn          Code = "serves-on"
	AwaitsIdle        Code = "awaits-idle"
	AwaitsHandover    Code = "awaits-handover"
	AwaitsLeader      Code = "awaits-leader"
	NoSuccessor       Code = "no-successor"
	StillLeads        Code = "still-leads"
	NoneLeads         Code = "none-leads"
	DrainHeld         Code = "drain-held"
	ConfirmingDestroy Code = "confirming-destroy"
	DestroyAwaitsList Code = "destroy-awaits-list"
	Terminating       Code = "terminating"
	AwaitsTags        Code = "awaits-tags"
	AwaitsStop        Code = "awaits-stop"
	AwaitsReboot      Code = "awaits-reboot"
)
