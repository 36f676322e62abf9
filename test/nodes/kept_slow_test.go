//go:build lab && slow

package nodes

import (
	"slices"
	"testing"

	"bowout/test/lab"
	"bowout/test/vm/record"
)

func TestAPodStoppedInPlaceIsNotReadyUntilTheShutdownIsCancelled(t *testing.T) {
	s := scene(t, 1)
	s.Host.Configure(lab.Settings{"window": "10m"})
	s.Boot()
	// An idle witness has no readiness probe, whose next result would have the kubelet write the status anyway.
	pods := s.DeployAll(
		lab.Workload{Kind: lab.BarePod, Name: "probed"},
		lab.Workload{Kind: lab.BarePod, Name: "unprobed", Role: lab.Idle},
		endlessDaemon(),
	)
	kept := slices.Concat(pods["probed"], pods["unprobed"])

	start := s.Host.Reboot()
	s.WaitWitnessed(start, "endless", record.SIGTERM)
	lab.AssertUntouched(t, kept)
	for _, pod := range kept {
		lab.Wait(t, pod.Name+" to be marked not Ready", func() bool { return !pod.Ready() })
	}

	s.Host.Must("shutdown", "-c")
	assertBack(t, s, start, kept)
	for _, pod := range kept {
		lab.Wait(t, pod.Name+" to be Ready again", pod.Ready)
	}
	lab.Wait(t, "the node to be in service", s.Node.Restored)
}

func TestAJobIsEvictedAndRunsAgainThoughAllElseStopsInPlace(t *testing.T) {
	s := inPlaceScene(t, nil)
	pods := s.DeployAll(append(jobs(), lab.Workload{Name: "web"})...)

	start := s.Host.Reboot()
	s.Host.WaitDown()
	lab.AssertUntouched(t, pods["web"])
	for _, w := range jobs() {
		assertEvicted(t, pods[w.Name])
		s.Witnessed(start).AssertSequence(t, w.Name+" sigterm", w.Name+" exit")
	}

	s.Boot()
	assertJobsRunAgain(t, s, start)
}
