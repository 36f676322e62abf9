package problem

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
