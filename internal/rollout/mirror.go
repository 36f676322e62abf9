package rollout

import (
	"cmp"
	"maps"
	"slices"
)

// Change is one report on the cluster's Nodes. It has one of its fields set.
type Change struct {
	// List is all the Nodes, no older than any earlier change.
	List []Node
	// Seen is a Node that was added or written to.
	Seen Node
	// Gone names a Node that was deleted.
	Gone string
	// Lost is why changes may be missed until the next List.
	Lost error
}

// Mirror is the cluster's Nodes as last seen, by name.
type Mirror map[string]Node

// Apply takes a change in. It keeps a Node that is newer, since a watch
// from before a write also reports the states from before it.
func (m Mirror) Apply(change Change) {
	if change.List != nil {
		clear(m)
	}
	for _, n := range change.List {
		m[n.Name] = n
	}
	if seen := change.Seen; seen.Node != nil {
		if known, ok := m[seen.Name]; !ok || seen.Version >= known.Version {
			m[seen.Name] = seen
		}
	}
	delete(m, change.Gone)
}

// Nodes returns the Nodes in order of their names.
func (m Mirror) Nodes() []Node {
	return slices.SortedFunc(maps.Values(m), func(a, b Node) int { return cmp.Compare(a.Name, b.Name) })
}
