//go:build lab

package nodes

import (
	"slices"
	"testing"
	"time"

	"bowout/test/lab"
)

const turnLabel = "bowout.dev/turn"

// It runs alone: every Node of the cluster counts against max-unavailable, and the manifest is for all kubelets.
func everyWorkerRebootsInTurnAndNoRequestFails(t *testing.T, s *lab.RealScene) {
	if !s.HasChart() {
		s.Apply(t, s.Node.Command(nil, "manifest").Succeed())
	}
	for _, h := range s.Hosts {
		h.Configure(lab.Settings{"reboots": "when-needed", "reboot-soak": "6s", "handover": "20s", "min-hold": "7s"})
	}
	s.Boot()
	s.DeployKubeProxy()
	s.DeployAll(
		lab.Workload{Name: "pair", Role: lab.Server, Replicas: 2, Spread: true},
		lab.Workload{Name: "solo", Role: lab.Server, Start: time.Second},
	)
	// No node stays up to be the way in, so requests come through a balancer.
	traffic := map[string]*lab.Traffic{}
	for _, app := range []string{"pair", "solo"} {
		balancer := s.Balance(lab.Balancer{Mode: "tcp", Port: s.Expose(app, lab.WitnessPort), HealthPort: lab.KubeProxyPort})
		traffic[app] = s.Send(lab.Flow{Address: balancer.Address})
	}

	start := time.Now()
	for _, h := range s.Hosts {
		h.Must("touch", "/run/reboot-required")
	}
	for due := slices.Clone(s.Hosts); len(due) > 0; {
		var down int
		lab.WaitUpTo(t, 3*lab.Patience, "a worker to reboot", func() bool {
			down = slices.IndexFunc(due, func(h *lab.Host) bool { return !h.Up() })
			return down >= 0
		})
		due[down].Boot()
		due = slices.Delete(due, down, down+1)
	}
	lab.WaitUpTo(t, 2*lab.Patience, "the last turn to end", func() bool {
		return !slices.ContainsFunc(s.Hosts, func(h *lab.Host) bool { return isOut(h.Node.State()) || !h.Node.Restored() || !h.Up() })
	})

	for app, flow := range traffic {
		if tally := flow.Stop(); len(tally.Failures) > 0 || tally.Sent == 0 {
			t.Errorf("requests to %s failed: %s", app, tally.Describe(start))
		}
	}
	assertOneOutAtATime(t, s, start)
}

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
