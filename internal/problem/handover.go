package problem

// The codes of a handover, a surge, and the network's return.
const (
	HandoverImpossible Code = "handover-impossible"
	HandoverTimedOut   Code = "handover-timed-out"
	KubeletNotResumed  Code = "kubelet-not-resumed"
	ServicesUnknown    Code = "services-unknown"
	SurgeFailed        Code = "surge-failed"
	NetworkNotBack     Code = "network-not-back"
)
