//go:build lab

package nodes

import (
	"testing"
	"time"

	"bowout/test/lab"
	"bowout/test/vm/record"
)

// Promises 2, 5 and 6, with no settings and no API server.
func withNoAPIServerPodsStopInPlaceAndInOrder(t *testing.T, s *lab.RealScene) {
	const hookTime = 2 * time.Second
	s.Boot()
	pods := s.DeployAll(
		cniAgent(),
		lab.Workload{Name: "exec", PreStop: lab.ExecHook(hookTime), Stop: stopTime},
		lab.Workload{Name: "http", PreStop: lab.HTTPHook(hookTime), Stop: stopTime},
		lab.Workload{Name: "meshed", Sidecars: []string{"first-sidecar", "second-sidecar"}, Stop: stopTime},
		overrunningApp(),
		// In a tier of its own, so that its hook cannot have begun before the others had exited.
		lab.Workload{Name: "sleep", PreStop: lab.SleepHook(hookTime), PriorityClass: "system-cluster-critical"},
		logShipper(),
		lab.Workload{Name: "skipped", Stop: stopTime, Labels: map[string]string{"bowout.dev/tier": "skip"}},
		lab.Workload{Kind: lab.StaticPod, Name: "static", Stop: stopTime},
		lab.Workload{Kind: lab.StaticPod, Name: "etcd", Labels: map[string]string{"component": "etcd"}},
	)

	s.Host.CutOffAPI()
	start := s.Host.Reboot()
	lab.WaitUpTo(t, 2*lab.Patience, "the host to go down", func() bool { return !s.Host.Up() })
	seen := s.Witnessed(start)

	seen.AssertSequence(t, "exec prestop", "exec prestop-done", "exec sigterm", "exec exit", "sleep sigterm")
	seen.AssertSequence(t, "http prestop", "http prestop-done", "http sigterm", "http exit", "sleep sigterm")
	seen.AssertSequence(t, "meshed exit", "second-sidecar sigterm", "second-sidecar exit", "first-sidecar sigterm", "first-sidecar exit")
	seen.AssertSequence(t, "first-sidecar exit", "sleep sigterm", "sleep exit", "logs sigterm", "logs exit",
		"skipped sigterm", "skipped exit", "cni sigterm", "cni exit", "static sigterm", "static exit", "etcd sigterm", "etcd exit")
	if slept := seen.Of("sleep", record.SIGTERM)[0].At.Sub(seen.Of("exec", record.Exit)[0].At); slept < hookTime {
		t.Errorf("a sleep hook of %s lasted at most %s", hookTime, slept)
	}
	assertShipped(t, seen, pods["exec"], pods["http"], pods["meshed"], pods["sleep"])
	began := seen.Of("exec", record.PreStop)[0].At
	if restarts := s.Witnessed(began).Where(func(r record.Record) bool { return r.Event == record.Ready }); len(restarts) > 0 {
		t.Errorf("containers were started again during the shutdown:\n%s", restarts)
	}

	s.Boot()
	r := lastReport(t, s.Host)
	for _, group := range pods {
		assertBack(t, s, start, group)
		r.assertAgrees(t, seen, "in-place", group)
	}
	for _, app := range []string{"exec", "http", "sleep"} {
		if got := r.of(t, pods[app][0]); got.Hook != "ran" {
			t.Errorf("the hook is not reported: %+v", got)
		}
	}
	lab.Wait(t, "the node to be in service", s.Node.Restored)
}
