package machine_test

import (
	"testing"
	"time"

	"bowout/agent/machine"
	"bowout/agent/plan"
)

func dead(name string) *plan.Pod {
	return with(app(name), func(p *plan.Pod) { p.Finished, p.KilledByShutdown = true, true })
}

func TestOnlyDeadPodsThatAControllerReplacesAreCleared(t *testing.T) {
	r := newRig(t, machine.Options{ClearDeadPods: true}, dead("dead"), app("running"),
		with(dead("failed"), func(p *plan.Pod) { p.KilledByShutdown = false }),
		with(dead("going"), func(p *plan.Pod) { p.GraceEnds = time.Unix(1e9, 0) }),
		with(dead("elsewhere"), func(p *plan.Pod) { p.Node = "worker-2" }),
		with(dead("own"), func(p *plan.Pod) { p.Labels = map[string]string{"app.kubernetes.io/name": "bowout"} }),
		with(dead("mirror"), func(p *plan.Pod) { p.Annotations = map[string]string{"kubernetes.io/config.mirror": ""} }),
		with(dead("bare"), func(p *plan.Pod) { p.Owner = plan.Owner{} }),
		with(dead("job"), func(p *plan.Pod) { p.Owner.Kind = "Job" }))
	r.answer(r.wantStops("delete:dead"), machine.Answer{Kind: machine.Accepted})
	r.pass(time.Hour)
	r.wantStops("")
	r.want(r.noted(machine.NoteCleared) == 1, "one note")
}

func TestDeadPodsStayUnlessAskedAndDuringADrainOrAnOutage(t *testing.T) {
	newRig(t, machine.Options{}, dead("dead")).wantStops("")

	r := newRig(t, machine.Options{ClearDeadPods: true})
	r.shutDown(time.Minute)
	r.arrive(dead("dead"))
	r.holdLists = true
	r.send(machine.ClusterLost{Problem: "connection refused"}, host(nil))
	r.wantStops("")
	r.connect()
	r.wantStops("delete:dead")
}

func TestADeadPodThatCannotBeDeletedIsTriedLessAndLessOften(t *testing.T) {
	for _, kind := range []machine.AnswerKind{machine.Forbidden, machine.ServerError} {
		r := newRig(t, machine.Options{ClearDeadPods: true}, dead("dead"))
		var after time.Duration
		for range 10 {
			var stops []machine.Stop
			stops, after = next[machine.Stop](r)
			r.answer(stops, machine.Answer{Kind: kind})
		}
		r.want(after > 10*s && r.warned(machine.NoteHealth) > 0, "a backoff and a warning")
	}
}
