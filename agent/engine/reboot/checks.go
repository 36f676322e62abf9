package reboot

import (
	"cmp"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
)

type checkStep int

const (
	checksIdle checkStep = iota
	checkingLocks
	checkingHooks
)

// checks asks the host whether it may reboot: first logind's block locks, and then the hooks.
type checks struct {
	step         checkStep
	began, ended time.Time
	// refusal is that of the last run that ended.
	refusal string
	state   model.RebootState
}

func (c *checks) passed() bool { return !c.ended.IsZero() && c.refusal == "" }

// run starts the checks, unless they are under way or have just refused.
func (c *checks) run(p *pass.Pass, state model.RebootState) {
	refusalLapsed := p.DueOrWake(c.ended.Add(recheckAfter))
	if c.step == checksIdle && (c.refusal == "" || refusalLapsed) {
		c.step, c.began, c.state = checkingLocks, p.Now, state
		p.Do(pass.Reboot{DryRun: true})
	}
}

func (c *checks) apply(p *pass.Pass, event pass.Event) {
	switch e := event.(type) {
	case pass.RebootAnswered:
		if c.step != checkingLocks {
			return
		}
		if e.Refusal != "" {
			c.end(p, e.Refusal)
			return
		}
		c.step = checkingHooks
		p.Do(pass.RunCheckHooks{Cause: model.RebootCause(c.state.Need, c.state.Began)})
	case pass.CheckHooksRan:
		if c.step == checkingHooks {
			c.end(p, e.Refusal)
		}
	}
}

func (c *checks) end(p *pass.Pass, refusal string) {
	c.step, c.ended, c.refusal = checksIdle, p.Now, refusal
}

// waiting completes "waiting for ...".
func (c *checks) waiting() string { return cmp.Or(c.refusal, "its check hooks to end") }
