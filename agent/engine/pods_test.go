package engine_test

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"bowout/agent/engine"
	"bowout/agent/engine/pass"
	"bowout/agent/engine/plan"
	"bowout/agent/model"
	"bowout/agent/text"
)

func TestALateArrivalIsDrainedButAReplacementIsNotChased(t *testing.T) {
	r := newRig(t, engine.Options{}, app("web"), app("slow"))
	r.shutDown(time.Minute)
	stops := r.wantStops("web slow")
	r.exit(stops[:1])
	again := app("web-again")
	again.Owner, again.IgnoresCordon, again.Created = app("web").Owner, true, r.now
	r.arrive(again)
	r.arrive(app("late"))
	r.exit(append(r.wantStops("late"), stops[1]))
	r.want(r.released(), "a release with the replacement still there")
	r.want(r.pod("web-again").Remains, "the replacement reported as left running")
}

func TestTheStatusFollowsEachPodThroughTheDrain(t *testing.T) {
	r := newRig(t, engine.Options{}, daemon("logs"), app("web"), with(app("kept"), tier("skip")), dead("done"), app("earlier"))
	r.send(r.removePod("earlier"))
	start := r.shutDown(time.Minute).Since
	r.accept(r.wantStops("web"))
	r.want(!r.pod("done").Remains, "a finished pod not counted as left running")
	r.want(r.pod("logs").Asked.IsZero(), "a finished pod not counted as left running")
	r.pass(3 * s)
	r.send(r.changePod("web", func(p *model.Pod) { p.Ready = false }), r.removePod("done"))
	r.send(r.removePod("web"))
	wantEqual(r, "the story of web", r.pod("web"), pass.PodStatus{UID: "web", Namespace: "default", Name: "web", Tier: model.Apps, Verdict: model.Evict, Reason: "workload",
		Asked: start, Grace: 10 * s, OwnGrace: 10 * s, Exited: r.now, Answer: pass.Accepted, Method: "eviction"})
	r.want(r.told("web evicted"), "a note of each step")
	r.want(r.told("exited after 3s"), "a note of each step")
	wantEqual(r, "a note of each step", r.noted(pass.NoteExited), 1)
	r.want(r.pod("kept").Remains, "the other pods, by tier")
	wantEqual(r, "the other pods, by tier", r.drain().Pods[len(r.drain().Pods)-1].Name, "logs")
	r.exit(r.wantStops("logs"))
	drain := r.drain()
	wantEqual(r, "the drain's times", drain.Outcome, pass.OutcomeDrained)
	r.wantTime("the drain's times", drain.Started, start)
	r.wantTime("the drain's times", drain.Ended, r.now)
	r.wantTime("the drain's times", drain.Released, r.now)
	wantEqual(r, "one note of each stage", r.noted(pass.NoteStarted), 1)
	wantEqual(r, "one note of each stage", r.noted(pass.NoteTier), 2)
	wantEqual(r, "one note of each stage", r.said("1 pod, within"), 2)
	wantEqual(r, "one note of each stage", r.noted(pass.NoteFinished), 1)
	last := r.notes[len(r.notes)-1]
	r.wantTime("a note to carry its time and its node", last.At, r.now)
	wantEqual(r, "a note to carry its time and its node", last.Node, "worker-1")
	r.send(host(nil))
	r.want(reflect.DeepEqual(r.drain(), drain), "the last drain kept in the status")
	wantEqual(r, "the last drain kept in the status", r.noted(pass.NoteFinished), 1)
}

func TestARelistFindsThePodsThatCameAndWentUnseen(t *testing.T) {
	r := newRig(t, watching(0), app("web"))
	r.setCondition("A", "True")
	r.accept(r.wantStops("web"))
	r.pods = []*model.Pod{app("late"), with(app("again"), func(p *model.Pod) { p.Owner, p.IgnoresCordon, p.Created = app("web").Owner, true, r.now })}
	r.connect()
	r.exit(r.wantStops("late"))
	r.wantStops("")
	r.wantPhase(pass.PhaseDrained, "")
}

func TestADaemonSetsReplacementIsLeftButOnlyByThatDrain(t *testing.T) {
	r := wentDown(t)
	r.send(host(nil))
	r.arrive(with(daemon("logs"), func(p *model.Pod) { p.UID = "second" }))
	r.shutDown(time.Minute)
	stops := r.wantStops("logs")
	r.accept(stops)
	r.arrive(with(daemon("third"), func(p *model.Pod) { p.Owner = daemon("logs").Owner }))
	r.send(r.changePod("third", func(p *model.Pod) { p.Ready = false }))
	r.wantStops("")
	r.want(!r.pod("third").Remains, "a per-node pod not counted as a workload left running")
	r.send(host(nil))
	r.shutDown(time.Minute)
	r.wantStops("third")
}

