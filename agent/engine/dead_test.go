package engine_test

import (
	"testing"
	"time"

	"bowout/agent/engine"
	"bowout/agent/engine/pass"
	"bowout/agent/model"
)

func dead(name string) *model.Pod {
	return with(app(name), func(p *model.Pod) { p.Finished, p.KilledByShutdown = true, true })
}

func TestOnlyDeadPodsThatAControllerReplacesAreCleared(t *testing.T) {
	r := newRig(t, engine.Options{ClearDeadPods: true}, dead("dead"), app("running"),
		with(dead("failed"), func(p *model.Pod) { p.KilledByShutdown = false }),
		with(dead("going"), func(p *model.Pod) { p.GraceEnds = time.Unix(1e9, 0) }),
		with(dead("elsewhere"), func(p *model.Pod) { p.Node = "worker-2" }),
		with(dead("own"), func(p *model.Pod) { p.Labels = map[string]string{"app.kubernetes.io/name": "bowout"} }),
		with(dead("mirror"), func(p *model.Pod) { p.Annotations = map[string]string{"kubernetes.io/config.mirror": ""} }),
		with(dead("bare"), func(p *model.Pod) { p.Owner = model.Owner{} }),
		with(dead("job"), func(p *model.Pod) { p.Owner.Kind = "Job" }))
	r.answer(r.wantStops("delete:dead"), pass.Answer{Kind: pass.Accepted})
	r.pass(time.Hour)
	r.wantStops("")
	wantEqual(r, "one note", r.noted(pass.NoteCleared), 1)
}

func TestDeadPodsStayUnlessAskedAndDuringADrainOrAnOutage(t *testing.T) {
	newRig(t, engine.Options{}, dead("dead")).wantStops("")

	r := newRig(t, engine.Options{ClearDeadPods: true})
	r.shutDown(time.Minute)
	r.arrive(dead("dead"))
	r.holdLists = true
	r.send(clusterLost("connection refused"), host(nil))
	r.wantStops("")
	r.connect()
	r.wantStops("delete:dead")
}

func TestADeadPodThatCannotBeDeletedIsTriedLessAndLessOften(t *testing.T) {
	for _, kind := range []pass.AnswerKind{pass.Forbidden, pass.ServerError} {
		r := newRig(t, engine.Options{ClearDeadPods: true}, dead("dead"))
		var after time.Duration
		for range 10 {
			var stops []pass.Stop
			stops, after = next[pass.Stop](r)
			r.answer(stops, pass.Answer{Kind: kind})
		}
		wantOrder(r, "a backoff and a warning", after, ">", 10*s)
		wantOrder(r, "a backoff and a warning", r.warned(pass.NoteHealth), ">", 0)
	}
}
