package problem

// The codes of what plan and check foresee for a workload's requests and wishes.
const (
	StopsWhileRouted  Code = "stops-while-routed" // Requests could fail, since a pod with no preStop hook and no handover stops while it is still routed to.
	NoOtherReplica    Code = "no-other-replica"   // Requests would fail until a replacement is ready, since no other node serves the Service.
	AnnotationIgnored Code = "wish-ignored"       // A pod's bowout.dev/budgets, bowout.dev/handover or bowout.dev/surge has no effect.
)

// The codes of the agent's own state.
const (
	NoAgent            Code = "no-agent"            // No agent runs on the host, or none has reported on the Node.
	DryRun             Code = "dry-run"             // dry-run is on, so the node is only observed.
	AgentStopped       Code = "agent-stopped"       // The agent was stopped.
	AgentSilent        Code = "agent-silent"        // The agent has left no verdict, or its heartbeat is stale.
	AgentNotReady      Code = "agent-not-ready"     // The agent is still starting.
	AgentUnknown       Code = "agent-unknown"       // The lock files in run-dir cannot be used, so it is not known which agents run.
	AgentElsewhere     Code = "agent-elsewhere"     // logind lists the lock, but no agent uses this run-dir.
	SecondAgent        Code = "second-agent"        // A second agent stands by on the host, or both the package and the chart are installed.
	NotAUnit           Code = "not-a-unit"          // The agent is not the systemd unit, so it misses a shutdown that skips logind.
	LaunchFailed       Code = "launch-failed"       // The chart's pod could not install the agent on its host, or the agent could not remove itself.
	CannotDrain        Code = "cannot-drain"        // The agent says that it cannot drain, and gives no finer code.
	SettingIneffective Code = "setting-ineffective" // A setting is valid but doubtful, or has no effect.
	SettingsInvalid    Code = "settings-invalid"    // The settings have a mistake, so the agent does not protect the node. One in a setting for reboots only turns those off.
	ReportFailed       Code = "report-failed"       // A report, an Event, a condition or a webhook call could not be delivered.
	MetricsUnavailable Code = "metrics-unavailable" // The agent cannot listen on metrics-address.
)

// The codes of failures to read a cloud's metadata service.
const (
	MetadataURLInvalid Code = "metadata-url-invalid" // metadata-url cannot be used.
	FeedUnreachable    Code = "feed-unreachable"     // The metadata service does not answer.
	FeedThrottled      Code = "feed-throttled"       // The metadata service answers 429.
	FeedRefused        Code = "feed-refused"         // The metadata service answers with another HTTP error.
)

// The codes of failures to use the API server.
const (
	KubeconfigMissing  Code = "kubeconfig-missing"  // No kubeconfig was found, or the one named does not exist.
	KubeconfigUnusable Code = "kubeconfig-unusable" // The kubeconfig, or a file that it names, cannot be read or used.
	APIAddressUnknown  Code = "api-address-unknown" // A pod has no address for the API server but the Service IP.
	APIUnauthorized    Code = "api-unauthorized"    // The API server does not accept the credentials.
	APIForbidden       Code = "api-forbidden"       // The credentials may not make a request.
	APIOverloaded      Code = "api-overloaded"      // The API server answers 429.
	APIFailing         Code = "api-failing"         // The API server answers with another error.
	APIUnreachable     Code = "api-unreachable"     // The API server does not answer.
	PluginFailed       Code = "plugin-failed"       // The kubeconfig's credential plugin failed or hung.
	AdmissionDenied    Code = "admission-denied"    // An admission webhook or policy refused the request.
	RequestInvalid     Code = "request-invalid"     // The API server took the request for invalid.
	DisruptionUnmarked Code = "disruption-unmarked" // A pod is deleted without its DisruptionTarget condition.
	NodeNameUnknown    Code = "node-name-unknown"   // Nothing says which node is meant.
	NodeNameWrong      Code = "node-name-wrong"     // The node's name is not valid, or the credentials are another node's.
)

// The codes that only bowout check raises.
const (
	OutOfService   Code = "out-of-service"  // bowout has the node out of service.
	NoticeListed   Code = "notice-listed"   // A feed lists a notice.
	RightsLimited  Code = "rights-limited"  // The credentials lack a permission that a drain can do without.
	RightsUnknown  Code = "rights-unknown"  // The permissions could not be asked for.
	SealMissing    Code = "seal-missing"    // The seal policy is not installed.
	SealUnknown    Code = "seal-unknown"    // The seal policy could not be looked for.
	PodsUnknown    Code = "pods-unknown"    // The pods could not be listed.
	BudgetsUnknown Code = "budgets-unknown" // The budgets could not be listed.
)

