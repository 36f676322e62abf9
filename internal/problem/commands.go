package problem

// The codes that only bowout check raises.
const (
	BypassUnknown  Code = "bypass-unknown"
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
