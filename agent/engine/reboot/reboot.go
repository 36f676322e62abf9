// Package reboot owns a node's need of a reboot, from its place in the queue to the end of its turn.
// Its state is the model.RebootState on the Node: each pass works out the next one and writes it,
// and acts only on what the Node shows. So a crash or a boot loses nothing.
package reboot

import (
	"cmp"
	"slices"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/engine/plan"
	"bowout/agent/engine/turn"
	"bowout/agent/model"
	"bowout/agent/problem"
	"bowout/agent/when"
)

// requested is the need of a node that has a request and no sentinel file.
const requested = "requested"

// Source is the source of the cause model.Reboot.
type Source struct {
	settings turn.Settings
	policy   plan.Policy
	bootID   string

	host pass.Host
	// sentinel is nil until the host's files have been looked at.
	sentinel *pass.SentinelSeen
	// sawNoSentinel is true once there has been none.
	sawNoSentinel bool
	// goingDown is true while a shutdown or a notice takes the host down.
	goingDown bool

	// state is the Node's, as read from stateText. stateSeen is the first pass that has had it.
	state     model.RebootState
	stateText string
	stateSeen time.Time

	last pass.LastTurn
	// toldMistake and toldHidden are true once the mistake in the settings, and a control plane that cannot be seen, have been noted.
	toldMistake, toldHidden bool

	wait     waiter
	claim    claim
	writer   writer
	status   pass.RebootStatus
	progress progress
}

// New returns a Source that knows of no need yet.
func New(settings turn.Settings, policy plan.Policy, bootID string) *Source {
	s := &Source{settings: settings, policy: policy, bootID: bootID}
	if s.settings.Mode != turn.WhenNeeded {
		s.sentinel = &pass.SentinelSeen{}
	}
	return s
}

// facts are what one pass knows of the node.
type facts struct {
	pass.View
	pass.Results
	state   model.RebootState
	request model.RebootRequest
}

// holdsTurn reports whether the Node has the claim that its state names.
func holdsTurn(n *model.Node, state model.RebootState) bool {
	return state.Token != "" && state.Token == n.Turn.Turn
}

// Apply takes in an event.
func (s *Source) Apply(p *pass.Pass, event pass.Event) {
	switch e := event.(type) {
	case pass.HostSeen:
		s.host = e.Host
	case pass.SentinelSeen:
		s.sentinel, s.sawNoSentinel = &e, s.sawNoSentinel || e.Path == ""
	case pass.TurnRecalled:
		s.last = cmp.Or(s.last, e.LastTurn)
	case pass.ControlPlaneChecked:
		if e.Hidden && !s.toldHidden {
			s.toldHidden = true
			p.Warn(pass.NoteReboot, problem.Warn(problem.RightsLimited,
				"these credentials cannot see the other nodes' etcd and API server pods, so the turn goes by whether their Nodes are Ready",
				"let them list the pods in kube-system, or look at etcd in a check hook"))
		}
	}
	s.writer.apply(p, event)
	s.wait.apply(p, event)
	s.claim.apply(p, event)
}

// Demand adds the reboot to the other causes, while its turn needs the node drained.
func (s *Source) Demand(p *pass.Pass, view pass.View, demand *pass.Demand) {
	s.goingDown = slices.ContainsFunc(demand.Active, model.TakesHostDown)
	if view.Node == nil {
		return
	}
	if text := view.Node.Turn.State; text != s.stateText {
		s.stateText, s.state, s.stateSeen = text, model.ParseRebootState(text), time.Time{}
	}
	state := s.state
	if s.claim.token != state.Token {
		s.claim = claim{token: state.Token}
	}
	cause := model.RebootCause(state.Need, cmp.Or(state.WaitEnded, state.Began))
	cause.GoingDown = !state.CordonOnly
	recorded := model.HasCause(view.Recorded(), cause)
	if (state.HookFailed != "" || s.updateCutShort(state)) && recorded && !view.CordonLifted() {
		demand.Passive = append(demand.Passive, cause) // in any boot, since none is known to mend an update
	}
	if state.BootID != s.bootID || state.Step == model.StepFailed || !holdsTurn(view.Node, state) {
		return
	}
	c := &s.claim
	putBack := recorded && view.CordonLifted() || c.recorded && !recorded
	if putBack && !s.goingDown && c.reboot == notAsked {
		c.undo("the node was put back into service")
	}
	if c.sawShutdown && !s.goingDown {
		// A cause that outlived its shutdown by one pass would begin a new drain, and report it as drained.
		c.undo("the shutdown was cancelled")
	}
	c.recorded, demand.UpdateUnrecorded = recorded, state.Updating == ""
	if c.preparing && c.windowClosed == "" {
		c.windowClosed = s.awaitWindow(p, model.ParseRebootRequest(view.Node.Turn.Request), state).text
	}
	// A drain's first pass evicts nothing, and finds the hook that an earlier process may have left running.
	stopped := c.demanded && state.Step == model.StepDraining && s.settings.StoppedBy(view.Node, p.Now) != ""
	switch step := stepOf(state.Step); {
	case c.undoneBy != "" || !step.beginsDrain && (!step.keepsDrain || !recorded):
	case stopped || c.givingUp || c.windowClosed != "" || state.CordonOnly:
		demand.Passive = append(demand.Passive, cause)
	default:
		c.demanded, demand.Active = true, append(demand.Active, cause)
	}
}

