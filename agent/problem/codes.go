package problem

// The codes of what plan and check foresee for a workload's requests and wishes.
const (
	StopsWhileRouted  Code = "stops-while-routed"
	NoOtherReplica    Code = "no-other-replica"
	AnnotationIgnored Code = "wish-ignored"
)

// The codes of the agent's own state.
const (
	NoAgent            Code = "no-agent"
	AgentStopped       Code = "agent-stopped"
	AgentSilent        Code = "agent-silent"
	AgentNotReady      Code = "agent-not-ready"
	AgentUnknown       Code = "agent-unknown"
	AgentElsewhere     Code = "agent-elsewhere"
	SecondAgent        Code = "second-agent"
	NotAUnit           Code = "not-a-unit"
	LaunchFailed       Code = "launch-failed"
	CannotDrain        Code = "cannot-drain"
	SettingIneffective Code = "setting-ineffective"
	SettingsInvalid    Code = "settings-invalid"
	ReportFailed       Code = "report-failed"
	MetricsUnavailable Code = "metrics-unavailable"
)

// The codes of failures to read a cloud's metadata service.
const (
	MetadataURLInvalid Code = "metadata-url-invalid"
	FeedUnreachable    Code = "feed-unreachable"
	FeedThrottled      Code = "feed-throttled"
	FeedRefused        Code = "feed-refused"
)

// The codes of failures to use the API server.
const (
	KubeconfigMissing  Code = "kubeconfig-missing"
	KubeconfigUnusable Code = "kubeconfig-unusable"
	APIAddressUnknown  Code = "api-address-unknown"
	APIUnauthorized    Code = "api-unauthorized"
	APIForbidden       Code = "api-forbidden"
	APIOverloaded      Code = "api-overloaded"
	APIFailing         Code = "api-failing"
	APIUnreachable     Code = "api-unreachable"
	PluginFailed       Code = "plugin-failed"
	AdmissionDenied    Code = "admission-denied"
	RequestInvalid     Code = "request-invalid"
	DisruptionUnmarked Code = "disruption-unmarked"
	NodeNameUnknown    Code = "node-name-unknown"
	NodeNameWrong      Code = "node-name-wrong"
)

// The codes that only bowout check raises.
const (
	OutOfService   Code = "out-of-service"
	NoticeListed   Code = "notice-listed"
	RightsLimited  Code = "rights-limited"
	RightsUnknown  Code = "rights-unknown"
	SealMissing    Code = "seal-missing"
	SealUnknown    Code = "seal-unknown"
	PodsUnknown    Code = "pods-unknown"
	BudgetsUnknown Code = "budgets-unknown"
)

// The codes of a dry run's concerns. Each is spelled as the concern's kind.
const (
	BudgetNeverOpens Code = "budget-never-opens"
	TwoBudgets       Code = "two-budgets"
	UnreadyProtected Code = "unready-protected"
	BudgetClosed     Code = "budget-closed"
	BudgetPaces      Code = "budget-paces"
	PodsHeld         Code = "held"
	GraceCut         Code = "grace-cut"
	PodLost          Code = "pod-lost"
	DataLost         Code = "data-lost"
	JobFails         Code = "job-fails"
)

// The codes of bowout drain and bowout restore.
const (
	WouldDestroy      Code = "would-destroy"
	NodeNotReady      Code = "node-not-ready"
	DrainTimedOut     Code = "drain-timed-out"
	DrainInterrupted  Code = "drain-interrupted"
	DrainForbidden    Code = "drain-forbidden"
	DrainOvertaken    Code = "drain-overtaken"
	DrainFailed       Code = "drain-failed"
	NodeHeld          Code = "node-held"
	PerNodePodMissing Code = "per-node-pod-missing"
	RestoreFailed     Code = "restore-failed"
)

// DryRun is the code of a node that its agent only observes.
const DryRun Code = "dry-run"

// Observed is why a node with dry-run on is not protected.
func Observed() Problem {
	return Fail(DryRun, "dry-run is on, so bowout changes nothing and holds no shutdown", "to protect the node, set dry-run to false and restart the agent")
}

