package pass

import (
	"time"

	"bowout/agent/model"
)

// HookPoint is when the host's hooks are run, and the name of their directory.
type HookPoint string

// The points.
const (
	PointCheck   HookPoint = "check"
	PointBefore  HookPoint = "before"
	PointDrained HookPoint = "drained"
	PointAfter   HookPoint = "after"
)

// HookRefused is a hook of the host's that was not run, since its file cannot be trusted.
const HookRefused HookResult = "refused"

// NoteHook is a hook of the host's that starts, has output, or has ended.
const NoteHook NoteKind = "hook"

// Hook is one of the host's hooks, and what became of it. Its texts are safe for a terminal.
type Hook struct {
	Point HookPoint
	// Name is empty if the point's directory could not be read.
	Name string
	// Result is empty until the hook has ended.
	Result HookResult
	// Detail says why it did not succeed.
	Detail         string
	Started, Ended time.Time
	// Timeout is the one that its file gives in place of hook-timeout, or zero.
	Timeout time.Duration
}

// Failed reports whether the hook has ended in any way but success.
func (h Hook) Failed() bool { return h.Result != "" && h.Result != HookRan }

// Title is as in "the before hook 10-flush".
func (h Hook) Title() string {
	if h.Name == "" {
		return "the " + string(h.Point) + " hooks"
	}
	return "the " + string(h.Point) + " hook " + h.Name
}

// String is the title, and the detail if there is one.
func (h Hook) String() string {
	if h.Detail == "" {
		return h.Title()
	}
	return h.Title() + ": " + h.Detail
}

// HookCause is why the node leaves service, as a hook is told it.
type HookCause struct {
	Name   string `json:"name"`
	Detail string `json:"detail,omitempty"`
}

// CausePoweroff names the shutdown of `bowout poweroff`, which is no kind of its own.
const CausePoweroff = "poweroff"

// HookCauseOf names a cause by its kind.
func HookCauseOf(cause model.Cause) HookCause { return HookCause{string(cause.Kind), cause.Detail} }

// HookHolds is what a drain must wait for of the hooks.
type HookHolds struct {
	// Listing is true until it is known whether there are any.
	Listing bool
	AwaitedHooks
}

// HookResults is how a drain's hooks stand.
type HookResults struct {
	// HookFailed says which hook's failure undoes the drain, if one does.
	HookFailed string
	// UpdateFailed says which of a turn's drained hooks has failed, if one has. The host may be half updated.
	UpdateFailed string
	// HookBusy names the hook for which a turn must not be given up yet. HookEnds is its limit, if it runs.
	HookBusy string
	HookEnds time.Time
	// Preparing is true until a turn's before hooks have ended.
	Preparing bool
	// Updating names the drained hook of a turn that runs or is due. Updated is true once none is left.
	Updating string
	Updated  bool
}

// HooksDue is which points a drain has reached.
type HooksDue struct {
	Before, Drained bool
	// BeforeBy and DrainedBy are when the drain goes on regardless, or zero if it never does.
	BeforeBy, DrainedBy time.Time
}

// ListHooks asks which hooks there are.
type ListHooks struct {
	// Restore is true for those of the point after, and false for those of a drain.
	Restore bool
	// Afresh drops the results that the host has kept, since they are of an earlier drain.
	Afresh bool
}

// HooksListed is the result of a ListHooks.
type HooksListed struct {
	Restore bool
	// Hooks are in the order in which they are to run. Those that have ended in this boot have their results, and one that still runs its start.
	Hooks []Hook
}

// RunHook runs a hook, or waits for it if an earlier process has started it.
type RunHook struct {
	Point HookPoint
	Name  string
	Node  string
	Cause HookCause
	// Deadline is the drain's hard one, or zero.
	Deadline time.Time
	// Limit is how long the hook may take.
	Limit time.Duration
}

// HookEnded is the result of a RunHook.
type HookEnded struct{ Hook Hook }

// StopHook kills the hook that runs, if one does. That hook then has no HookEnded.
type StopHook struct{}

// RememberHooks keeps, across boots, that the after hooks are owed for a cause.
// The zero value forgets that, and the results of the hooks too.
type RememberHooks struct{ Owed HookCause }

// HooksRecalled is what an earlier process of any boot last asked to have remembered.
type HooksRecalled struct{ Owed HookCause }

func (ListHooks) effect()     {}
func (RunHook) effect()       {}
func (StopHook) effect()      {}
func (RememberHooks) effect() {}
func (HooksListed) event()    {}
func (HookEnded) event()      {}
func (HooksRecalled) event()  {}

// AwaitedHooks names, for each point of a drain, the host's hook that it waits for, if any.
type AwaitedHooks struct {
	Before, Drained string
	// DrainedSince is when the drain reached that point, or zero.
	DrainedSince time.Time
}
