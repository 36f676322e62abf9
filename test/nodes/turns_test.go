//go:build lab

package nodes

import (
	"slices"
	"testing"
	"time"

	"bowout/test/lab"
	"bowout/test/vm/record"
)

// Promise 7. Every Node of the cluster counts against max-unavailable, and the manifest is for all kubelets.
func everyWorkerRebootsInTurn(t *testing.T, s *lab.RealScene) {
	if !s.HasChart() {
		s.Apply(t, s.Node.Command(nil, "manifest").Succeed())
	}
	for _, h := range s.Hosts {
		h.Configure(lab.Settings{"reboots": "when-needed", "reboot-soak": "0s"})
	}
	s.Boot()
	s.Deploy(lab.Workload{Name: "web", Stop: stopTime})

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
		return !slices.ContainsFunc(s.Hosts, func(h *lab.Host) bool { return isOut(h.Node.State()) || !h.Node.Restored() })
	})
	assertOneOutAtATime(t, s, start)
	if seen := s.Witnessed(start); len(seen.Of("web", record.Exit)) == 0 || len(seen.Of("web", record.Exit)) != len(seen.Of("web", record.SIGTERM)) {
		t.Errorf("web did not exit by itself each time:\n%s", seen)
	}
}
