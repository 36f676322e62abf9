package problem

// The problems of reboots in turn.
const (
	RebootHalted       Code = "reboot-halted"
	RebootUndone       Code = "reboot-undone"
	SentinelUnreadable Code = "sentinel-unreadable"
	TurnUnwritten      Code = "turn-unwritten"
)
