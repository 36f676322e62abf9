package machine_test

import (
	"fmt"
	"testing"
	"time"

	"pgregory.net/rapid"

	"bowout/agent/machine"
	"bowout/agent/plan"
	"bowout/agent/trigger"
)

func closed() machine.Answer { return machine.Answer{Kind: machine.BudgetClosed, Budget: "db"} }

func TestALateArrivalIsDrainedButAReplacementIsNotChased(t *testing.T) {
	r := newRig(t, machine.Options{}, app("web"), app("slow"))
	r.shutDown(time.Minute)
	stops := r.wantStops("web slow")
	r.exit(stops[:1])
	again := app("web-again")
	again.Owner = app("web").Owner
	r.arrive(again)
	r.arrive(app("late"))
	r.exit(append(r.wantStops("late"), stops[1]))
	r.want(r.released(), "a release with the replacement still there")
}

func apps(n int) []*plan.Pod {
	pods := make([]*plan.Pod, n)
	for i := range pods {
		pods[i] = app(fmt.Sprint("app-", i))
	}
	return pods
}

func TestEvictionsArePacedByTheirAnswersButNotHeldUpByASlowServer(t *testing.T) {
	r := newRig(t, machine.Options{}, apps(110)...)
	r.shutDown(time.Minute)
	stops := take[machine.Stop](r)
	r.want(len(stops) == 32, "a burst of 32")
	r.answer(stops[:5], machine.Answer{Kind: machine.Accepted})
	r.want(len(take[machine.Stop](r)) == 5, "one more for each answer")
	for range 3 {
		r.pass(100 * time.Millisecond)
	}
	r.want(len(take[machine.Stop](r)) == 110-37, "all the others within 300 ms, with no answer")
}

func TestPodsUnderOneBudgetAreRetriedOneAtATime(t *testing.T) {
	pods := apps(20)
	r := newRig(t, machine.Options{}, pods...)
	r.shutDown(10 * time.Minute)
	r.answer(take[machine.Stop](r), closed())
	tried := map[string]bool{}
	for range 3000 {
		stops := take[machine.Stop](r)
		r.want(len(stops) <= 1, "one probe at a time")
		for _, stop := range stops {
			tried[stop.UID] = true
		}
		r.answer(stops, closed())
		r.pass(10 * time.Millisecond)
	}
	r.want(len(tried) == len(pods), "every pod to get a turn, since a budget may let one go and not another")
}

func TestProbesOfManyBudgetsStayUnderTenASecond(t *testing.T) {
	pods := apps(110)
	r := newRig(t, machine.Options{}, pods...)
	r.shutDown(10 * time.Minute)
	requests := -len(pods)
	for range 1000 {
		for _, stop := range take[machine.Stop](r) {
			requests++
			r.answer([]machine.Stop{stop}, machine.Answer{Kind: machine.BudgetClosed, Budget: stop.Name})
		}
		r.pass(10 * time.Millisecond)
	}
	r.want(requests > 50 && requests <= 100, fmt.Sprintf("50 to 100 probes in 10 s, not %d", requests))
}

func TestRetryAfterHoldsUntilAWatchShowsTheBudgetOpen(t *testing.T) {
	r := newRig(t, machine.Options{}, app("db"))
	r.shutDown(time.Minute)
	r.answer(r.wantStops("db"), machine.Answer{Kind: machine.BudgetClosed, Budget: "db", RetryAfter: 10 * s})
	r.pass(9 * s)
	r.wantStops("")
	r.send(machine.BudgetSeen{Namespace: "default", Name: "db", Open: true})
	r.wantStops("db")
}

func TestAnEvictionThatHangsIsFollowedByADelete(t *testing.T) {
	r := newRig(t, machine.Options{}, app("db"))
	r.shutDown(61 * s)
	r.wantStops("db")
	r.pass(49 * s)
	r.wantStops("")
	r.pass(s)
	r.want(r.wantStops("delete:db")[0].Grace == 10*s && r.told("no answer"), "a recorded delete with the full grace")
}

func TestASilentAPIServerIsWaitedForOnlyAsLongAsTheGracesItGranted(t *testing.T) {
	web := app("web")
	web.Grace = 25 * s
	r := newRig(t, machine.Options{}, web, daemon("logs"))
	r.shutDown(2 * time.Minute)
	r.answer(r.wantStops("web"), machine.Answer{Kind: machine.Accepted})
	r.send(machine.ClusterLost{Problem: "connection refused"})
	r.pass(24 * s)
	r.want(!r.released(), "the host held for the grace")
	r.pass(s)
	r.want(r.released() && r.m.Status().Drain.Outcome == machine.OutcomeUnreachable, "a release")
}

