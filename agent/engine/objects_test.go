package engine_test

import (
	"testing"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/engine/plan"
	"bowout/agent/model"
)

// evictWithNoKubelet takes a per-node pod through its eviction and its stop in place. Writes to it are then held.
func evictWithNoKubelet(t *testing.T) *rig {
	t.Helper()
	r := newRig(t, inPlace(plan.InPlaceAuto), daemon("logs"))
	r.shutDownAmongOthers(2 * time.Minute)
	r.takeOver(false)
	r.accept(r.wantStops("logs"))
	r.holdWrites = true
	r.exitInPlace("logs")
	return r
}

func (r *rig) answerRemoval(kind pass.AnswerKind) {
	r.Helper()
	writes, _ := next[pass.WritePod](r)
	wantEqual(r, "one write to a pod", len(writes), 1)
	wantEqual(r, "one write to a pod", writes[0].Change, pass.RemoveObject)
	r.send(pass.PodWritten{Write: writes[0], Answer: pass.Answer{Kind: kind}})
}

func TestTheRemovalOfAnObjectIsSentOnceAndWaitedForBriefly(t *testing.T) {
	r := evictWithNoKubelet(t)
	r.pass(2*s - ms)
	r.send()
	wantEqual(r, "a wait for one write", len(take[pass.WritePod](r)), 1)
	wantEqual(r, "a wait for one write", r.drain().Outcome, "")
	r.pass(ms)
	wantEqual(r, "an end", r.drain().Outcome, pass.OutcomeDrained)
}

func TestAnObjectThatIsAlreadyGoneCountsAsRemoved(t *testing.T) {
	for _, kind := range []pass.AnswerKind{pass.NotFound, pass.Replaced} {
		r := newRig(t, inPlace(plan.InPlaceAuto), daemon("logs"), daemon("slow"))
		r.shutDownAmongOthers(2 * time.Minute)
		r.takeOver(false)
		r.accept(r.wantStops("logs slow"))
		r.holdWrites = true
		r.send(pass.StoppedInPlace{UID: "logs"})
		r.answerRemoval(kind)
		r.pass(5 * s)
		wantEqual(r, "no second try after "+string(kind), len(take[pass.WritePod](r)), 0)
	}
}

func TestAForbiddenRemovalWarnsOnceAndHoldsNoShutdown(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAuto), daemon("logs"), daemon("slow"))
	r.shutDownAmongOthers(2 * time.Minute)
	r.takeOver(false)
	r.accept(r.wantStops("logs slow"))
	r.holdWrites = true
	r.send(pass.StoppedInPlace{UID: "logs"})
	r.answerRemoval(pass.Forbidden)
	r.answerRemoval(pass.Forbidden)
	wantEqual(r, "one warning", r.said("cannot write to default/logs"), 1)
	r.send(pass.StoppedInPlace{UID: "slow"})
	r.answerRemoval(pass.Accepted)
	wantEqual(r, "an end", r.drain().Outcome, pass.OutcomeDrained)
}

func TestOnlyAJobsPodIsMarkedAsFailed(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAuto), app("web"))
	r.shutDownAmongOthers(time.Minute)
	r.accept(r.wantStops("web"))
	r.send(r.changePod("web", func(p *model.Pod) { p.Finished, p.Succeeded = true, true }))
	r.wantPodWrites("")
}

func TestAJobThatFinishesWhileItsEvictionIsRefusedStaysComplete(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAuto), job("import"))
	r.shutDownAmongOthers(time.Minute)
	r.answer(r.wantStops("import"), closed())
	r.send(r.changePod("import", func(p *model.Pod) { p.Ready = false }))
	r.send(r.changePod("import", func(p *model.Pod) { p.Finished, p.Succeeded = true, true }))
	r.wantPodWrites("")
}

func TestAPodThatIsNotReadyOrHasNoObjectIsNotMarked(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAlways), app("web"), with(app("sick"), func(p *model.Pod) { p.Ready = false }))
	r.shutDown(time.Minute)
	r.takeOver(true, app("unseen"))
	r.wantPodWrites("not-ready web")
}

func TestAKeptPodLeavesItsServiceBeforeItsSignal(t *testing.T) {
	served := func(p *model.Pod) { p.Labels = map[string]string{"service": "front"} }
	for name, c := range map[string]struct {
		change func(*model.Pod)
		wait   time.Duration
	}{
		"Ready":     {served, 2 * s},
		"not Ready": {func(p *model.Pod) { served(p); p.Ready = false }, 0},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, inPlace(plan.InPlaceAuto), with(notebook("notes"), c.change))
			r.shutDownAmongOthers(2 * time.Minute)
			r.answer(r.wantDryRuns("notes"), unbudgeted())
			r.takeOver(false)
			_, after := next[pass.StopInPlace](r)
			wantEqual(r, "a signal once no request is routed to it", after, c.wait)
		})
	}
}

func TestNoServiceIsLeftFirstWhereNoClientCouldGain(t *testing.T) {
	served := func(p *model.Pod) { p.Labels = map[string]string{"service": "front"} }
	r := newRig(t, inPlace(plan.InPlaceAlways), with(app("web"), served))
	r.shutDown(time.Minute)
	r.takeOver(true)
	r.wantInPlace("web")

	r = newRig(t, inPlace(plan.InPlaceAuto), with(cni(), func(p *model.Pod) { served(p); p.Labels["k8s-app"] = "kube-proxy" }))
	r.shutDownAmongOthers(time.Minute)
	r.takeOver(false)
	r.wantInPlace("wires")
}

func TestAnyDaemonSetLeavesItsServiceBeforeItsSIGTERM(t *testing.T) {
	for name, pod := range map[string]*model.Pod{
		"of the network":             cni(),
		"with a grace that is cut":   with(daemon("ingress"), func(p *model.Pod) { p.Grace = 5 * time.Minute }),
		"with a grace that fits now": daemon("ingress"),
	} {
		t.Run(name, func(t *testing.T) {
			pod.Labels = map[string]string{"service": "front"}
			r := newRig(t, inPlace(plan.InPlaceAuto), pod)
			r.shutDownAmongOthers(time.Minute)
			r.takeOver(false)
			r.accept(take[pass.Stop](r))
			_, after := next[pass.StopInPlace](r)
			wantEqual(r, "the wait for the routes", after, 2*s)
		})
	}
}
