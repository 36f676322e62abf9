// Package fleet does the work of bowout status, plan and reboot: each Node's state, what its reboot
// waits for, a command's changes to its marks, and the progress of the nodes that it follows.
package fleet

import (
	"cmp"
	"slices"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/engine/turn"
	"bowout/agent/model"
	"bowout/agent/problem"
	"bowout/agent/report"
	"bowout/agent/sorting"
)

const (
	clockSkew = time.Minute
	// staleAfter allows for one lost heartbeat.
	staleAfter = 2*report.Heartbeat + clockSkew
)

// Protection is what a node's agent last said of it.
type Protection string

// The kinds of protection.
const (
	Protected   Protection = "protected"
	Unprotected Protection = "unprotected"
	// Observed has an agent with dry-run on, which protects nothing.
	Observed Protection = "observed"
	// Stale has an agent whose last word no longer holds: it has fallen silent, or the node has booted since.
	Stale Protection = "stale"
	// NoAgent has never been reported on.
	NoAgent Protection = "no-agent"
)

// Node is the state of one node.
type Node struct {
	Name  string `json:"node"`
	Ready bool   `json:"ready"`

	Protection Protection `json:"protection"`
	// Code is set unless the node is protected. It is only as exact as the condition's reason.
	Code            problem.Code `json:"code,omitempty"`
	ProtectionWhy   string       `json:"protectionWhy"`
	ProtectionSince time.Time    `json:"protectionSince,omitzero"`
	Heartbeat       time.Time    `json:"heartbeat,omitzero"`

	// State goes by the Node alone, since its agent may be gone. It is never restoring, which is cordoned here.
	State      pass.Phase    `json:"state"`
	StateWhy   string        `json:"stateWhy,omitempty"`
	StateSince time.Time     `json:"stateSince,omitzero"`
	Causes     []model.Cause `json:"causes,omitempty"`
	// Outcome is that of the drain for Causes, if it is known to have ended.
	Outcome  pass.Outcome `json:"outcome,omitempty"`
	Deadline time.Time    `json:"deadline,omitzero"`
	// Marks names those that bowout set and would remove, by their keys in the record.
	Marks []string `json:"marks,omitempty"`

	// Reboot is nil unless the node needs one, or has been asked for one.
	Reboot *Need `json:"reboot,omitempty"`
	// Paused and FleetPaused say which pauses of reboots the Node carries.
	Paused      bool `json:"paused,omitempty"`
	FleetPaused bool `json:"fleetPaused,omitempty"`
	// Pause and FleetPause are their terms. Parked is nil unless bowout park has the node out of the count.
	Pause      *model.PauseTerms `json:"pause,omitempty"`
	FleetPause *model.PauseTerms `json:"fleetPause,omitempty"`
	Parked     *model.PauseTerms `json:"parked,omitempty"`

	// AgentVersion is empty unless the agent publishes it.
	AgentVersion string `json:"agentVersion,omitempty"`
	// Differences are the published settings in which the node is not like the rest.
	Differences []model.Difference `json:"differences,omitempty"`

	// HasAgent is false if the node's agent is gone, or may be.
	HasAgent bool `json:"-"`
}

// Describe returns the state of each node, by name. agentless names one whose agent the
// caller has seen to be gone, which its Node cannot show.
func Describe(agentless string, nodes []*model.Node, now time.Time) []Node {
	described := make([]Node, len(nodes))
	for i, object := range nodes {
		described[i] = Node{Name: object.Name, Ready: object.Ready()}
		described[i].readProtection(object, now, object.Name == agentless)
		described[i].readState(object, now)
		described[i].readAgent(object, now)
	}
	sorting.By(described, func(a, b Node) int { return cmp.Compare(a.Name, b.Name) })
	return described
}

// DescribeCluster is Describe for all of a cluster's Nodes. It adds what only
// they together can tell: whom a queued node waits for, and how settings differ.
func DescribeCluster(agentless string, nodes []model.LabelledNode, now time.Time) []Node {
	objects := objectsOf(nodes)
	described, needs, differences := Describe(agentless, objects, now), Needs(nodes, now), model.Differences(objects)
	for i := range described {
		n := &described[i]
		n.Reboot, n.Differences = needs[n.Name], differences[n.Name]
	}
	return described
}

func objectsOf(nodes []model.LabelledNode) []*model.Node {
	objects := make([]*model.Node, len(nodes))
	for i, n := range nodes {
		objects[i] = n.Node
	}
	return objects
}

