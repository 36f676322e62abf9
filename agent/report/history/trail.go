package history

import (
	"slices"

	"bowout/agent/model"
	"bowout/agent/sorting"
)

// Trail is what the cluster still knows of a node's drains.
type Trail struct {
	Node string `json:"node"`
	// Drains are newest first.
	Drains []Summary `json:"drains"`
	// Unreadable says what is wrong with each summary that is left out of Drains.
	Unreadable []string `json:"unreadable,omitempty"`
	// Events are oldest first.
	Events []model.Event `json:"events"`
}

// TrailOf puts a node's Events in order, and keeps the last word on each drain.
func TrailOf(node string, events []model.Event) Trail {
	t := Trail{Node: node, Drains: []Summary{}, Events: slices.Clone(events)}
	// An Event's time is in whole seconds, so only its reason orders a quick drain's.
	order := []string{"DrainStarted", "DrainFinished", "LatePodsLeft", "NodeRestored"}
	sorting.By(t.Events, func(a, b model.Event) int {
		if !a.Time.Equal(b.Time) {
			return a.Time.Compare(b.Time)
		}
		return slices.Index(order, a.Reason) - slices.Index(order, b.Reason)
	})
	for _, event := range slices.Backward(t.Events) {
		if event.Summary == "" {
			continue
		}
		summary, err := ParseSummary(event.Summary)
		if err != nil {
			t.Unreadable = append(t.Unreadable, event.Reason+": "+err.Error())
			continue
		}
		if !slices.ContainsFunc(t.Drains, func(s Summary) bool { return s.Report.Started.Equal(summary.Report.Started) }) {
			t.Drains = append(t.Drains, summary)
		}
	}
	sorting.By(t.Drains, func(a, b Summary) int { return b.Report.Started.Compare(a.Report.Started) })
	return t
}
