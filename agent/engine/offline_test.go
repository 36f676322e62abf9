package engine_test

import (
	"testing"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/engine/plan"
	"bowout/agent/model"
)

// declineForConnection answers the one take-over as a host does whose kubelet's unit carries the way to the API server.
func (r *rig) declineForConnection() {
	r.Helper()
	wantEqual(r, "one take-over", len(take[pass.TakeOver](r)), 1)
	r.send(pass.TookOver{Declined: true, Costs: model.KubeletCosts{API: true}})
}

func (r *rig) takeOverWithConnection() {
	r.Helper()
	next[pass.TakeOver](r)
	r.cutOff()
	r.send(pass.TookOver{Pods: r.pods, Costs: model.KubeletCosts{API: true}}, clusterLost("refused"))
}

func TestBeforeTheConnectionGoesKeptPodsAskTheirBudgetInTurn(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAuto), notebook("a"), notebook("b"))
	start := r.shutDownAmongOthers(61 * s).Since
	r.answer(r.wantDryRuns("a"), accepted())
	r.declineForConnection()
	r.wantPodWrites("not-ready a")
	r.wantStops("")
	r.pass(200 * ms)
	r.answer(r.wantDryRuns("b"), pass.Answer{Kind: pass.BudgetClosed, Budget: "quorum"})
	r.wantPodWrites("")
	r.takeOverWithConnection()
	r.exitInPlace("a")
	next[pass.StopInPlace](r)
	wantEqual(r, "a stop after 50s", r.now.Sub(start).Round(s), 50*s)
	r.wantPhrase("a recorded override", r.pod("b").Override, "quorum")
}

func TestABudgetThatCanNoLongerBeAskedHoldsUntilTheLastSafeMoment(t *testing.T) {
	osd := with(app("osd"), func(p *model.Pod) { p.Labels = map[string]string{"app": "rook-ceph-osd"} })
	r := newRig(t, inPlace(plan.InPlaceAuto), claiming(notebook("notes")), osd)
	start := r.shutDownAmongOthers(61 * s).Since
	r.answer(r.wantDryRuns("notes"), unbudgeted())
	r.declineForConnection()
	r.wantPodWrites("not-ready notes")
	r.takeOverWithConnection()
	r.exitInPlace("notes")
	r.send(pass.Unmounted{UID: "notes"})
	next[pass.StopInPlace](r)
	wantEqual(r, "a stop after 50s", r.now.Sub(start).Round(s), 50*s)
	r.want(r.pod("osd").Override != "", "a recorded override")
}

func TestBeforeTheConnectionGoesNoPodOfAnotherNodeIsMarked(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAlways), app("web"), with(app("other"), func(p *model.Pod) { p.Node = "worker-2" }))
	r.shutDown(time.Minute)
	r.declineForConnection()
	r.wantPodWrites("not-ready web")
}
