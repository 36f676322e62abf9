//go:build lab

package nodes

import (
	"testing"
	"time"

	"bowout/test/lab"
	"bowout/test/vm/record"
)

// Promises 1 and 3. logind would wait for longer than the test does, and so would each of these pods.
func noPodOrBudgetHoldsTheHostPastItsDeadline(t *testing.T, s *lab.RealScene) {
	s.Host.Write("/etc/systemd/logind.conf.d/10-long.conf", "[Login]\nInhibitDelayMaxSec=600\n")
	s.Host.Configure(lab.Settings{"window": "31s"})
	s.Boot()
	pods := s.DeployAll(
		lab.Workload{Name: "stuck", Stop: lab.Never, Grace: time.Hour},
		lab.Workload{Name: "db", Stop: stopTime, Grace: 10 * time.Second},
		lab.Workload{Name: "web"},
		logShipper(),
	)
	s.Protect(lab.Budget{Name: "db-budget", App: "db", MinAvailable: 1})

	start := s.Host.Reboot()
	lab.WaitUpTo(t, 30*time.Second+lab.Patience, "the host to go down", func() bool { return !s.Host.Up() })
	seen := s.Witnessed(start)
	seen.AssertSequence(t, "web exit", "db sigterm", "db exit", "logs sigterm", "logs exit")
	// Of the 30 s before the release, 10 are kept for the DaemonSet and 10 are the pod's grace.
	if waited := seen.Of("db", record.SIGTERM)[0].At.Sub(start); waited < 9*time.Second {
		t.Errorf("the budget was overridden after only %s", waited)
	}

	s.Boot()
	r := lastReport(t, s.Host)
	r.assertAgrees(t, seen, "eviction", pods["stuck"], pods["web"])
	r.assertAgrees(t, seen, "deletion", pods["db"])
	if db := r.of(t, pods["db"][0]); db.Override == "" {
		t.Errorf("the override is not on record: %+v", db)
	}
	s.Host.WaitJournal(pods["db"][0].Name, "overriding", "db-budget")
}
