//go:build lab && slow

package nodes

import (
	"testing"
	"time"

	"bowout/test/lab"
	"bowout/test/vm/record"
)

// Promises 2 and 6. The API server accepts each eviction, and the kubelet acts on none.
func TestAKubeletThatIgnoresAnEvictionCostsNoPodItsGrace(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]func(*lab.Host){
		"hung": func(h *lab.Host) { h.Must("systemctl", "kill", "--signal=STOP", "kubelet") },
		"deaf": (*lab.Host).DeafenKubelet,
	} {
		t.Run(name, func(t *testing.T) {
			// slack is for a report in whole seconds, and for a SIGTERM that a busy machine is slow to deliver.
			const grace, slack = 8 * time.Second, 1500 * time.Millisecond
			s := scene(t, 1)
			s.Host.Configure(lab.Settings{"window": "30s"})
			s.Boot()
			logs := logShipper()
			logs.Grace = 6 * time.Second
			pods := s.DeployAll(
				lab.Workload{Name: "db", PreStop: lab.ExecHook(time.Second), Stop: 4 * time.Second, Grace: grace},
				lab.Workload{Name: "overrun", Stop: lab.Never, Grace: grace},
				// Its eviction carries all of its tier's time, of which the wait for the kubelet takes some.
				lab.Workload{Name: "cut-short", Stop: lab.Never, Grace: time.Hour},
				logs,
			)
			deaths := map[string]func() time.Time{"overrun": s.WatchDeath(pods["overrun"][0]), "cut-short": s.WatchDeath(pods["cut-short"][0])}

			fault(s.Host)
			start := s.Host.Reboot()
			lab.WaitUpTo(t, 30*time.Second+lab.Patience, "the host to go down", func() bool { return !s.Host.Up() })
			seen := s.Witnessed(start)
			seen.AssertSequence(t, "db prestop", "db prestop-done", "db sigterm", "db exit", "logs sigterm", "logs exit")
			assertEvicted(t, pods["db"])
			had := map[string]time.Duration{}
			for app, death := range deaths {
				had[app] = death().Sub(s.WaitWitnessed(start, app, record.SIGTERM))
			}
			if had["overrun"] < grace-slack {
				t.Errorf("a pod with a grace of %s was killed %s after its SIGTERM", grace, had["overrun"])
			}

			s.Host.PowerOn()
			r := lastReport(t, s.Host)
			if got := r.of(t, pods["overrun"][0]).GraceSeconds; got != grace.Seconds() {
				t.Errorf("a pod that had its whole grace of %s is reported with %v s", grace, got)
			}
			if got := r.of(t, pods["cut-short"][0]).GraceSeconds; got == 0 || got > (had["cut-short"]+slack).Seconds() {
				t.Errorf("a pod that was killed %s after its SIGTERM is reported with a grace of %v s", had["cut-short"], got)
			}
		})
	}
}

// The hooks outlast the 10 s after which the API server is lost, and the grace has no room for a second run.
func TestAHookThatTheKubeletBeganIsNotBegunAgainWhenTheAPIServerGoes(t *testing.T) {
	const hookTime, stop, grace = 16 * time.Second, 3 * time.Second, 24 * time.Second
	s := scene(t, 1)
	s.Boot()
	s.DeployAll(
		lab.Workload{Name: "exec", PreStop: lab.ExecHook(hookTime), Stop: stop, Grace: grace},
		lab.Workload{Name: "http", PreStop: lab.HTTPHook(hookTime), Stop: stop, Grace: grace},
		lab.Workload{Name: "sleep", PreStop: lab.SleepHook(hookTime), Stop: stop, Grace: grace},
		logShipper(),
	)

	start := s.Host.Reboot()
	s.WaitWitnessed(start, "exec", record.PreStop)
	s.WaitWitnessed(start, "http", record.PreStop)
	lab.Wait(t, "the last eviction", s.Pods("sleep").On(s.Node).Asked)
	s.Host.CutOffAPI()
	lab.WaitUpTo(t, grace+lab.Patience, "the host to go down", func() bool { return !s.Host.Up() })

	seen := s.Witnessed(start)
	for _, app := range []string{"exec", "http"} {
		if runs := seen.Of(app, record.PreStop); len(runs) != 1 {
			t.Errorf("the %s hook began %d times", app, len(runs))
		}
	}
	for _, app := range []string{"exec", "http"} {
		seen.AssertSequence(t, app+" prestop-done", app+" sigterm", app+" exit", "logs sigterm", "logs exit")
	}
	seen.AssertSequence(t, "sleep sigterm", "sleep exit", "logs sigterm")
	if slept := seen.Of("sleep", record.SIGTERM)[0].At.Sub(start); slept < hookTime {
		t.Errorf("a sleep hook of %s lasted at most %s", hookTime, slept)
	}
}