// Finish makes the next step, given how the drain and the marks stand.
func (s *Source) Finish(p *pass.Pass, results pass.Results, view pass.View) {
	s.stateSeen = cmp.Or(s.stateSeen, p.Now)
	s.claim.updateFailed = cmp.Or(s.claim.updateFailed, results.UpdateFailed)
	s.claim.preparing = results.Preparing && s.state.Step == model.StepDraining
	// Until the kubelet reports from this boot, the Node may be another machine's.
	if view.Node == nil || view.Node.BootID != s.bootID || s.sentinel == nil || !s.host.Known {
		s.wait.queue.Stop(p)
		return
	}
	if s.settings.Mistake != "" && !s.toldMistake {
		s.toldMistake = true
		p.Warn(pass.NoteReboot, problem.Warn(problem.SettingsInvalid,
			"reboots are off, since their settings have a mistake: "+s.settings.Mistake, "correct it, then restart the agent"))
	}
	n := view.Node
	f := facts{view, results, s.state, model.ParseRebootRequest(n.Turn.Request)}
	s.writer.confirm(p, n.Turn)
	s.status = pass.RebootStatus{Step: f.state.Step, Need: f.state.Need, Since: f.state.Since}

	s.trackProgress(f, p.Now)
	var next change
	if f.state.Token != "" || f.state.Step == model.StepFailed {
		s.wait.leave(p)
		next = s.inTurn(p, f)
	} else {
		next = s.beforeTurn(p, f)
	}
	s.writer.write(p, n, s.marksFor(f, next), next.note)
}

// change is the state that the Node should have, and what to tell once it has.
type change struct {
	state model.RebootState
	note  pass.Note
}

func (s *Source) marksFor(f facts, next change) model.TurnMarks {
	marks := f.Node.Turn
	// The label changes only with the token, so a claim that an operator has removed stays removed.
	if next.state.Token != f.state.Token {
		if holdsTurn(f.Node, f.state) {
			marks = marks.WithoutTurn()
		}
		marks.Turn = cmp.Or(next.state.Token, marks.Turn)
	}
	marks, next.state.Replaced = autoscalerMarks(marks, f.state, next.state)
	marks.State, marks.Queue = next.state.Encode(), ""
	if next.state.Step == model.StepQueued {
		marks.Queue = model.QueueValue(next.state.Place(), f.Node.Name)
	}
	if s.requestMet(f) && next.state.Token == "" {
		marks.Request = ""
	}
	return marks
}

// autoscalerMarks keeps autoscalers from deleting the node that a turn empties, and returns what the next state must remember of that.
func autoscalerMarks(marks model.TurnMarks, old, next model.RebootState) (model.TurnMarks, map[string]string) {
	if next.Token != "" && next.Token == marks.Turn && next.Step != model.StepClaimed {
		return marks.KeepAutoscalersOff(old.Replaced)
	}
	if len(old.Replaced) > 0 {
		marks = marks.LetAutoscalersBack()
	}
	return marks, nil
}

// requestMet reports whether the host has booted since the agent took up the Node's request, whoever rebooted it.
func (s *Source) requestMet(f facts) bool {
	return !f.request.Since.IsZero() && f.request.Since.Equal(f.state.Requested) && f.state.BootID != s.bootID
}

// withNeed brings a state of this boot up to date with the sentinel and the request.
// If neither calls for a reboot it returns false, and the state to leave on the Node.
func (s *Source) withNeed(p *pass.Pass, f facts, state model.RebootState) (model.RebootState, bool) {
	state.Requested = f.request.Since
	if s.requestMet(f) {
		state.Requested = time.Time{}
	}
	if state.Requested.IsZero() && s.sentinel.Path == "" {
		return model.RebootState{}, false
	}
	state.Need, state.BootID = cmp.Or(s.sentinel.Path, requested), s.bootID
	state.Limit, state.Parked, state.ZoneLabel = s.settings.Limit.String(), s.settings.Parked, s.settings.ZoneLabel
	if state.Since.IsZero() {
		state.Since = when.Earlier(p.Now, when.Soonest(s.sentinel.Modified, state.Requested))
	}
	state.Survived = state.Survived && s.sentinel.Path != ""
	if state.Survived && state.Requested.IsZero() {
		return s.failed(state), false
	}
	return state, true
}

// Describe adds the need to a status.
func (s *Source) Describe(status *pass.Status) { status.Reboot = s.status }