// The codes of a dry run's concerns. Each is spelled as the concern's kind.
const (
	BudgetNeverOpens Code = "budget-never-opens" // A budget can never allow an eviction.
	TwoBudgets       Code = "two-budgets"        // Two budgets select one pod.
	UnreadyProtected Code = "unready-protected"  // A budget protects pods that are not ready.
	BudgetClosed     Code = "budget-closed"      // A budget is closed for now.
	BudgetPaces      Code = "budget-paces"       // A budget lets only some of the pods go at a time.
	PodsHeld         Code = "held"               // Pods are left to finish by themselves.
	GraceCut         Code = "grace-cut"          // Pods would get less than their grace.
	PodLost          Code = "pod-lost"           // Pods with no controller would be destroyed, or could not start again.
	DataLost         Code = "data-lost"          // An eviction would clear emptyDir data on disk.
	JobFails         Code = "job-fails"          // An eviction would fail a Job for good.
)

// The codes of bowout drain and bowout restore.
const (
	WouldDestroy      Code = "would-destroy"        // Unless a flag allows it, the drain will not destroy emptyDir data or pods with no controller.
	NodeNotReady      Code = "node-not-ready"       // Without --force, a node that is not Ready is not removed.
	DrainTimedOut     Code = "drain-timed-out"      // The drain took longer than --timeout.
	DrainInterrupted  Code = "drain-interrupted"    // A signal ended the drain.
	DrainForbidden    Code = "drain-forbidden"      // The API server forbids the cordon or an eviction.
	DrainOvertaken    Code = "drain-overtaken"      // Someone else uncordoned, restored or deleted the node.
	DrainFailed       Code = "drain-failed"         // The drain failed for another reason.
	NodeHeld          Code = "node-held"            // bowout.dev/hold keeps the node cordoned.
	PerNodePodMissing Code = "per-node-pod-missing" // A per-node workload did not come back.
	RestoreFailed     Code = "restore-failed"       // The restore failed for another reason.
)

// Observed is why a node with dry-run on is not protected.
func Observed() Problem {
	return Fail(DryRun, "dry-run is on, so bowout changes nothing and holds no shutdown", "to protect the node, set dry-run to false and restart the agent")
}

// OnlyObserved reports whether dry-run is on and nothing else is wrong.
func OnlyObserved(problems []Problem) bool { return len(problems) == 1 && problems[0].Code == DryRun }

// The codes that the engine raises.
const (
	NodeMissing   Code = "node-missing"   // The cluster has no Node of that name.
	NodeForeign   Code = "node-foreign"   // The Node reports another boot ID than this host's.
	RightsMissing Code = "rights-missing" // The credentials lack a permission that the drain needs.

	RecordUnreadable Code = "record-unreadable" // bowout.dev/drain cannot be read.
	TaintForbidden   Code = "taint-forbidden"   // The credentials may not set or lift the taint.
	LabelsForbidden  Code = "labels-forbidden"  // The credentials may not set bowout's labels.
	MarksMutated     Code = "marks-mutated"     // Something changed the marks as they were written.
	MarksForbidden   Code = "marks-forbidden"   // The credentials may not write the marks.
	MarksFailed      Code = "marks-failed"      // Writing the marks failed for another reason.

	SlotForbidden     Code = "slot-forbidden"     // The credentials get no slot: they may not list and watch all Nodes.
	NoticeOutlived    Code = "notice-outlived"    // The host is still up 5 minutes after the time of a notice.
	AcknowledgeFailed Code = "acknowledge-failed" // The cloud could not be told to go ahead.
	DeadPodRemains    Code = "dead-pod-remains"   // A dead pod could not be deleted.
	PodKilled         Code = "pod-killed"         // A pod was still running at the end of its grace.
	CordonUnrecorded  Code = "cordon-unrecorded"  // The node is cordoned with no record, since that could not be written.
)

// The codes of problems that an adapter reports with no more exact one.
const (
	NoLock         Code = "no-lock"         // The delay lock is not held, with no finer code.
	ClusterLost    Code = "cluster-lost"    // The Node or its pods cannot be read, with no finer code.
	FeedUnreadable Code = "feed-unreadable" // A feed's answer cannot be understood.
	SlotFailed     Code = "slot-failed"     // A slot could not be taken or freed.
)

// The codes of a handover, a surge, and the network's return.
const (
	HandoverImpossible Code = "handover-impossible" // The kubelet cannot be paused on this host, so there is no handover.
	HandoverTimedOut   Code = "handover-timed-out"  // A handover ended at its limit or was cut short, before requests had gone elsewhere.
	KubeletNotResumed  Code = "kubelet-not-resumed" // The paused kubelet could not be resumed; systemd does it at the limit.
	ServicesUnknown    Code = "services-unknown"    // The Services that a pod backs, or their endpoints, could not be read.
	SurgeFailed        Code = "surge-failed"        // A surge could not be begun or undone, or a pod asks for one that cannot be done.
	NetworkNotBack     Code = "network-not-back"    // A network or node-critical pod was not Ready a minute after the boot.
)