func TestTheCSIPluginStaysUntilTheVolumesOfStoppedPodsAreFree(t *testing.T) {
	for name, resolve := range map[string]bool{"claims resolved": true, "claims unreadable": false} {
		t.Run(name, func(t *testing.T) {
			db, stays := app("db"), daemon("stays")
			db.Claims, stays.Claims = []string{"data"}, []string{"cache"}
			stays.Labels = map[string]string{"app.kubernetes.io/name": "bowout"}
			r := newRig(t, machine.Options{}, db, stays, daemon("disks", "/var/lib/kubelet/plugins_registry"))
			r.changeNode(func(n *machine.Node) { n.VolumesInUse = []string{"data", "cache"} })
			for _, ask := range take[machine.ResolveVolumes](r) {
				if resolve {
					r.send(machine.VolumesResolved{UID: ask.UID, Volumes: ask.Claims})
				}
			}
			r.shutDown(time.Minute)
			r.exit(r.wantStops("db"))
			r.pass(8 * s)
			r.wantStops("")
			r.changeNode(func(n *machine.Node) { n.VolumesInUse = []string{"cache"} })
			r.exit(r.wantStops("disks"))
			r.want(r.released(), "a release although a pod that stays has a volume")
		})
	}
}

func TestAResumedDrainKeepsTheFirstDeadlineAndChasesNothing(t *testing.T) {
	r := newRig(t, machine.Options{}, daemon("logs"), daemon("wires", "/etc/cni/net.d"))
	first := r.shutDown(time.Minute)
	r.exit(r.wantStops("logs"))
	r.pass(2 * s)
	again := daemon("logs-again")
	again.Created = r.now
	r.pods = append(r.pods, again)

	r.restart(&trigger.Shutdown{Since: r.now, Deadline: r.now.Add(time.Minute), Guessed: true})
	r.wantStops("wires")
	r.want(r.m.Status().Drain.Deadline.Equal(first.Deadline) && r.m.Status().Drain.Resumed, "the first deadline")
}

func TestADeadlineOnlyTightens(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		r := newRig(t, machine.Options{}, app("stuck"))
		seconds := rapid.Custom(func(t *rapid.T) time.Duration { return time.Duration(rapid.IntRange(3, 300).Draw(t, "seconds")) * s })
		deadline := r.shutDown(seconds.Draw(rt, "window")).Deadline
		release := take[machine.Release](r)[0].At
		for range rapid.IntRange(1, 12).Draw(rt, "steps") {
			switch rapid.IntRange(0, 3).Draw(rt, "step") {
			case 0:
				r.list(trigger.Notice{ID: rapid.SampledFrom([]string{"a", "b"}).Draw(rt, "id"), At: r.now.Add(seconds.Draw(rt, "lead"))})
			case 1:
				r.list(trigger.Notice{ID: "a"})
			case 2:
				r.list()
			default:
				r.pass(seconds.Draw(rt, "wait") / 20)
			}
			now := r.m.Status().Drain.Deadline
			if now.After(deadline) {
				rt.Fatalf("the deadline went from %s to %s", deadline, now)
			}
			for _, later := range take[machine.Release](r) {
				if later.At.After(release) {
					rt.Fatalf("the release went from %s to %s", release, later.At)
				}
				release = later.At
			}
			if deadline = now; release.After(deadline.Add(-s)) && release.After(r.now) {
				rt.Fatalf("the release is at %s, and the deadline at %s", release, deadline)
			}
		}
	})
}

func TestACrashDoesNotMoveTheLastSafeMoment(t *testing.T) {
	db := app("db")
	db.Grace = 40 * s
	r := newRig(t, machine.Options{}, db)
	shutdown := r.shutDown(61 * s)
	r.pass(19 * s)
	r.restart(shutdown)
	r.answer(r.wantStops("db"), machine.Answer{Kind: machine.BudgetClosed, RetryAfter: time.Minute})
	r.pass(s)
	r.want(r.wantStops("delete:db")[0].Grace == 40*s, "the whole grace")
}

func TestAServerThatHasLostItsStorageCountsAsSilent(t *testing.T) {
	r := newRig(t, machine.Options{}, app("web"))
	r.shutDown(time.Minute)
	for range 11 {
		r.send(machine.ClusterLost{Problem: "etcdserver: request timed out"})
		r.answer(take[machine.Stop](r), machine.Answer{Kind: machine.ServerError})
		r.pass(s)
	}
	r.want(r.released(), "a release")
}

func TestADeletedBudgetLetsAllItsPodsGoAtOnce(t *testing.T) {
	r := newRig(t, machine.Options{}, app("a"), app("b"))
	r.shutDown(time.Minute)
	r.answer(r.wantStops("a b"), machine.Answer{Kind: machine.BudgetClosed, Budget: "db", RetryAfter: 10 * s})
	r.send(machine.BudgetSeen{Namespace: "default", Name: "db", Deleted: true})
	r.wantStops("a b")
}

func TestOneLostAnswerDoesNotEndAShutdownsDrain(t *testing.T) {
	r := newRig(t, machine.Options{Policy: plan.Policy{MinHold: 30 * s}}, app("web"), daemon("wires", "/etc/cni/net.d"))
	r.shutDown(time.Minute)
	stops := r.wantStops("web")
	r.pods = r.pods[1:]
	r.send(machine.PodGone{UID: "web"})
	r.answer(stops, machine.Answer{Kind: machine.Unreachable})
	r.pass(30 * s)
	r.wantStops("wires")
}
