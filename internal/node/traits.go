package node

// Kind is a kind of reason to drain.
type Kind string

// The kinds of cause. A record names no others, since the first release takes them for corruption.
const (
	Shutdown  Kind = "shutdown"
	Notice    Kind = "notice"
	Advice    Kind = "advice"
	Condition Kind = "condition"
	Manual    Kind = "manual"
)

// Kinds lists the kinds of cause, the most serious first.
func Kinds() []Kind { return []Kind{Shutdown, Notice, Advice, Condition, Manual} }

// Writer is who puts a kind of cause into the record.
type Writer int

// The writers.
const (
	// UnknownWriter is a newer bowout, or some other program.
	UnknownWriter Writer = iota
	Agent
	// Command sets a cause's Done once its drain has succeeded.
	Command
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
	// TakesSlot is true if the drain counts against a limit for the whole cluster.
	TakesSlot bool
}

// TraitsOf returns the traits of a kind, known or not.
func TraitsOf(kind Kind) Traits {
	switch kind {
	case Shutdown:
		return Traits{Writer: Agent, HardDeadline: true, GoingDown: true, PerNodePods: true, HoldsHost: true}
	case Notice:
		return Traits{Writer: Agent, HardDeadline: true, GoingDown: true, PerNodePods: true, DismissedByUncordon: true}
	case Advice:
		return Traits{Writer: Agent, DismissedByUncordon: true, SurvivesBoot: true}
	case Condition:
		return Traits{Writer: Agent, DismissedByUncordon: true, SurvivesBoot: true, TakesSlot: true}
	case Manual:
		return Traits{Writer: Command, SurvivesBoot: true}
	}
	return Traits{SurvivesBoot: true}
}
