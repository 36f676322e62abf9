package drain

import "bowout/internal/pass"

// hooksDue says which points for hooks the run has reached, going by the last plan.
func (d *Drainer) hooksDue(p *pass.Pass, in input) pass.HooksDue {
	r, holds := d.run, in.demand.Hooks
	times := r.gates.HookTimes
	planned := !holds.Listing && (!r.hard() || !times.BeforeBy.IsZero())
	if !planned || holds.Before == "" && holds.Drained == "" {
		return pass.HooksDue{}
	}
	inPlace := r.takeover.all == takeoverDone || r.takeover.offline
	return pass.HooksDue{
		// Hooks need no API server, so a shutdown does not spend their time on a cordon that may never come.
		Before:   in.marks.Cordoned || inPlace || r.hard() && p.WaitUntil(r.start.Add(r.cordonPatience())),
		Drained:  times.WorkloadsOver && (inPlace || in.view.Listed && r.awaitCordon(p, in)),
		BeforeBy: times.BeforeBy, DrainedBy: times.DrainedBy,
	}
}
