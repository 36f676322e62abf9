//go:build lab

package nodes

import (
	"slices"
	"testing"
	"time"

	"bowout/test/lab"
)

const turnLabel = "bowout.dev/turn"

func isOut(state lab.NodeState) bool {
	return state.Spec.Unschedulable || state.Condition("Ready").Status != "True" || state.Labels[turnLabel] != ""
}

// assertOneOutAtATime replays every version of the Nodes in the order in which they were written.
func assertOneOutAtATime(t *testing.T, s *lab.RealScene, since time.Time) {
	t.Helper()
	var states []lab.NodeState
	for _, h := range s.Hosts {
		states = append(states, h.Node.States()...)
	}
	slices.SortFunc(states, func(a, b lab.NodeState) int { return int(a.Version - b.Version) })
	out := map[string]bool{}
	for _, state := range states {
		// A claim that loses a race is withdrawn, and takes nothing out.
		onlyClaims := lab.HasLine(state.Annotations["bowout.dev/reboot"], `"step":"claimed"`) && !state.Spec.Unschedulable
		if delete(out, state.Name); isOut(state) && !onlyClaims {
			out[state.Name] = true
		}
		if len(out) > 1 && state.At.After(since) {
			t.Fatalf("%v were out together, %s after the need arose", out, state.At.Sub(since))
		}
	}
}
