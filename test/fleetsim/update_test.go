package fleetsim

import (
	"time"

	"bowout/agent/engine/pass"
)

// update is a host's one drained hook, which does something only in a turn. It outlives the agent that starts it.
type update struct {
	takes time.Duration
	fails bool
	// last is the attempt whose result the host has kept. ends is zero unless it runs.
	last pass.Hook
	ends time.Time
}

func (h *host) updating() bool { return h.update != nil && !h.update.ends.IsZero() }

func (p *process) serveHooks(effect pass.Effect) {
	u := p.update
	switch e := effect.(type) {
	case pass.ListHooks:
		listed := pass.HooksListed{Restore: e.Restore}
		if e.Afresh && !p.updating() {
			u.last = pass.Hook{}
		}
		if u.last.Point, u.last.Name, u.last.Timeout = pass.PointDrained, "update", 3*timeout; !e.Restore {
			listed.Hooks = []pass.Hook{u.last}
		}
		p.deliver(p.latency(), listed)
	case pass.RememberHooks:
		if e.Owed.Name == "" && !p.updating() {
			u.last = pass.Hook{}
		}
	case pass.RunHook:
		p.runUpdate(e)
	case pass.StopHook:
		if p.updating() {
			p.fail("%s killed its update", p.facts.Name)
		}
	}
}

func (p *process) runUpdate(run pass.RunHook) {
	h, u := p.host, p.update
	if !h.updating() && u.last.Result == "" {
		inTurn, takes := run.Cause.Name == "reboot", p.latency()
		if inTurn {
			h.log("begins its update")
			takes = u.takes
		}
		u.last.Started, u.ends = h.now, h.now.Add(takes)
		h.after(takes, func() {
			u.ends, u.last.Result = time.Time{}, pass.HookRan
			if inTurn && u.fails {
				h.log("its update fails")
				h.reached["an update that fails"]++
				u.last.Result, h.brokenAt = pass.HookFailed, h.now
			}
		})
	}
	p.after(max(0, u.ends.Sub(p.now)), func() { p.step(pass.HookEnded{Hook: u.last}) })
}
