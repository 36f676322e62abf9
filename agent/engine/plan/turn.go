package plan

import (
	"time"

	"bowout/agent/model"
)

// longExit is how much grace a terminating pod must have left to be waited for before the others are evicted.
const longExit = time.Minute

// TurnOutlook is what a turn would have to wait for, as far as the pods themselves show.
type TurnOutlook struct {
	// Awaited completes "waiting for ...", if a pod is left to finish. Next is when time alone changes that, or zero.
	Awaited string
	Next    time.Time
	// Budgeted are the pods that a budget could keep from going.
	Budgeted []model.Pod
	// Finishing has the UIDs of the pods that are left to finish.
	Finishing []string
}

// LookAhead finds the pods that a turn waits for before it evicts any. It leaves out what serves other pods,
// which may be free to go only once those have.
func LookAhead(pods []*model.Pod, policy Policy, n *model.Node, now time.Time) TurnOutlook {
	made := Make(pods, policy, Drain{Node: n.Name, ControlPlane: n.ControlPlane, Reboot: true}, now)
	outlook := TurnOutlook{Next: made.Next}
	for _, e := range made.Entries {
		servesOthers := e.Tier > model.AppSupport || e.Tier == model.AppSupport && (e.tierOverridden || servesStorage(e.Pod))
		finishing := e.Verdict == model.Hold && !e.AsksBudget
		if finishing && !servesOthers {
			outlook.Finishing = append(outlook.Finishing, e.Pod.UID)
		}
		switch {
		case servesOthers || outlook.Awaited != "":
		case finishing:
			outlook.Awaited = "the pod " + e.Pod.ID() + " to finish: " + e.Reason
		case e.Verdict == model.Wait && e.Pod.GraceEnds.Sub(now) > longExit:
			outlook.Awaited = "the pod " + e.Pod.ID() + " to exit"
		case e.Unasked() && !e.Pod.WantsSurge(): // a surge begins with a refused eviction
			outlook.Budgeted = append(outlook.Budgeted, *e.Pod)
		}
	}
	return outlook
}
