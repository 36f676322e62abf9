//go:build lab

package nodes

import (
	"testing"
	"time"

	"bowout/test/lab"
	"bowout/test/vm/record"
)

// Promise 5, for a whole cluster. No new pod is admitted without the webhook, which needs kube-proxy
// and the CNI. It runs apart, because it switches the control plane off.
func aWholeClusterPowersOffAndStartsAgainUnaided(t *testing.T, s *lab.RealScene) {
	for _, h := range s.Hosts {
		h.Configure(lab.Settings{"window": "10m"})
	}
	s.Boot()
	cni, proxy := s.Deploy(cniAgent()), s.DeployKubeProxy()
	webhook := s.DeployWebhook("webhook")
	logs := logShipper()
	logs.EveryNode = true
	pods := s.DeployAll(logs, lab.Workload{Name: "web", Stop: stopTime}, lab.Workload{Name: "db", On: s.Spare, Stop: stopTime})

	// powerCycle brings the nodes back before the control plane, and waits until the cluster takes new pods.
	powerCycle := func(start time.Time) {
		t.Helper()
		for _, h := range s.Hosts {
			h.WaitDown()
		}
		if s.AdmitsPods() {
			t.Fatal("a pod is admitted with the webhook off, so this test shows nothing")
		}
		s.StopAPI(t)
		for node, app := range map[*lab.Node]string{s.Node: "web", s.Spare: "db"} {
			s.Witnessed(start).On(node).AssertSequence(t, app+" exit", "logs sigterm", "logs exit", "cni sigterm", "cni exit")
		}
		off := time.Now()
		for _, h := range s.Hosts {
			h.PowerOn()
		}
		s.StartAPI(t)
		assertBack(t, s, off, cni)
		lab.AssertUntouched(t, proxy)
		lab.WaitUpTo(t, 3*lab.Patience, "everything to run again", func() bool {
			seen := s.Witnessed(off)
			return len(seen.Of("web", record.Ready)) > 0 && len(seen.Of("db", record.Ready)) > 0 && len(seen.Of("logs", record.Ready)) >= 2
		})
		lab.Wait(t, "new pods to be admitted", s.AdmitsPods)
		lab.Wait(t, "both nodes to be in service", func() bool { return s.Node.Restored() && s.Spare.Restored() })
		s.Boot()
	}

	t.Log("a UPS runs bowout poweroff, and the control plane goes first")
	s.Protect(lab.Budget{Name: "db", App: "db", MinAvailable: 1})
	start := time.Now()
	s.StopAPI(t)
	for _, h := range s.Hosts {
		h.Start("bowout", "poweroff")
	}
	powerCycle(start)
	assertBack(t, s, start, webhook, pods["web"], pods["db"], pods["logs"])
	s.Unprotect("db")

	t.Log("an operator runs systemctl poweroff, and the control plane goes last, so the webhook is evicted")
	start = time.Now()
	for _, h := range s.Hosts {
		h.Start("systemctl", "poweroff")
	}
	lab.Wait(t, "the webhook's pod to go", webhook.Gone)
	powerCycle(start)
}
