package cause

// Where a revision came from.
const (
	Created    Code = "created"
	Restarted  Code = "restarted"
	RevertedTo Code = "reverted-to"
	UndoneTo   Code = "undone-to"
)

// What a command did.
const (
	DidScale        Code = "did-scale"
	DidPause        Code = "did-pause"
	DidResume       Code = "did-resume"
	DidPromote      Code = "did-promote"
	DidUndo         Code = "did-undo"
	DidRedo         Code = "did-redo"
	DidRestart      Code = "did-restart"
	DidDestroy      Code = "did-destroy"
	DidRelease      Code = "did-release"
	DidReplace      Code = "did-replace"
	DidForce        Code = "did-force"
	DidProtect      Code = "did-protect"
	DidAdopt        Code = "did-adopt"
	DidAdoptSurplus Code = "did-adopt-surplus"
	DidAbandon      Code = "did-abandon"
	StepsSkipped    Code = "steps-skipped"
	NoLongerCounted Code = "no-longer-counted"
	NotDrained      Code = "not-drained"
	TreatedAsGone   Code = "treated-as-gone"
)

// Why a request is refused.
const (
	NoSuchCommand      Code = "no-such-command"
	NoSuchRevision     Code = "no-such-revision"
	NoSuchInstance     Code = "no-such-instance"
	NoSuchIntent       Code = "no-such-intent"
	Ambiguous          Code = "ambiguous"
	BeingDestroyed     Code = "being-destroyed"
	ApplyLater         Code = "apply-later"
	OtherKind          Code = "other-kind"
	ImportLosesIntents Code = "import-loses-intents"
	ScalesQuorum       Code = "scales-quorum"
	ScalesAutoscaled   Code = "scales-autoscaled"
	BadSize            Code = "bad-size"
	NoCanary           Code = "no-canary"
	PromotesFailure    Code = "promotes-failure"
	HasTemplates       Code = "has-templates"
	DestroysProtected  Code = "destroys-protected"
	ReleasesCall       Code = "releases-call"
	ReleasesDrained    Code = "releases-drained"
	ReplacesProtected  Code = "replaces-protected"
	ReplacesStranger   Code = "replaces-stranger"
	ProtectsTooLate    Code = "protects-too-late"
	NotFound           Code = "not-found"
	AdoptsForeign      Code = "adopts-foreign"
	AdoptsOwn          Code = "adopts-own"
	AdoptsDead         Code = "adopts-dead"
	AdoptsTwice        Code = "adopts-twice"
	AdoptsTwin         Code = "adopts-twin"
	CannotTag          Code = "cannot-tag"
	NotObserved        Code = "not-observed"
	LeavesProvider     Code = "leaves-provider"
	NoMembers          Code = "no-members"
	NeedsMember        Code = "needs-member"
	MemberBusy         Code = "member-busy"
)
