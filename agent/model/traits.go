package model

// CauseKind is a kind of reason to drain.
type CauseKind string

// The kinds of cause.
const (
	Shutdown  CauseKind = "shutdown"
	Notice    CauseKind = "notice"
	Advice    CauseKind = "advice"
	Condition CauseKind = "condition"
	Reboot    CauseKind = "reboot"
	Manual    CauseKind = "manual"
)

// CauseKinds lists the kinds of cause, the most serious first.
func CauseKinds() []CauseKind {
	return []CauseKind{Shutdown, Notice, Advice, Condition, Reboot, Manual}
}

// Writer is who puts a kind of cause into the record.
type Writer int

// The writers.
const (
	// UnknownWriter is a newer bowout, or some other program.
	UnknownWriter Writer = iota
	ByAgent
	// ByCommand sets a cause's Done once its drain has succeeded.
	ByCommand
)

// Traits are all that may be known of a kind of cause outside its own source.
type Traits struct {
	Writer Writer
	// HardDeadline is true if the cause's deadline overrides budgets and cuts graces.
	HardDeadline bool
	// GoingDown is true if the host will go down for this cause.
	GoingDown bool
	// HoldsHost is true if the OS has begun to shut down, and waits for the release.
	HoldsHost bool
	// PerNodePods is true if per-node pods are stopped too.
	PerNodePods bool
	// DismissedByUncordon is true if an uncordon or a restore has the cause ignored
	// until it next arises. An uncordon does so only while the host is not going down.
	DismissedByUncordon bool
	// SurvivesBoot is true if the cause still stands after a reboot.
	SurvivesBoot bool
	// EndsInReboot is true if the agent reboots the host once it is drained. Until then it can give that up, so the host is not yet going down.
	EndsInReboot bool
}

// TraitsOf returns the traits of a kind, known or not.
func TraitsOf(kind CauseKind) Traits {
	switch kind {
	case Shutdown:
		return Traits{Writer: ByAgent, HardDeadline: true, GoingDown: true, PerNodePods: true, HoldsHost: true}
	case Notice:
		return Traits{Writer: ByAgent, HardDeadline: true, GoingDown: true, PerNodePods: true, DismissedByUncordon: true}
	case Advice:
		return Traits{Writer: ByAgent, DismissedByUncordon: true, SurvivesBoot: true}
	case Condition:
		return Traits{Writer: ByAgent, DismissedByUncordon: true, SurvivesBoot: true}
	case Reboot:
		return Traits{Writer: ByAgent, EndsInReboot: true}
	case Manual:
		return Traits{Writer: ByCommand, SurvivesBoot: true}
	}
	return Traits{SurvivesBoot: true}
}
