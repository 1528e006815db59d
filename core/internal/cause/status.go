package cause

// Why a group is not steady: its providers.
const (
	NoProvider        Code = "no-provider"
	ScopeChanged      Code = "scope-changed"
	FirstList         Code = "first-list"
	NeverListed       Code = "never-listed"
	ListDenied        Code = "list-denied"
	ListFailed        Code = "list-failed"
	ListsFail         Code = "lists-fail"
	ListHangs         Code = "list-hangs"
	Settling          Code = "settling"
	ManyMissing       Code = "many-missing"
	MissingButAnswers Code = "missing-but-answers"
)

// Why a group is not steady: its launches.
const (
	CannotLaunch   Code = "cannot-launch"
	LaunchDenied   Code = "launch-denied"
	LaunchRests    Code = "launch-rests"
	CrashLoop      Code = "crash-loop"
	Warned         Code = "warned"
	NoneHealthyYet Code = "none-healthy-yet"
	NeverHealthy   Code = "never-healthy"
)

// Why a group is not steady: the budget.
const (
	Confirming         Code = "confirming"
	BreakerOpen        Code = "breaker-open"
	NoMajority         Code = "no-majority"
	JoinsWhenHealthy   Code = "joins-when-healthy"
	RetiresWhenHealthy Code = "retires-when-healthy"
	RetiresLater       Code = "retires-later"
	AwaitsProvider     Code = "awaits-provider"
	AwaitsRemoval      Code = "awaits-removal"
	AwaitsRunning      Code = "awaits-running"
	AwaitsMember       Code = "awaits-member"
	AwaitsVerdict      Code = "awaits-verdict"
	AwaitsStarting     Code = "awaits-starting"
	AwaitsOthers       Code = "awaits-others"
	HeldByUnready      Code = "held-by-unready"
	ProtectedDead      Code = "protected-dead"
	ProtectedTwins     Code = "protected-twins"
	ProtectedAiling    Code = "protected-ailing"
	ProtectedOutdated  Code = "protected-outdated"
	ProtectedRetiree   Code = "protected-retiree"
	ProtectedSurplus   Code = "protected-surplus"
	SelfIsNext         Code = "self-is-next"
	HeldByStandby      Code = "held-by-standby"
	StandbyTwin        Code = "standby-twin"
	ProtectedEnding    Code = "protected-ending"
	EndsWhileFrozen    Code = "ends-while-frozen"
	MemberOnStandby    Code = "member-on-standby"
)

// Why a group is not steady: the group as a whole.
const (
	Deciding              Code = "deciding"
	NoLeader              Code = "no-leader"
	FirstLook             Code = "first-look"
	JustCommitted         Code = "just-committed"
	Paused                Code = "paused"
	UpToDate              Code = "up-to-date"
	AwaitsPromotion       Code = "awaits-promotion"
	Bakes                 Code = "bakes"
	AwaitsGate            Code = "awaits-gate"
	Halted                Code = "halted"
	StaysReverted         Code = "stays-reverted"
	NoTemplate            Code = "no-template"
	LastLook              Code = "last-look"
	NewerTag              Code = "newer-tag"
	Rival                 Code = "rival"
	WouldHarm             Code = "would-harm"
	WouldDouble           Code = "would-double"
	LedgerLost            Code = "ledger-lost"
	LedgerRewound         Code = "ledger-rewound"
	Unresolved            Code = "unresolved"
	AwaitsReconfiguration Code = "awaits-reconfiguration"
)

// Warnings in a status.
const (
	NotListedYet     Code = "not-listed-yet"
	StillExists      Code = "still-exists"
	NoMemberTag      Code = "no-member-tag"
	Untried          Code = "untried"
	FailedMeanwhile  Code = "failed-meanwhile"
	BusyUnanswered   Code = "busy-unanswered"
	Leaderless       Code = "leaderless"
	OnStandby        Code = "on-standby"
	PoolTrouble      Code = "pool-trouble"
	AutoscaleTrouble Code = "autoscale-trouble"
)

// Remarks in a plan, or on a size or a pool.
const (
	ScaledByHand   Code = "scaled-by-hand"
	UncheckedPool  Code = "unchecked-pool"
	Autoscaled     Code = "autoscaled"
	Incomplete     Code = "incomplete"
	ProtectedStays Code = "protected-stays"
	SmallQuorum    Code = "small-quorum"
	SizeStays      Code = "size-stays"
	WhilePaused    Code = "while-paused"
	DespitePause   Code = "despite-pause"
	LetsOthersGo   Code = "lets-others-go"
	DataSetAside   Code = "data-set-aside"
	DataGoes       Code = "data-goes"
	NameWasMoved   Code = "name-was-moved"
	LooksRenamed   Code = "looks-renamed"
	NameIsGranted  Code = "name-is-granted"
	WhileHeld      Code = "while-held"
	FailedBefore   Code = "failed-before"
	KeepsPin       Code = "keeps-pin"
	CannotStop     Code = "cannot-stop"
)

// A warning that probes are behind their schedule, and why they are.
const (
	ProbesLate     Code = "probes-late"
	ProbesCrowded  Code = "probes-crowded"
	FewDescriptors Code = "few-descriptors"
	FewProcesses   Code = "few-processes"
)

// Events.
const (
	Launches           Code = "launches"
	LaunchFailed       Code = "launch-failed"
	PlacementFull      Code = "placement-full"
	PlacementStillFull Code = "placement-still-full"
	Removes            Code = "removes"
	CalledOff          Code = "called-off"
	HandedOver         Code = "handed-over"
	Returned           Code = "returned"
	Reconfigures       Code = "reconfigures"
	Adopts             Code = "adopts"
	Resized            Code = "resized"
	Promoted           Code = "promoted"
	WavePassed         Code = "wave-passed"
	RolledOut          Code = "rolled-out"
	Halts              Code = "halts"
	Reverts            Code = "reverts"
	LeftRunning        Code = "left-running"
	Destroyed          Code = "destroyed"
	Takes              Code = "takes"
	StartFailed        Code = "start-failed"
	NeverStarted       Code = "never-started"
	Stops              Code = "stops"
	DrainsForPool      Code = "drains-for-pool"
	DrainsForStandby   Code = "drains-for-standby"
	DrainsForReboot    Code = "drains-for-reboot"
	Reboots            Code = "reboots"
	RebootFailed       Code = "reboot-failed"
	Noticed            Code = "noticed"
	WillEnd            Code = "will-end"
	WillInterrupt      Code = "will-interrupt"
	RebootWaits        Code = "reboot-waits"
	StandbyWaits       Code = "standby-waits"
	NoticeIgnored      Code = "notice-ignored"
	AtRisk             Code = "at-risk"
	Console            Code = "console"
)
