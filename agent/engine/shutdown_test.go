package engine_test

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"bowout/agent/engine"
	"bowout/agent/engine/pass"
	"bowout/agent/engine/plan"
	"bowout/agent/model"
	"bowout/agent/problem"
)

func TestASilentAPIServerIsWaitedForOnlyAsLongAsTheGracesItGranted(t *testing.T) {
	web := app("web")
	web.Grace = 25 * s
	r := newRig(t, engine.Options{}, web, daemon("logs"))
	r.shutDown(2 * time.Minute)
	r.accept(r.wantStops("web"))
	r.send(clusterLost("connection refused"))
	r.pass(24 * s)
	r.want(!r.released(), "the host held for the grace")
	r.pass(s)
	r.want(r.released(), "a release")
	wantEqual(r, "a release", r.m.Status().Drain.Outcome, pass.OutcomeUnreachable)
}

func TestADeadlineOnlyTightens(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		r := newRig(t, engine.Options{}, app("stuck"))
		seconds := rapid.Custom(func(t *rapid.T) time.Duration { return time.Duration(rapid.IntRange(3, 300).Draw(t, "seconds")) * s })
		deadline := r.shutDown(seconds.Draw(rt, "window")).Deadline
		release := take[pass.Release](r)[0].At
		for range rapid.IntRange(1, 12).Draw(rt, "steps") {
			switch rapid.IntRange(0, 3).Draw(rt, "step") {
			case 0:
				r.list(pass.Notice{ID: rapid.SampledFrom([]string{"a", "b"}).Draw(rt, "id"), At: r.now.Add(seconds.Draw(rt, "lead"))})
			case 1:
				r.list(pass.Notice{ID: "a"})
			case 2:
				r.list()
			default:
				r.pass(seconds.Draw(rt, "wait") / 20)
			}
			now := r.m.Status().Drain.Deadline
			if now.After(deadline) {
				rt.Fatalf("the deadline went from %s to %s", deadline, now)
			}
			for _, later := range take[pass.Release](r) {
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

func TestAServerThatHasLostItsStorageCountsAsSilent(t *testing.T) {
	r := newRig(t, engine.Options{}, app("web"))
	r.shutDown(time.Minute)
	for range 11 {
		r.send(clusterLost("etcdserver: request timed out"))
		r.answer(take[pass.Stop](r), pass.Answer{Kind: pass.ServerError})
		r.pass(s)
	}
	r.want(r.released(), "a release")
}

func TestOneLostAnswerDoesNotEndAShutdownsDrain(t *testing.T) {
	r := newRig(t, engine.Options{Policy: plan.Policy{MinHold: 30 * s}}, app("web"), daemon("wires", "/etc/cni/net.d"))
	r.shutDown(time.Minute)
	stops := r.wantStops("web")
	r.pods = r.pods[1:]
	r.send(pass.PodGone{UID: "web"})
	r.answer(stops, pass.Answer{Kind: pass.Unreachable})
	r.pass(30 * s)
	r.wantStops("wires")
}

func TestTheDeadlineReleasesTheHostAndNamesWhatIsLeft(t *testing.T) {
	slow := with(app("slow"), func(p *model.Pod) { p.Grace = time.Hour })
	r := newRig(t, engine.Options{Policy: plan.Policy{Budgets: model.Always}}, slow, app("hung"), app("finalized"),
		with(app("job"), tier("wait")), with(app("kept"), tier("skip")), with(app("leaving"), tier("skip")))
	r.shutDown(time.Minute)
	stops := r.wantStops("slow hung finalized")
	r.accept([]pass.Stop{stops[0], stops[2]})
	r.send(r.changePod("finalized", func(p *model.Pod) { p.Finished, p.Finalizing = true, true }), r.changePod("leaving", r.terminate(time.Hour)))
	r.pass(59*s - ms)
	r.want(!r.released(), "the host held, with its timer set once")
	wantEqual(r, "the host held, with its timer set once", len(take[pass.Release](r)), 1)
	r.pass(ms)
	r.want(r.released(), "a release and a warning")
	wantEqual(r, "a release and a warning", r.drain().Outcome, pass.OutcomeDeadline)
	wantEqual(r, "a release and a warning", r.warned(pass.NoteFinished), 1)
	r.want(r.told("never stopped: default/hung, default/job;"), "the pods named")
	r.want(r.told("still stopping: default/slow"), "the pods named")
	r.want(r.pod("slow").Unconfirmed, "the one that was stopping unconfirmed")
	wantEqual(r, "the one that was stopping unconfirmed", r.noted(pass.NoteUnconfirmed), 1)
	r.arrive(app("late"))
	r.wantStops("")
	wantEqual(r, "one release", r.noted(pass.NoteReleased), 1)
}

func TestADrainThatMissedANoticesDeadlineIsNotReportedAsDrained(t *testing.T) {
	r := newRig(t, engine.Options{}, app("hung"))
	r.list(pass.Notice{ID: "spot", Acknowledgeable: true})
	r.pass(time.Minute)
	r.send(r.removePod("hung"))
	wantEqual(r, "the outcome to stand", r.drain().Outcome, pass.OutcomeDeadline)
	wantEqual(r, "the outcome to stand", len(take[pass.Acknowledge](r)), 0)
}

func TestNothingIsEvictedOnceTheHostIsReleased(t *testing.T) {
	r := wentDown(t)
	r.arrive(app("late"))
	r.wantStops("")
}

func TestTheReleaseWaitsASecondAtMostForTheRecord(t *testing.T) {
	for _, answered := range []bool{true, false} {
		r := newRig(t, engine.Options{}, app("web"))
		r.shutDown(time.Minute)
		r.holdWrites = true
		r.exit(r.wantStops("web"))
		r.want(!r.released(), "a wait")
		if answered {
			r.finishWrite()
		} else {
			r.pass(s)
		}
		releases := take[pass.Release](r)
		r.want(r.released(), "a release")
		r.wantTime("a release", releases[len(releases)-1].At, r.now)
	}
}

func TestACancelledShutdownIsUndone(t *testing.T) {
	r := newRig(t, engine.Options{}, app("web"))
	r.shutDown(time.Minute)
	r.pass(s)
	r.send(host(nil))
	r.want(r.inService(), "a cancelled drain")
	wantEqual(r, "a cancelled drain", r.drain().Outcome, pass.OutcomeCancelled)
	r.wantTime("a cancelled drain", r.drain().Ended, r.now)
	wantEqual(r, "word of the cause and of its end", r.noted(pass.NoteFinished), 1)
	wantEqual(r, "word of the cause and of its end", r.noted(pass.NoteCause), 2)
	r.want(r.told("shutdown (reboot)"), "word of the cause and of its end")
}

func TestASecondShutdownGetsADrainOfItsOwn(t *testing.T) {
	r := newRig(t, engine.Options{}, app("web"))
	r.shutDown(time.Minute)
	r.pass(5 * s)
	second := r.shutDown(30 * s)
	r.wantTime("a new drain", r.drain().Started, second.Since)
	r.wantTime("a new drain", r.drain().Deadline, second.Deadline)
}

func TestAShutdownsDeadlineCanOnlyBeBroughtForward(t *testing.T) {
	r := newRig(t, engine.Options{}, app("web"))
	shutdown := *r.shutDown(time.Minute)
	for _, window := range []time.Duration{30 * s, time.Hour} {
		shutdown.Deadline = r.now.Add(window)
		r.send(host(new(shutdown)))
		r.wantTime("a deadline in 30 s", r.drain().Deadline, r.now.Add(30*s))
		r.wantTime("a deadline in 30 s", r.record().Causes[0].Deadline, r.now.Add(30*s))
	}
}

func TestAShutdownThatJoinsANoticeRelistsAndStopsDaemonSetsAtOnce(t *testing.T) {
	r := newRig(t, engine.Options{}, daemon("logs"))
	notice := pass.Notice{ID: "spot", At: r.now.Add(50 * s)}
	r.list(notice)
	r.wantPhase(pass.PhaseDraining, "the shutdown")
	r.shutDown(time.Minute)
	r.wantStops("logs")
	r.wantTime("the same drain, for both causes", r.drain().Deadline, notice.At)
	wantEqual(r, "the same drain, for both causes", r.noted(pass.NoteStarted), 1)
	wantEqual(r, "the same drain, for both causes", len(r.drain().Causes), 2)
	wantList(r, "a relist for each", r.reconnects, []bool{true, true})
}

func TestHasteLastsWhileADrainIsUnderWayOrTheNodeIsGoingDown(t *testing.T) {
	r := newRig(t, watching(0), app("web"))
	r.setCondition("A", "True")
	wantList(r, "haste", r.reconnects, []bool{true})
	r.exit(r.wantStops("web"))
	r.shutDown(time.Minute)
	wantList(r, "a rest, until the shutdown", r.reconnects, []bool{true, false, true})
}

func TestAConnectionThatLooksAliveIsNotTrustedAtAShutdown(t *testing.T) {
	r := newRig(t, engine.Options{}, app("web"))
	r.holdLists, r.holdWrites = true, true
	r.shutDown(time.Minute)
	r.pass(10*s - ms)
	r.want(!r.released(), "the host held")
	r.pass(ms)
	r.want(r.released(), "a release after 10 s of silence")
	wantEqual(r, "a release after 10 s of silence", r.drain().Outcome, pass.OutcomeUnreachable)
	wantEqual(r, "a release after 10 s of silence", r.warned(pass.NoteFinished), 1)
	wantEqual(r, "one relist", len(r.reconnects), 1)
}

func TestAnyAnswerShowsTheAPIServerToBeThere(t *testing.T) {
	for name, event := range map[string]pass.Event{
		"too busy to list": pass.ClusterLost{Problem: problem.Fail(problem.APIOverloaded, "too many requests", ""), Busy: true},
		"a pod":            pass.PodSeen{Pod: app("web")},
		"a refusal":        pass.Answered{Answer: closed()},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, engine.Options{}, app("web"))
			r.shutDown(time.Minute)
			r.send(clusterLost("time-out"))
			r.pass(9 * s)
			r.send(event)
			r.pass(30 * s)
			r.want(!r.released(), "the host held")
		})
	}
}

