package model

// Method is how a pod is asked to stop.
type Method string

// The methods.
const (
	Eviction Method = "eviction"
	// Deletion is a graceful delete, which no budget can refuse.
	Deletion Method = "deletion"
	// InPlace stops the containers through the host, and leaves the pod's object and its data.
	InPlace Method = "in-place"
)

// KubeletCosts are what is lost with the kubelet's unit, where that holds more than the kubelet.
type KubeletCosts struct {
	// Hooks is true if the container runtime goes too, so that no preStop hook can run.
	Hooks bool
	// API is true if the way to the API server does.
	API bool
}

// Exceed reports whether there is a cost that accepted lacks.
func (c KubeletCosts) Exceed(accepted KubeletCosts) bool {
	return c.Hooks && !accepted.Hooks || c.API && !accepted.API
}

// Verdict is what a drain does with a pod.
type Verdict string

// The verdicts.
const (
	// Evict asks the pod to stop, once its tier is open.
	Evict Verdict = "evict"
	// Hold waits for the pod to finish by itself, as for a closed budget.
	Hold Verdict = "hold"
	// Wait waits for a terminating pod to exit.
	Wait Verdict = "wait"
	// Unconfirmed is a terminating pod that should have exited by now.
	Unconfirmed Verdict = "unconfirmed"
	// Leave neither touches the pod nor waits for it.
	Leave Verdict = "leave"
)