func TestAPodWithNoControllerReplacesNothing(t *testing.T) {
	bare := func(p *model.Pod) { p.Owner, p.IgnoresCordon = model.Owner{}, true }
	r := newRig(t, engine.Options{Policy: plan.Policy{Unmanaged: plan.EvictPods}}, with(app("first"), bare))
	r.shutDown(time.Minute)
	r.accept(r.wantStops("first"))
	r.arrive(with(app("second"), bare))
	r.wantStops("second")
}

func TestAPodThatLandsOnADrainedNodeIsDrainedToo(t *testing.T) {
	r := newRig(t, watching(0))
	r.setCondition("A", "True")
	r.arrive(dead("done"))
	r.arrive(app("late"))
	r.send()
	r.exit(r.wantStops("late"))
	r.wantPhase(pass.PhaseDrained, "")
	wantEqual(r, "one finish", r.noted(pass.NoteFinished), 1)
	wantEqual(r, "one finish", r.said("drained in"), 1)
	r.want(r.pod("late").Late, "word of the late pod, and of its end")
	r.want(!r.pod("done").Late, "word of the late pod, and of its end")
	wantEqual(r, "word of the late pod, and of its end", r.noted(pass.NoteLate), 2)
}

func TestAPodThatOnlyAFinalizerKeepsHasExited(t *testing.T) {
	r := newRig(t, engine.Options{}, app("web"))
	r.shutDown(time.Minute)
	r.accept(r.wantStops("web"))
	r.send(r.changePod("web", func(p *model.Pod) { p.Finished, p.Finalizing = true, true }))
	r.want(r.released(), "a release")
	r.wantTime("a release", r.pod("web").Exited, r.now)
	r.send(r.removePod("web"))
	wantEqual(r, "one note of the exit", r.noted(pass.NoteExited), 1)
}

func TestAPodThatOutstaysItsGraceIsUnconfirmedUntilItExits(t *testing.T) {
	r := newRig(t, watching(0), app("stuck"))
	r.setCondition("A", "True")
	r.accept(r.wantStops("stuck"))
	r.pass(19 * s)
	r.connect()
	r.want(!r.pod("stuck").Unconfirmed, "patience for 10 s past the grace")
	r.pass(s)
	r.send()
	r.want(r.pod("stuck").Unconfirmed, "one warning, and a longer wait")
	wantEqual(r, "one warning, and a longer wait", r.warned(pass.NoteUnconfirmed), 1)
	wantEqual(r, "one warning, and a longer wait", r.drain().Outcome, "")
	r.send(r.removePod("stuck"))
	r.want(!r.pod("stuck").Unconfirmed, "the doubt lifted")
}

func TestAGraceIsTimedByTheServersClockOnlyIfTheNewsMayBeOld(t *testing.T) {
	for listed, want := range map[bool]time.Duration{true: -time.Minute, false: 0} {
		r := newRig(t, watching(0), app("web"))
		seen := r.changePod("web", func(p *model.Pod) { p.GraceEnds, p.Granted = r.now.Add(-50*s), 10*s })
		if listed {
			r.connect()
		} else {
			r.send(seen)
		}
		r.setCondition("A", "True")
		r.wantTime("a request at "+want.String(), r.pod("web").Asked, r.now.Add(want))
	}
}

func TestAPodThatIsLabelledSkipMidDrainIsLetBe(t *testing.T) {
	r := newRig(t, watching(0), app("db"))
	r.setCondition("A", "True")
	r.answer(r.wantStops("db"), pass.Answer{Kind: pass.Overloaded})
	r.send(r.changePod("db", tier("skip")))
	wantEqual(r, "a drained node", r.drain().Outcome, pass.OutcomeDrained)
	r.want(r.pod("db").Remains, "a drained node")
	wantEqual(r, "a drained node", r.pod("db").Blocker, "")
}

func TestAControlPlaneNodeKeepsItsNetwork(t *testing.T) {
	r := newRig(t, engine.Options{}, daemon("wires", "/etc/cni/net.d"))
	r.changeNode(func(n *model.Node) { n.ControlPlane = true })
	r.shutDown(time.Minute)
	r.wantStops("")
}

func TestALongListOfNamesIsCutShort(t *testing.T) {
	for names, want := range map[string]string{"a b": "a, b", "a b c d e f g": "a, b, c, d, e and 2 more"} {
		if got := text.Few(strings.Fields(names)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
