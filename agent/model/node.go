// Package model is what bowout observes and stores: the Node with its marks and its record, pods,
// tiers, causes and forecasts. It holds no state, and reads no clock and no cluster.
package model

import "time"

// Node is what bowout knows of its Node object.
type Node struct {
	Name string
	UID  string
	// Version orders observations of one Node.
	Version      uint64
	ProviderID   string
	ControlPlane bool
	// GPUs is true if the Node shows that its machine has a GPU or a TPU.
	GPUs bool
	// Rancher is true if Rancher manages the Node.
	Rancher bool
	// IPv6 is true if that is the family of its first internal address.
	IPv6 bool
	// KubeletEmbedded is true if the Node shows a distribution whose kubelet is part of a larger program.
	KubeletEmbedded bool
	// Held is true if an operator has set bowout.dev/hold.
	Held  bool
	Marks Marks
	// Turn and Peer are what the rules for reboots go by.
	Turn TurnMarks
	Peer PeerFacts
	// Shape is what a writer must know to change the marks in place.
	Shape Shape
	// Published is for package published to read.
	Published Published

	BootID     string
	Conditions []StatusCondition
	// VolumesInUse are mounted, by the kubelet's word. VolumesAttached are the controller's view.
	VolumesInUse, VolumesAttached []string
}

// Published is what an agent says of itself on its Node.
type Published struct {
	// Text is that of bowout.dev/agent.
	Text string
	// Stamp is from the agent that last wrote ShutdownProtected, and names the Text that it stands for.
	Stamp string
	// Boot is the start of the boot ID under which that agent ran. An older one does not say.
	Boot string
}

// Marks are the parts of a Node that bowout writes, whoever set them.
type Marks struct {
	Cordoned bool
	// Record is the text of bowout.dev/drain.
	Record string
	// Tainted is true if the taint bowout.dev/draining:NoSchedule is there.
	Tainted bool
	// Seal is the value of bowout.dev/sealed.
	Seal string
	// Excluded is true if the load-balancer label is there, with any value but false.
	Excluded bool
	// OtherExclude is that label, if its value is not the "true" that bowout writes.
	OtherExclude Label
	// Handled is the text of bowout.dev/handled: causes that must not drain
	// again until they have ended.
	Handled string
	// Unreadable is the text of bowout.dev/unreadable-drain: a record that could
	// not be read and had to make way.
	Unreadable string
}

// Label is a label's value, which may be empty, if the label is Set.
type Label struct {
	Set   bool
	Value string
}

// Shape describes the collections that hold a Node's marks.
type Shape struct {
	HasLabels, HasAnnotations bool
	// TaintKeys has an empty key for a taint whose effect is not NoSchedule.
	TaintKeys []string
	// Blank lists the keys of marks that are there with an empty value.
	Blank []string
}

// StatusCondition is one of a Node's status conditions.
type StatusCondition struct {
	Type, Status    string
	Reason, Message string
	Heartbeat       time.Time
	// Since is the time of the last transition.
	Since time.Time
}

// ChecksKubelet reports whether the Node shows a health checker, which restarts a kubelet that is silent for 10 s. n may be nil.
func (n *Node) ChecksKubelet() bool {
	return n != nil && n.Condition("KubeletUnhealthy").Type+n.Condition("KubeletProblem").Type != ""
}

// Condition returns the condition of a type, or a zero one.
func (n *Node) Condition(kind string) StatusCondition {
	for _, condition := range n.Conditions {
		if condition.Type == kind {
			return condition
		}
	}
	return StatusCondition{}
}

// Ready reports whether the Node's last status says Ready, whichever boot it is from.
func (n *Node) Ready() bool { return n.Condition("Ready").Status == "True" }
