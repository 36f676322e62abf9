package fleet

import (
	"cmp"
	"maps"
	"slices"

	"bowout/agent/model"
)

// Mirror is the cluster's Nodes as last seen, by name.
type Mirror map[string]model.LabelledNode

// Apply takes a change in. It keeps a Node that is newer, since a watch
// from before a write also reports the states from before it.
func (m Mirror) Apply(change model.NodeChange) {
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
func (m Mirror) Nodes() []model.LabelledNode {
	return slices.SortedFunc(maps.Values(m), func(a, b model.LabelledNode) int { return cmp.Compare(a.Name, b.Name) })
}
