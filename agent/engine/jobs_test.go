package engine_test

import (
	"testing"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/engine/plan"
	"bowout/agent/model"
)

func TestAJobThatExitsAfterTheShutdownIsCancelledIsStillCorrected(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAuto), job("import"))
	r.shutDownAmongOthers(time.Minute)
	stops := r.wantStops("import")
	r.send(host(nil))
	r.accept(stops)
	r.send(r.changePod("import", func(p *model.Pod) { p.Finished, p.Succeeded = true, true }))
	r.wantPodWrites("failed import")
}

func TestTheKubeletIsHandedBackOnlyOnceAJobsStopInPlaceHasEnded(t *testing.T) {
	for name, end := range map[string]func(*rig){
		"by its exit":  func(r *rig) { r.send(pass.StoppedInPlace{UID: "import"}) },
		"by its grace": func(r *rig) { r.pass(10 * s) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, inPlace(plan.InPlaceAlways), job("import"))
			r.cutOff()
			r.shutDown(time.Minute)
			r.takeOver(true)
			r.pass(s)
			r.wantInPlace("import")
			r.send(host(nil))
			wantEqual(r, "a kubelet that stays stopped", len(take[pass.HandBack](r)), 0)
			end(r)
			wantEqual(r, "a hand-back", len(take[pass.HandBack](r)), 1)
		})
	}
}