func TestALostAnswerIsCheckedByARelistBeforeGivingUp(t *testing.T) {
	for kind, relists := range map[pass.AnswerKind]int{pass.Unreachable: 1, pass.ServerError: 0} {
		r := newRig(t, engine.Options{}, app("web"))
		r.shutDown(time.Minute)
		r.reconnects = nil
		r.answer(r.wantStops("web"), pass.Answer{Kind: kind})
		r.pass(4 * s)
		wantEqual(r, "no relist yet", len(r.reconnects), 0)
		r.pass(20 * s)
		wantEqual(r, "the host held", len(r.reconnects), relists)
		r.want(!r.released(), "the host held")
	}
}

func TestOnlyAShutdownGivesUpOnTheAPIServer(t *testing.T) {
	r := newRig(t, watching(0), app("web"))
	r.setCondition("A", "True")
	r.send(clusterLost("time-out"))
	r.pass(time.Hour)
	r.send()
	r.wantPhase(pass.PhaseDraining, "")
}

func TestTheKubeletsOwnShutdownIsRacedOnlyWhenLogindTellsIt(t *testing.T) {
	for name, c := range map[string]struct {
		shutdown, bypass bool
		stops            string
	}{
		"a shutdown":           {true, false, "web dns"},
		"one that bypasses it": {true, true, "web"},
		"a notice":             {false, false, "web"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, engine.Options{}, app("web"), with(app("dns"), tier("app-support")))
			seen := pass.HostSeen{Host: pass.Host{Locked: true, Known: true, KubeletShutdown: true}}
			if c.shutdown {
				seen.Host.Shutdown = &pass.Shutdown{Since: r.now, Deadline: r.now.Add(time.Minute), Bypass: c.bypass}
			}
			r.send(seen)
			r.list(pass.Notice{ID: "spot"})
			r.wantStops(c.stops)
			wantEqual(r, "a bypass named in the cause", r.told("bypassing"), c.bypass)
			r.want(c.bypass || (r.warned(pass.NoteCause) == 1) == c.shutdown, "a warning of the race")
		})
	}
}

func TestSettleCountsFromWhenTheNodeBeganToGoDown(t *testing.T) {
	r := newRig(t, watching(0))
	r.options.Policy.Settle = 10 * s
	r.restart(nil)
	r.setCondition("A", "True")
	r.shutDown(time.Minute)
	r.send(host(nil))
	r.pass(time.Minute)
	r.pods = apps(1)
	shutdown := r.shutDown(time.Minute)
	r.pass(4 * s)
	r.wantPhase(pass.PhaseDraining, "settle")
	r.restart(shutdown)
	_, after := next[pass.Stop](r)
	wantEqual(r, "the first eviction 10 s after the signal, across a restart", after, 6*s)
	r.wantPhase(pass.PhaseDraining, "")
}
