package problem

// The codes that only bowout reboot raises.
const (
	RolloutIncomplete Code = "rollout-incomplete"
	RolloutLeft       Code = "rollout-left"
	NotHalted         Code = "not-halted"
)