func (n *Node) readAgent(object *model.Node, now time.Time) {
	agent, _ := model.AgentOf(object)
	n.Pause, n.FleetPause, n.Parked = termsOf(object.Turn.Paused, now), termsOf(object.Turn.FleetPaused, now), termsOf(object.Turn.Parking, now)
	n.AgentVersion, n.Paused, n.FleetPaused = agent.Version, n.Pause != nil, n.FleetPause != nil
	if n.Reboot = NeedOf(object, now); n.Reboot != nil && n.Reboot.Step == model.StepQueued {
		n.Reboot.Waiting = cmp.Or(n.Reboot.Waiting, "its turn")
	}
}

func termsOf(pause model.Pause, now time.Time) *model.PauseTerms {
	if !pause.Holds(now) {
		return nil
	}
	return new(pause.Terms())
}

// NeedsAttention is false of a node that is well and in service, and at most waits for its window or for other nodes.
func (n Node) NeedsAttention() bool {
	well := n.Ready && (n.Protection == Protected || n.Protection == Observed) && n.State == pass.PhaseInService && n.StateWhy == ""
	if !well || n.Paused || n.Parked != nil {
		return true
	}
	switch need := n.Reboot; {
	case need == nil:
		return false
	case need.Tries > 0:
		return true
	case need.Step == model.StepQueued:
		// With no rule it is next, or its agent is silent. A sole control-plane node waits for a request.
		return need.Rule == "" && need.Waiting != "" || need.Rule == turn.RuleControlPlane
	case need.Step == model.StepWaiting:
		return need.Opens.IsZero() && !n.FleetPaused
	}
	return true
}

func (n *Node) readProtection(object *model.Node, now time.Time, agentGone bool) {
	c := object.Condition(report.ShutdownProtected)
	n.ProtectionWhy, n.ProtectionSince, n.Heartbeat = c.Message, c.Since.UTC(), c.Heartbeat.UTC()
	code := report.UnprotectedCode(c)
	// Any other reason is a fault that stands until an agent says otherwise.
	lapses := c.Status == "True" || code == problem.DryRun || code == problem.HostGoingDown
	why := whyStale(object, now, agentGone)
	n.HasAgent = c.Type != "" && why == "" && code != problem.AgentStopped && code != problem.SettingsInvalid
	switch {
	case c.Type == "":
		n.Protection, n.ProtectionWhy = NoAgent, "No agent has reported on this node: install bowout there, or run bowout check on it"
		n.Code = problem.NoAgent
	case lapses && why != "":
		n.Protection, n.Code, n.ProtectionSince, n.ProtectionWhy = Stale, problem.AgentSilent, n.Heartbeat, why
	case code == problem.DryRun:
		n.Protection, n.Code = Observed, problem.DryRun
	case c.Status != "True":
		n.Protection, n.Code = Unprotected, code
	default:
		n.Protection = Protected
	}
}

// whyStale says why the agent's last word may no longer hold, or is empty.
func whyStale(object *model.Node, now time.Time, agentGone bool) string {
	said, ready := object.Condition(report.ShutdownProtected), object.Condition("Ready")
	goingDown := report.UnprotectedCode(said) == problem.HostGoingDown
	record, _ := model.ParseRecord(object.Marks.Record) // One that cannot be read tells of no boot.
	// An agent may report from a new boot before the kubelet does.
	otherBoot := object.Published.Boot != "" && object.Published.Boot != model.BootOf(object.BootID)
	booted := otherBoot && object.BootID != "" && !ready.Heartbeat.Before(said.Heartbeat)
	switch {
	case booted || goingDown && record != nil && isBack(record, object):
		return "The host is back, and no agent has reported since: run bowout check on the node"
	case agentGone && !goingDown:
		return "No agent runs on this host: run bowout check"
	case now.Sub(said.Heartbeat) > staleAfter:
		return "The agent has stopped reporting: run bowout check on the node"
	case ready.Status == "Unknown" && ready.Since.After(said.Heartbeat) && !goingDown:
		return "The kubelet has stopped reporting, and the agent has not reported since: see whether the host is up"
	}
	return ""
}

// isBack reports whether the kubelet has been heard from after the shutdown or the reboot in a record.
func isBack(record *model.Record, object *model.Node) bool {
	heard := object.Condition("Ready").Heartbeat
	otherBoot := record.BootID != "" && object.BootID != "" && record.BootID != object.BootID
	return slices.ContainsFunc(record.Causes, func(c model.Cause) bool {
		booted := otherBoot && !heard.Before(c.Since.Truncate(time.Second))
		// A soft reboot keeps the boot ID, as does a shutdown that was cancelled.
		outlived := model.TraitsOf(c.Kind).HoldsHost && !c.Deadline.IsZero() && heard.After(c.Deadline.Add(clockSkew))
		return outlived || booted && (model.TakesHostDown(c) || model.EndsInReboot(c))
	})
}

func (n *Node) taintLeft() string {
	return "The taint is still on: run bowout restore " + n.Name + " as an administrator"
}

