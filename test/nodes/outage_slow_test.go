//go:build lab && slow

package nodes

import (
	"testing"
	"time"

	"bowout/test/lab"
	"bowout/test/vm/record"
)

func TestAWorkloadStoppedInPlaceMovesOnceTheAPIServerReturns(t *testing.T) {
	s := scene(t, 2)
	s.Host.Configure(lab.Settings{"window": "10m"})
	s.Boot()
	// The DaemonSet keeps the host up for as long as the test needs.
	s.DeployAll(lab.Workload{Name: "web"}, lab.Workload{Kind: lab.DaemonSet, Name: "slow", Stop: lab.Never, Grace: time.Hour})

	restore := s.Host.CutOffAPI()
	start := s.Host.Reboot()
	s.WaitWitnessed(start, "web", record.Exit)
	restore()
	lab.Wait(t, "web to run on the other node", func() bool { return len(s.Witnessed(start).On(s.Spare).Of("web", record.Ready)) > 0 })
}

// Promise 3. The API server is silent for over 10 s, but only for a moment of the shutdown.
func TestABlipOfTheAPIServerAroundTheSignalKeepsABudget(t *testing.T) {
	const beforeSignal, afterSignal = 11 * time.Second, time.Second
	s := scene(t, 2)
	proxy := s.Proxy()
	s.Host.Configure(lab.Settings{"api-server": proxy.URL, "window": "10m"})
	s.Boot()
	members := s.Deploy(lab.Workload{Kind: lab.StatefulSet, Name: "quorum", Replicas: 3, Stop: stopTime})
	s.Protect(lab.Budget{Name: "quorum", App: "quorum", MaxUnavailable: 1})

	proxy.Down()
	time.Sleep(beforeSignal)
	start := s.Host.Reboot()
	time.Sleep(afterSignal)
	proxy.Heal()
	lab.WaitUpTo(t, 2*lab.Patience, "the host to go down", func() bool { return !s.Host.Up() })

	down := 0
	for _, r := range s.Witnessed(start) {
		switch r.Event {
		case record.SIGTERM:
			down++
		case record.Ready:
			down--
		default:
		}
		if down > 1 {
			t.Fatalf("%d members were down at the SIGTERM of %s, under a budget of one", down, r.Pod)
		}
	}
	lab.AssertClean(t, members)
	assertEvicted(t, members)
}
