package problem

// The codes of what plan and check foresee for a workload's requests and wishes.
const (
	StopsWhileRouted Code = "stops-while-routed"
	NoOtherReplica   Code = "no-other-replica"
	WishIgnored      Code = "wish-ignored"
)
