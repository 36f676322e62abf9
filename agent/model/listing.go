package model

// Budget is a disruption budget and its last status.
type Budget struct {
	Namespace, Name string
	Selects         func(labels map[string]string) bool
	// Demands are met by every pod that it selects. They only speed up a search.
	Demands []LabelDemand
	// Allowed is how many pods may go now, out of Expected. Healthy are ready, and Needed must be.
	Allowed, Expected, Healthy, Needed int
	// FreesUnready is true under the policy AlwaysAllow.
	FreesUnready bool
	// Fault is the controller's message if it cannot compute the budget's status.
	Fault string
}

// LabelDemand is that a label has one of some values, or with no Values that it exists.
type LabelDemand struct {
	Key    string
	Values []string
}

// DemandsOf are those of a selector that is a set of labels.
func DemandsOf(labels map[string]string) (demands []LabelDemand) {
	for key, value := range labels {
		demands = append(demands, LabelDemand{key, []string{value}})
	}
	return demands
}

// ID is namespace/name.
func (b *Budget) ID() string { return b.Namespace + "/" + b.Name }

// ObjectName identifies an object of a known kind.
type ObjectName struct{ Namespace, Name string }

// Listing is one listing of the cluster.
type Listing struct {
	// Nodes are those to plan for. Pods are those of every node.
	Nodes    []*Node
	OnlyNode bool
	Pods     []*Pod
	Budgets  []Budget
	Services []Service
	Claims   map[ObjectName]VolumeClaim
	// Strategies are those of the Deployments.
	Strategies map[ObjectName]Strategy
	// BudgetsUnknown is why the budgets are incomplete, and ServicesUnknown why the three after them are.
	BudgetsUnknown, ServicesUnknown error
}

// NodeChange is one report on the cluster's Nodes. It has one of its fields set.
type NodeChange struct {
	// List is all the Nodes, no older than any earlier change.
	List []LabelledNode
	// Seen is a Node that was added or written to.
	Seen LabelledNode
	// Gone names a Node that was deleted.
	Gone string
	// Lost is why changes may be missed until the next List.
	Lost error
}

// LabelledNode is a Node with its labels, which selectors read.
type LabelledNode struct {
	*Node
	Labels map[string]string
}
