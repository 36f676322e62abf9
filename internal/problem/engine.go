package problem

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
	HostWarning    Code = "host-warning"
	ClusterLost    Code = "cluster-lost"
	FeedUnreadable Code = "feed-unreadable"
	SlotFailed     Code = "slot-failed"
)