// OnlyObserved reports whether dry-run is on and nothing else is wrong.
func OnlyObserved(problems []Problem) bool { return len(problems) == 1 && problems[0].Code == DryRun }

// The codes that the engine raises.
const (
	NodeMissing   Code = "node-missing"
	NodeForeign   Code = "node-foreign"
	RightsMissing Code = "rights-missing"

	RecordUnreadable Code = "record-unreadable"
	TaintForbidden   Code = "taint-forbidden"
	LabelsForbidden  Code = "labels-forbidden"
	MarksMutated     Code = "marks-mutated"
	MarksForbidden   Code = "marks-forbidden"
	MarksFailed      Code = "marks-failed"

	SlotForbidden     Code = "slot-forbidden"
	NoticeOutlived    Code = "notice-outlived"
	AcknowledgeFailed Code = "acknowledge-failed"
	DeadPodRemains    Code = "dead-pod-remains"
	PodKilled         Code = "pod-killed"
	CordonUnrecorded  Code = "cordon-unrecorded"
)

// The codes of problems that an adapter reports with no more exact one.
const (
	NoLock         Code = "no-lock"
	ClusterLost    Code = "cluster-lost"
	FeedUnreadable Code = "feed-unreadable"
	SlotFailed     Code = "slot-failed"
)

// The codes of a handover, a surge, and the network's return.
const (
	HandoverImpossible Code = "handover-impossible"
	HandoverTimedOut   Code = "handover-timed-out"
	KubeletNotResumed  Code = "kubelet-not-resumed"
	ServicesUnknown    Code = "services-unknown"
	SurgeFailed        Code = "surge-failed"
	NetworkNotBack     Code = "network-not-back"
)

// The codes of the host's hooks. HookFailed is that of a pod's preStop hook.
const (
	HostHookFailed  Code = "host-hook-failed"
	HostHookRefused Code = "host-hook-refused"
	HostHookIgnored Code = "host-hook-ignored"
)

// The codes of a missing delay lock.
const (
	BusMissing    Code = "bus-missing"
	BusHung       Code = "bus-hung"
	BusDenied     Code = "bus-denied"
	LogindMissing Code = "logind-missing"
	LogindHung    Code = "logind-hung"
	LogindFailed  Code = "logind-failed"
	HostGoingDown Code = "host-going-down"
)

// The codes of what weakens a host's protection.
const (
	LimitShort          Code = "limit-short"
	LimitNotLoaded      Code = "limit-not-loaded"
	LimitNotRaised      Code = "limit-not-raised"
	LimitOverridden     Code = "limit-overridden"
	KubeletShutdown     Code = "kubelet-shutdown"
	KubeletUnitUnknown  Code = "kubelet-unit-unknown"
	KubeletUnordered    Code = "kubelet-unordered"
	UnitsUnordered      Code = "units-unordered"
	ShutdownUncommitted Code = "shutdown-uncommitted"
	DeadlineUnsaved     Code = "deadline-unsaved"
	ShutdownMissed      Code = "shutdown-missed"
)

// The codes of stopping pods in place.
const (
	KubeletInactive     Code = "kubelet-inactive"
	KubeletNotStopped   Code = "kubelet-not-stopped"
	KubeletNotStarted   Code = "kubelet-not-started"
	RuntimeUnreachable  Code = "runtime-unreachable"
	ContainersNotFound  Code = "containers-not-found"
	ContainerNotStopped Code = "container-not-stopped"
	HooksSkipped        Code = "hooks-skipped"
	HookFailed          Code = "hook-failed"
	VolumeMounted       Code = "volume-mounted"
	PodUnwritten        Code = "pod-unwritten"
	InPlaceOff          Code = "in-place-off"
)

// The problems of reboots in turn.
const (
	RebootHalted       Code = "reboot-halted"
	RebootUndone       Code = "reboot-undone"
	SentinelUnreadable Code = "sentinel-unreadable"
	TurnUnwritten      Code = "turn-unwritten"
)

// The codes that only bowout reboot raises.
const (
	RolloutIncomplete Code = "rollout-incomplete"
	RolloutLeft       Code = "rollout-left"
	NotHalted         Code = "not-halted"
)
