package problem

// The codes of stopping pods in place.
const (
	KubeletInactive     Code = "kubelet-inactive"
	KubeletNotStopped   Code = "kubelet-not-stopped"
	KubeletNotStarted   Code = "kubelet-not-started"
	RuntimeUnreachable  Code = "runtime-unreachable"
	ContainersNotFound  Code = "containers-not-found"
	ContainerNotStopped Code = "container-not-stopped"
	HooksSkipped        Code = "hooks-skipped"
	HookFailed          Code = "hook-failed"
	VolumeMounted       Code = "volume-mounted"
	PodUnwritten        Code = "pod-unwritten"
	InPlaceOff          Code = "in-place-off"
)
