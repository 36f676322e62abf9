package cluster

import "bowout/internal/pass"

// Hurry tells the client whether every second counts, and has it relist when the
// pods known cannot be trusted. It returns the view that results.
func (c *Cluster) Hurry(p *pass.Pass, demand pass.Demand, progress pass.Progress, marks pass.Marks) pass.View {
	if c.options.Command {
		return c.view // its client is new, and always in a hurry
	}
	on := progress.UnderWay() || !progress.Deadline.IsZero() || marks.Restoring
	relist := progress.Fresh || c.shouldProbeAPI(p, demand, progress)
	if on != c.hurried || relist {
		c.hurried = on
		p.Do(pass.Hurry{On: on})
	}
	if relist {
		// Distrust the pod list until the relist: the old watch may have died silently.
		c.view.Listed = false
		c.heard(p, false)
	}
	return c.view
}

// shouldProbeAPI reports whether a shutdown is halfway to giving up on an API server
// that may be well. One lost answer, with quiet watches, looks like an outage.
func (c *Cluster) shouldProbeAPI(p *pass.Pass, demand pass.Demand, progress pass.Progress) bool {
	holdsHost := !demand.Signal.IsZero() && progress.UnderWay()
	silentWithWatches := c.view.Listed && !c.view.SilentSince.IsZero()
	return holdsHost && silentWithWatches && p.WaitUntil(c.view.SilentSince.Add(pass.GiveUpAfter/2))
}
