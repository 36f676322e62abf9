package problem

// The codes of the host's hooks. HookFailed is that of a pod's preStop hook.
const (
	HostHookFailed  Code = "host-hook-failed"
	HostHookRefused Code = "host-hook-refused"
	HostHookIgnored Code = "host-hook-ignored"
)
