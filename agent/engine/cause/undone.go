package cause

import (
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
)

// The wait before a drain that a hook undid is tried again grows between these two.
const firstUndoneWait, longestUndoneWait = 30 * time.Second, 30 * time.Minute

// undone puts off a cause whose drain a hook has undone. The zero value puts off nothing.
type undone struct {
	failure string
	retry   pass.Retry
}

func (u *undone) fail(p *pass.Pass, failure string) {
	u.failure = failure
	u.retry.Fail(p, firstUndoneWait, longestUndoneWait)
}

func (u *undone) waits(now time.Time) bool { return u.retry.At.After(now) }

// describe shows the causes that are put off, on a node that has no other.
func (u *undone) describe(status *pass.Status, causes ...model.Cause) {
	if len(causes) > 0 && status.Phase == pass.PhaseInService {
		status.Phase, status.Causes = pass.PhaseQueued, append(status.Causes, causes...)
		status.Waiting = "another try at " + u.retry.At.UTC().Format("15:04:05 UTC") + ", because of " + u.failure
	}
}