// The codes of the host's hooks. HookFailed is that of a pod's preStop hook.
const (
	HostHookFailed  Code = "host-hook-failed"  // One of the host's hooks failed, ran out of time, was refused or was not run.
	HostHookRefused Code = "host-hook-refused" // From check: someone other than root could change a hook, or it cannot be read.
	HostHookIgnored Code = "host-hook-ignored" // From check: a file among the hooks is not run.
)

// The codes of a missing delay lock.
const (
	BusMissing    Code = "bus-missing"     // The system bus is not there.
	BusHung       Code = "bus-hung"        // The system bus does not reply.
	BusDenied     Code = "bus-denied"      // The bus or logind denies access.
	LogindMissing Code = "logind-missing"  // logind is not on the bus.
	LogindHung    Code = "logind-hung"     // logind does not reply.
	LogindFailed  Code = "logind-failed"   // logind answers with another error.
	HostGoingDown Code = "host-going-down" // The host is going down, or a sleep is pending.
)

// The codes of what weakens a host's protection.
const (
	LimitShort          Code = "limit-short"          // logind's limit is below the window.
	LimitNotLoaded      Code = "limit-not-loaded"     // logind's limit is short, since it has not loaded what its files say.
	LimitNotRaised      Code = "limit-not-raised"     // logind's limit is short, and raising it failed.
	LimitOverridden     Code = "limit-overridden"     // logind's limit is short, since another file overrides bowout's drop-in.
	KubeletShutdown     Code = "kubelet-shutdown"     // The kubelet's own graceful shutdown is on.
	KubeletUnitUnknown  Code = "kubelet-unit-unknown" // The kubelet's unit could not be found.
	KubeletUnordered    Code = "kubelet-unordered"    // The kubelet's unit would stop before bowout's.
	UnitsUnordered      Code = "units-unordered"      // A shutdown that skips logind would stop containers before the drain.
	ShutdownUncommitted Code = "shutdown-uncommitted" // A pod that starts during the drain could cancel a shutdown that skipped logind.
	DeadlineUnsaved     Code = "deadline-unsaved"     // run-dir cannot be written, so a crash would forget the deadline.
	ShutdownMissed      Code = "shutdown-missed"      // The previous boot ended with no drain.
)

// The codes of stopping pods in place.
const (
	KubeletInactive     Code = "kubelet-inactive"      // No kubelet's unit is active, so pods cannot be stopped in place.
	KubeletNotStopped   Code = "kubelet-not-stopped"   // The kubelet could not be stopped.
	KubeletNotStarted   Code = "kubelet-not-started"   // The kubelet that bowout stopped could not be started again.
	RuntimeUnreachable  Code = "runtime-unreachable"   // The container runtime's socket does not answer.
	ContainersNotFound  Code = "containers-not-found"  // A pod's containers were not found on the host.
	ContainerNotStopped Code = "container-not-stopped" // A container was not seen to exit.
	HooksSkipped        Code = "hooks-skipped"         // Containers are stopped by signals, so preStop hooks do not run.
	HookFailed          Code = "hook-failed"           // A preStop hook failed, or ran out of time.
	VolumeMounted       Code = "volume-mounted"        // A volume of a pod that was stopped in place is still mounted.
	PodUnwritten        Code = "pod-unwritten"         // The credentials may not write a pod's status, or remove its object, in the kubelet's place.
	InPlaceOff          Code = "in-place-off"          // stop-in-place is never.
)

// The problems of reboots in turn.
const (
	RebootHalted       Code = "reboot-halted"       // A node, its update or a workload has not recovered, or the node still has its need, so no other reboots.
	RebootUndone       Code = "reboot-undone"       // A reboot's turn was given up, and is tried again later.
	SentinelUnreadable Code = "sentinel-unreadable" // A file of reboot-sentinel could not be looked at.
	TurnUnwritten      Code = "turn-unwritten"      // A reboot's state could not be written to the Node.
)

// The codes that only bowout reboot raises.
const (
	RolloutIncomplete Code = "rollout-incomplete" // reboot has a node that will not reboot, or was cancelled or deleted.
	RolloutLeft       Code = "rollout-left"       // reboot was interrupted or timed out, and the rollout goes on.
	NotHalted         Code = "not-halted"         // reboot --release named a node whose turn is not a halt.
)
