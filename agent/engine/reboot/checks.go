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
	checkingControlPlane
	checkingHooks
)

// checks asks whether the host may reboot: whether it is in use, how the rest of its control plane is, and then the hooks.
type checks struct {
	step         checkStep
	began, ended time.Time
	// refusal is that of the last run that ended.
	refusal      string
	state        model.RebootState
	controlPlane bool
}

func (c *checks) passed() bool { return !c.ended.IsZero() && c.refusal == "" }

// run starts the checks, unless they are under way or have just refused.
func (c *checks) run(p *pass.Pass, state model.RebootState, controlPlane bool) {
	refusalLapsed := p.DueOrWake(c.ended.Add(recheckAfter))
	if c.step == checksIdle && (c.refusal == "" || refusalLapsed) {
		c.step, c.began, c.state, c.controlPlane = checkingLocks, p.Now, state, controlPlane
		p.Do(pass.Reboot{DryRun: true})
	}
}

func (c *checks) apply(p *pass.Pass, event pass.Event) {
	switch e := event.(type) {
	case pass.RebootAnswered:
		c.answered(p, checkingLocks, e.Refusal)
	case pass.ControlPlaneChecked:
		c.answered(p, checkingControlPlane, e.Refusal)
	case pass.CheckHooksRan:
		c.answered(p, checkingHooks, e.Refusal)
	}
}

// answered ends the checks, or goes on to the next.
func (c *checks) answered(p *pass.Pass, step checkStep, refusal string) {
	switch {
	case step != c.step:
	case refusal != "" || step == checkingHooks:
		c.step, c.ended, c.refusal = checksIdle, p.Now, refusal
	case step == checkingLocks && c.controlPlane:
		c.step = checkingControlPlane
		p.Do(pass.CheckControlPlane{})
	default:
		c.step = checkingHooks
		p.Do(pass.RunCheckHooks{Cause: model.RebootCause(c.state.Need, c.state.Began)})
	}
}

// waiting completes "waiting for ...".
func (c *checks) waiting() string { return cmp.Or(c.refusal, "its check hooks to end") }
