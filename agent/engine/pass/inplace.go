package pass

import (
	"time"

	"bowout/agent/model"
	"bowout/agent/problem"
)

// TakeOver stops the kubelet, so that pods can be stopped in place and stay stopped.
// It changes nothing unless the containers are found. It may be asked again, and
// by a later process.
type TakeOver struct {
	// All is true if every pod is to be stopped. At least one must then be found.
	All bool
	// Need lists the UIDs of pods of which one must be found, to show that the runtime is the kubelet's.
	Need []string
	// Accepts are the costs that have been prepared for. With any other, the kubelet is left running.
	Accepts model.KubeletCosts
	// Deadline is the drain's. A host that is still up soon after gets its kubelet back from systemd.
	Deadline time.Time
	// Bypass is true in a drain from the unit's stop, when systemd runs no new job.
	Bypass bool
}

// TookOver is the result of a TakeOver.
type TookOver struct {
	// Failure says why there is no way to stop pods in place. The kubelet then runs as before.
	Failure problem.Problem
	// Costs are what a stop of this host's kubelet costs. Declined is true if they were not accepted.
	Costs    model.KubeletCosts
	Declined bool
	// Warning says what the way that was found lacks, such as preStop hooks.
	Warning problem.Problem
	// Pods are those that have a container, running or not, as far as the runtime can describe them.
	Pods []*model.Pod
}

// TakeOverRecalled says that an earlier process stopped the kubelet, and has not started it again.
type TakeOverRecalled struct{ All bool }

// AwaitStopped waits until the host runs no process of some pods' containers, which it knows seconds before the kubelet says so.
// It replaces the last one, and gives up at Until, so the zero value only ends the last.
type AwaitStopped struct {
	UIDs  []string
	Until time.Time
}

// PodsStopped is the result of an AwaitStopped. It names no pod unless all have stopped.
type PodsStopped struct{ UIDs []string }

// HandBack abandons every StopInPlace and Unmount, and starts the kubelet again if bowout stopped it.
type HandBack struct{}

// HandedBack is the result of a HandBack.
type HandedBack struct{ Failure problem.Problem }

// StopInPlace stops a pod's containers and leaves its object alone. It is answered
// within moments of the end of the grace, whatever hangs.
type StopInPlace struct {
	UID string
	// Grace covers the preStop hooks and the containers.
	Grace time.Duration
	// Sidecars names the native sidecars, in the order in which they were started.
	Sidecars []string
	// Began is when the kubelet began to stop the pod, or zero. Its preStop hooks are then not begun again.
	Began time.Time
	// Rerun removes each container that the stop makes exit with 0, which the kubelet would take for finished work.
	Rerun bool
}

// StoppedInPlace is the result of a StopInPlace.
type StoppedInPlace struct {
	UID string
	// Failure is set unless every container was seen to have exited. Finding none is a failure.
	Failure problem.Problem
	// Hook is the worst that became of the pod's preStop hooks, and HookDetail says why.
	Hook       HookResult
	HookDetail string
	// These are as in model.Pod.
	Killed, HasExitCode bool
	ExitCode            int
}

// HookResult is what became of a preStop hook that bowout had to run. It is empty if there was none.
type HookResult string

// The results of a hook.
const (
	HookRan      HookResult = "ran"
	HookFailed   HookResult = "failed"
	HookTimedOut HookResult = "timed-out"
	// HookSkipped could not be started, as when containers are stopped by signals.
	HookSkipped HookResult = "skipped"
)

// Unmount syncs and unmounts the volumes of a pod that was stopped in place, and gives up at Until.
type Unmount struct {
	UID   string
	Until time.Time
}

// Unmounted is the result of an Unmount.
type Unmounted struct {
	UID string
	// Failure is set if a volume is still mounted.
	Failure problem.Problem
}

// WritePod writes what a kubelet would have, or corrects what it wrote.
type WritePod struct {
	UID, Namespace, Name string
	Change               PodChange
}

// PodChange is one write to a pod's object.
type PodChange string

// The changes.
const (
	// MarkNotReady takes a pod that keeps its object out of its Services.
	MarkNotReady PodChange = "not-ready"
	// MarkFailed sets the phase of a Job's pod that was interrupted.
	MarkFailed PodChange = "failed"
	// RemoveObject is the delete with no grace that follows an evicted pod's exit.
	RemoveObject PodChange = "remove"
)

// PodWritten is the result of a WritePod.
type PodWritten struct {
	Write  WritePod
	Answer Answer
}

// RememberPods keeps what the planner needs of the pods, for a process that has no API server to ask.
type RememberPods struct{ Pods []model.Pod }

// PodsRecalled is what an earlier process of this boot last asked to have remembered.
type PodsRecalled struct{ Pods []model.Pod }

func (TakeOver) effect()     {}
func (AwaitStopped) effect() {}
func (HandBack) effect()     {}
func (StopInPlace) effect()  {}
func (Unmount) effect()      {}
func (WritePod) effect()     {}
func (RememberPods) effect() {}

func (TookOver) event()         {}
func (TakeOverRecalled) event() {}
func (PodsStopped) event()      {}
func (HandedBack) event()       {}
func (StoppedInPlace) event()   {}
func (Unmounted) event()        {}
func (PodWritten) event()       {}
func (PodsRecalled) event()     {}
