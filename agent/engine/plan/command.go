package plan

import (
	"time"

	"bowout/agent/model"
)

// Command is what the flags of one `bowout drain` ask, beyond the settings. The agent's is zero.
type Command struct {
	// Selects, unless it is nil, picks the pods to drain by their labels.
	Selects func(labels map[string]string) bool
	// Grace, unless it is 0, replaces each pod's own grace period.
	Grace time.Duration
	// Delete deletes pods instead of evicting them, which asks no budget.
	Delete bool
	// SkipWaitAfter, unless it is 0, is how far past its grace a terminating pod is waited for.
	SkipWaitAfter time.Duration
}

// Includes reports whether a pod is among those to drain.
func (c Command) Includes(pod *model.Pod) bool { return c.Selects == nil || c.Selects(pod.Labels) }

// waitEnds is when a terminating pod is no longer waited for, or zero if it always is.
func (c Command) waitEnds(pod *model.Pod) time.Time {
	if c.SkipWaitAfter == 0 || !pod.Terminating() {
		return time.Time{}
	}
	return pod.GraceEnds.Add(c.SkipWaitAfter)
}

func (c Command) skipsWait(pod *model.Pod, now time.Time) bool {
	ends := c.waitEnds(pod)
	return !ends.IsZero() && !now.Before(ends)
}