func (n *Node) readState(object *model.Node, now time.Time) {
	record, err := model.ParseRecord(object.Marks.Record)
	progress := object.Condition(report.DrainInProgress)
	switch {
	case err != nil:
		n.State, n.StateWhy = pass.PhaseInService, "bowout.dev/drain cannot be read ("+err.Error()+"): run bowout restore --force "+n.Name
		if object.Marks.Cordoned {
			n.State = pass.PhaseCordoned
		}
	case record != nil:
		n.readRecord(record, object, now)
	case object.Marks.Tainted:
		n.State, n.StateWhy = pass.PhaseCordoned, n.taintLeft()
	case object.Marks.Cordoned:
		n.State, n.StateWhy = pass.PhaseCordoned, "Not by bowout, which will leave it so: kubectl uncordon "+n.Name+" lifts it"
	case progress.Reason == report.ReasonQueued && n.HasAgent:
		n.State, n.StateWhy = pass.PhaseQueued, progress.Message
	default:
		n.State = pass.PhaseInService
	}
}

func (n *Node) readRecord(record *model.Record, object *model.Node, now time.Time) {
	n.Causes, n.StateSince = record.Causes, record.Since
	switch {
	case len(record.Causes) > 0:
		n.readDrain(record, object, now)
	case object.Marks.Tainted:
		n.State, n.StateWhy = pass.PhaseCordoned, n.taintLeft()
	case object.Held:
		n.State, n.StateWhy = pass.PhaseCordoned, "Held: remove the annotation bowout.dev/hold to let it back"
	case object.Condition(report.DrainInProgress).Reason == report.ReasonAfterHook && n.HasAgent:
		n.State, n.StateWhy = pass.PhaseCordoned, object.Condition(report.DrainInProgress).Message
	case !n.Ready || model.TraitsOf(record.After).HoldsHost && record.BootID == object.BootID:
		n.State, n.StateWhy = pass.PhaseCordoned, "Waiting for the kubelet to report Ready"
	default:
		n.State, n.StateWhy = pass.PhaseCordoned, "No cause is left: the agent lets it back, or bowout restore "+n.Name+" does now"
	}
	for _, mark := range []struct {
		set  bool
		name string
	}{
		{record.Marks.Cordon, "cordon"}, {record.Marks.Exclude, "excludeFromLoadBalancers"}, {record.Marks.Taint, "taint"}, {record.Marks.Seal, "seal"},
	} {
		if mark.set {
			n.Marks = append(n.Marks, mark.name)
		}
	}
}

// readDrain is for a record that has a cause.
func (n *Node) readDrain(record *model.Record, object *model.Node, now time.Time) {
	byCommand := func(c model.Cause) bool { return model.TraitsOf(c.Kind).Writer == model.ByCommand }
	byAgent := slices.ContainsFunc(record.Causes, func(c model.Cause) bool { return !byCommand(c) })
	passed := func(deadline time.Time) bool { return !deadline.IsZero() && now.After(deadline) }
	commandUnended := func(c model.Cause) bool { return byCommand(c) && !c.Done }
	commandDrains := slices.ContainsFunc(record.Causes, func(c model.Cause) bool { return commandUnended(c) && !passed(c.Deadline) })
	agentUnended := byAgent && record.Ended.IsZero()
	agentDrains := agentUnended && !passed(record.Deadline) && n.HasAgent
	causes := model.DescribeCauses(record.Causes)

	n.State = pass.PhaseCordoned
	switch {
	case !object.Marks.Cordoned:
		n.State, n.StateWhy = pass.PhaseInService, "Uncordoned, though still marked for "+causes+": the agent tidies up, or bowout restore "+n.Name+" does now"
	case isBack(record, object):
		n.StateWhy = "The host is back from " + causes + ": the agent lets it into service, or bowout restore " + n.Name + " does now"
	case commandDrains || agentDrains:
		n.State, n.StateWhy, n.Deadline = pass.PhaseDraining, "For "+causes, record.Deadline
	case agentUnended || slices.ContainsFunc(record.Causes, commandUnended):
		n.StateWhy, n.Deadline = "The drain for "+causes+" was not seen to end", record.Deadline
	case byAgent:
		n.readOutcome(record.Outcome)
	default:
		n.readOutcome(report.ManualOutcome(record.Causes))
	}
}

func (n *Node) readOutcome(outcome pass.Outcome) {
	state := report.StateAfterDrain(outcome, n.Causes)
	n.Outcome, n.State, n.StateWhy = outcome, state.Phase, state.Message
	if state.Phase == pass.PhaseDrained {
		n.StateWhy = "For " + model.DescribeCauses(n.Causes)
	}
}
