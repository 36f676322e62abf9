// Package fleet reads the state of nodes from their Node objects alone. It is
// pure: it is handed the Nodes and the time.
package fleet

import (
	"cmp"
	"slices"
	"time"

	"bowout/agent/machine"
	"bowout/agent/report"
	"bowout/internal/node"
	"bowout/internal/problem"
	"bowout/internal/published"
	"bowout/internal/rollout"
	"bowout/internal/turn"
)

// staleAfter allows for one lost heartbeat and some skew between clocks.
const staleAfter = 2*report.Heartbeat + time.Minute

// Protection is what a node's agent last said of it.
type Protection string

// The kinds of protection.
const (
	Protected   Protection = "protected"
	Unprotected Protection = "unprotected"
	// Stale said that it was protected, and has since fallen silent.
	Stale Protection = "stale"
	// NoAgent has never been reported on.
	NoAgent Protection = "no-agent"
)

// State is whether a node takes pods.
type State string

// The states.
const (
	InService State = "in-service"
	Queued    State = "queued"
	Draining  State = "draining"
	Drained   State = "drained"
	// Cordoned is out of service with no drain of bowout's in force.
	Cordoned State = "cordoned"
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

	State      State           `json:"state"`
	StateWhy   string          `json:"stateWhy,omitempty"`
	StateSince time.Time       `json:"stateSince,omitzero"`
	Causes     []machine.Cause `json:"causes,omitempty"`
	Deadline   time.Time       `json:"deadline,omitzero"`
	// Marks names those that bowout set and would remove, by their keys in the record.
	Marks []string `json:"marks,omitempty"`

	// Reboot is nil unless the node needs one, or has been asked for one.
	Reboot *rollout.Need `json:"reboot,omitempty"`
	// Paused and FleetPaused say which pauses of reboots the Node carries.
	Paused      bool `json:"paused,omitempty"`
	FleetPaused bool `json:"fleetPaused,omitempty"`

	// AgentVersion is empty unless the agent publishes it.
	AgentVersion string `json:"agentVersion,omitempty"`
	// Differences are the published settings in which the node is not like the rest.
	Differences []published.Difference `json:"differences,omitempty"`
}

// Describe returns the state of each node, by name.
func Describe(nodes []*machine.Node, now time.Time) []Node {
	described := make([]Node, len(nodes))
	for i, object := range nodes {
		described[i] = Node{Name: object.Name, Ready: object.Ready()}
		described[i].readProtection(object.Condition(report.ShutdownProtected), now)
		described[i].readState(object)
		described[i].readAgent(object, now)
	}
	slices.SortFunc(described, func(a, b Node) int { return cmp.Compare(a.Name, b.Name) })
	return described
}

// DescribeCluster is Describe for all of a cluster's Nodes. It adds what only
// they together can tell: whom a queued node waits for, and how settings differ.
func DescribeCluster(nodes []rollout.Node, now time.Time) []Node {
	objects := make([]*machine.Node, len(nodes))
	for i, n := range nodes {
		objects[i] = n.Node
	}
	described, needs, differences := Describe(objects, now), rollout.Needs(nodes, now), published.Differences(objects)
	for i := range described {
		n := &described[i]
		n.Reboot, n.Differences = needs[n.Name], differences[n.Name]
	}
	return described
}

func (n *Node) readAgent(object *machine.Node, now time.Time) {
	agent, _ := published.Of(object)
	n.AgentVersion, n.Paused, n.FleetPaused = agent.Version, object.Turn.Paused, object.Turn.FleetPaused
	if n.Reboot = rollout.NeedOf(object, now); n.Reboot != nil && n.Reboot.Step == turn.Queued {
		n.Reboot.Waiting = cmp.Or(n.Reboot.Waiting, "its turn")
	}
}

func (n *Node) readProtection(c machine.NodeCondition, now time.Time) {
	n.ProtectionWhy, n.ProtectionSince, n.Heartbeat = c.Message, c.Since.UTC(), c.Heartbeat.UTC()
	observed := report.UnprotectedCode(c) == problem.DryRun
	switch {
	case c.Type == "":
		n.Protection, n.ProtectionWhy = NoAgent, "No agent has reported on this node: install bowout there, or run bowout check on it"
		n.Code = problem.NoAgent
	case c.Status != "True" && !observed:
		n.Protection, n.Code = Unprotected, report.UnprotectedCode(c)
	case now.Sub(c.Heartbeat) > staleAfter:
		n.Protection, n.Code, n.ProtectionSince = Stale, problem.AgentSilent, n.Heartbeat
		n.ProtectionWhy = "The agent has stopped reporting: run bowout check on the node"
	case observed:
		n.Protection, n.Code = Observed, problem.DryRun
	default:
		n.Protection = Protected
	}
}

const taintLeft = "The taint is still on: run bowout restore as an administrator"

func (n *Node) readState(object *machine.Node) {
	record, err := machine.ParseRecord(object.Marks.Record)
	progress := object.Condition(report.DrainInProgress)
	switch {
	case err != nil:
		n.State, n.StateWhy = InService, "bowout.dev/drain cannot be read ("+err.Error()+"): run bowout restore --force"
		if object.Marks.Cordoned {
			n.State = Cordoned
		}
	case record != nil:
		n.readRecord(record, object)
	case object.Marks.Tainted:
		n.State, n.StateWhy = Cordoned, taintLeft
	case object.Marks.Cordoned:
		n.State, n.StateWhy = Cordoned, "Not by bowout, which will leave it so: kubectl uncordon lifts it"
	case progress.Reason == "Queued" && n.Protection != Stale:
		n.State, n.StateWhy = Queued, progress.Message
	default:
		n.State = InService
	}
}

func (n *Node) readRecord(record *machine.Record, object *machine.Node) {
	n.Causes, n.StateSince = record.Causes, record.Since
	underWay := func(c machine.Cause) bool {
		if node.TraitsOf(c.Kind).Writer == node.Command && !node.IsReboot(c) {
			return !c.Done
		}
		return record.Ended.IsZero()
	}
	switch {
	case slices.ContainsFunc(record.Causes, underWay):
		n.State, n.StateWhy, n.Deadline = Draining, "For "+machine.Describe(record.Causes), record.Deadline
	case len(record.Causes) > 0:
		n.State, n.StateWhy = Drained, "For "+machine.Describe(record.Causes)
	case object.Marks.Tainted:
		n.State, n.StateWhy = Cordoned, taintLeft
	case object.Held:
		n.State, n.StateWhy = Cordoned, "Held: remove the annotation bowout.dev/hold to let it back"
	case object.Condition(report.DrainInProgress).Reason == report.ReasonAfterHook && n.Protection != Stale:
		n.State, n.StateWhy = Cordoned, object.Condition(report.DrainInProgress).Message
	case !n.Ready || node.TraitsOf(record.After).HoldsHost && record.BootID == object.BootID:
		n.State, n.StateWhy = Cordoned, "Waiting for the kubelet to report Ready"
	default:
		n.State, n.StateWhy = Cordoned, "No cause is left: the agent lets it back, or bowout restore does now"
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
