package drain_test

import (
	"runtime"
	"slices"
	"strconv"
	"testing"
	"time"
	"weak"

	"bowout/agent/engine/drain"
	"bowout/agent/engine/pass"
	"bowout/agent/engine/plan"
	"bowout/agent/model"
)

// rig is a Drainer on a cordoned node whose pods have been listed.
type rig struct {
	*drain.Drainer
	p        *pass.Pass
	demand   pass.Demand
	view     pass.View
	marks    pass.Marks
	progress pass.Progress
}

func newRig(pods ...*model.Pod) *rig {
	r := &rig{
		Drainer: drain.New(drain.Options{Policy: plan.Policy{Budgets: model.UntilDeadline}}),
		p:       pass.New(1, time.Unix(1e9, 0)),
		view:    pass.View{Name: "n", Heard: true, Listed: true, Node: &model.Node{Name: "n"}},
		marks:   pass.Marks{Cordoned: true, Settled: true},
	}
	r.Apply(r.p, pass.PodsListed{Pods: pods})
	return r
}

func app(name string, claims ...string) *model.Pod {
	return &model.Pod{UID: name, Namespace: "shop", Name: name, Node: "n", Ready: true, Grace: 10 * time.Second,
		Owner: model.Owner{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: name, UID: name}, Claims: claims}
}

func (r *rig) advise() {
	r.demand = pass.Demand{Active: []model.Cause{{Kind: model.Advice, Since: r.p.Now}}}
}

func (r *rig) notice(within time.Duration) {
	cause := model.Cause{Kind: model.Notice, Since: r.p.Now, Deadline: r.p.Now.Add(within), GoingDown: true}
	r.demand = pass.Demand{Active: []model.Cause{cause}, Deadline: cause.Deadline, DownSince: r.p.Now, Daemons: true}
}

// pass lets time go by, takes in events and makes one pass.
func (r *rig) pass(after time.Duration, events ...pass.Event) pass.Decision {
	r.p.Now = r.p.Now.Add(after)
	for _, event := range events {
		r.Apply(r.p, event)
	}
	r.progress = r.Plan(r.p, r.demand, pass.HookHolds{}, r.view, r.marks)
	r.Stop(r.p, r.demand, r.view, r.marks)
	return r.p.End("n")
}

func (r *rig) status() (status pass.Status) {
	r.Describe(&status, r.marks)
	return status
}

func effects[E pass.Effect](d pass.Decision) (found []E) {
	for _, effect := range d.Effects {
		if e, ok := effect.(E); ok {
			found = append(found, e)
		}
	}
	return found
}

func notes(d pass.Decision, kind pass.NoteKind) []pass.Note {
	return slices.DeleteFunc(slices.Clone(d.Notes), func(n pass.Note) bool { return n.Kind != kind })
}

func TestNoPodIsAskedToStopWithoutACauseAndACordon(t *testing.T) {
	r := newRig(app("a"))
	if d := r.pass(0); len(d.Effects) > 0 || r.progress.HasDrain || len(r.progress.Pods) != 1 {
		t.Fatalf("with no cause: %+v, %+v", d, r.progress)
	}
	r.advise()
	r.marks.Cordoned = false
	if d := r.pass(0); len(d.Effects) > 0 || !r.progress.Fresh {
		t.Fatalf("with no cordon: %+v, %+v", d, r.progress)
	}
	r.marks.Cordoned = true
	want := []pass.Stop{{UID: "a", Namespace: "shop", Name: "a", Grace: 10 * time.Second}}
	if got := effects[pass.Stop](r.pass(0)); !slices.Equal(got, want) || r.progress.Fresh {
		t.Errorf("with both: %+v, %+v", got, r.progress)
	}
}

func TestADrainFinishesOnceAndALatePodIsToldAsLate(t *testing.T) {
	for outcome, end := range map[pass.Outcome]func(*rig) pass.Decision{
		pass.OutcomeDrained:  func(r *rig) pass.Decision { return r.pass(time.Second, pass.PodGone{UID: "late"}) },
		pass.OutcomeDeadline: func(r *rig) pass.Decision { return r.pass(time.Minute) },
		pass.OutcomeCancelled: func(r *rig) pass.Decision {
			r.demand = pass.Demand{}
			return r.pass(time.Second)
		},
	} {
		t.Run(string(outcome), func(t *testing.T) {
			r := newRig(app("early"))
			r.notice(time.Minute)
			r.pass(0)
			if d := r.pass(time.Second, pass.PodGone{UID: "early"}); len(notes(d, pass.NoteFinished)) != 1 || len(notes(d, pass.NoteLate)) > 0 {
				t.Fatalf("the first end: %+v", d.Notes)
			}
			d := r.pass(time.Second, pass.PodSeen{Pod: app("late")})
			if late := notes(d, pass.NoteLate); len(late) != 1 || !late[0].Pod.Late || len(effects[pass.Stop](d)) != 1 || !r.progress.UnderWay() {
				t.Fatalf("the arrival: %+v", d)
			}
			d = end(r)
			late := notes(d, pass.NoteLate)
			if len(notes(d, pass.NoteFinished)) > 0 || len(late) != 1 || late[0].Drain.Outcome != outcome || late[0].Warning != (outcome == pass.OutcomeDeadline) {
				t.Errorf("the second end: %+v", d.Notes)
			}
			if pods := r.status().Drain.Pods; len(pods) != 2 || pods[0].Late || !pods[1].Late {
				t.Errorf("the pods are %+v", pods)
			}
			if d := r.pass(time.Second); len(d.Notes) > 0 {
				t.Errorf("afterwards: %+v", d.Notes)
			}
		})
	}
}

func TestNotesCarryTheirOwnDrainsFactsWhenTwoMeetInOnePass(t *testing.T) {
	r := newRig(app("a"))
	r.advise()
	began := r.p.Now
	r.pass(0)
	r.notice(time.Minute)
	d := r.pass(time.Second)
	old, next := notes(d, pass.NoteFinished)[0].Drain, notes(d, pass.NoteStarted)[0].Drain
	if model.DescribeCauses(old.Causes) != "advice" || old.Outcome != pass.OutcomeCancelled || !old.Started.Equal(began) || !old.Deadline.IsZero() || len(old.Pods) != 1 {
		t.Errorf("finished carries %+v", old)
	}
	if model.DescribeCauses(next.Causes) != "notice" || next.Outcome != "" || !next.Started.Equal(r.p.Now) || !next.Deadline.Equal(r.demand.Deadline) {
		t.Errorf("started carries %+v", next)
	}
}

func TestFourLookUpsAreUnderWayAtMostAndAllAreMade(t *testing.T) {
	pods := []*model.Pod{app("no-claims")}
	for i := range 11 {
		pods = append(pods, app(strconv.Itoa(i), "data"))
	}
	r := newRig(pods...)
	r.view.Node.VolumesInUse = []string{"v"}
	underWay := effects[pass.ResolveVolumes](r.pass(0))
	// A pod that leaves does not take its look-up with it.
	underWay = append(underWay, effects[pass.ResolveVolumes](r.pass(0, pass.PodGone{UID: "0"}))...)
	for i := range 11 {
		if len(underWay) != min(4, 11-i) || underWay[0].UID != strconv.Itoa(i) {
			t.Fatalf("after %d answers: %+v", i, underWay)
		}
		underWay = append(underWay[1:], effects[pass.ResolveVolumes](r.pass(0, pass.VolumesResolved{UID: underWay[0].UID}))...)
	}
	if len(underWay) > 0 {
		t.Errorf("also asked for %+v", underWay)
	}
}

func TestACauseThatJoinsIsKeptInTheSameDrain(t *testing.T) {
	r := newRig(app("a"))
	r.advise()
	r.pass(0)
	r.demand.Active = []model.Cause{{Kind: model.Condition}}
	if d := r.pass(0); len(d.Notes) > 0 || model.DescribeCauses(r.status().Drain.Causes) != "advice, condition" {
		t.Errorf("got %+v and %+v", d.Notes, r.status().Drain)
	}
}

func TestOnlyAnAgentDatesItsDrainFromAnEarlierProcess(t *testing.T) {
	for _, command := range []bool{false, true} {
		r := newRig()
		r.Drainer = drain.New(drain.Options{Command: command})
		r.advise()
		r.pass(time.Minute)
		if got := r.status().Drain.Started; got.Equal(r.p.Now) != command {
			t.Errorf("command %t: started at %v", command, got)
		}
	}
}

func TestAStoppingPodIsKnownToTheNextDrainAndNotAskedAgain(t *testing.T) {
	r, pod := newRig(app("a")), app("a")
	r.advise()
	asked := r.p.Now
	pod.GraceEnds, pod.Granted = asked.Add(pod.Grace), pod.Grace
	r.pass(0)
	r.pass(0, pass.PodSeen{Pod: pod})
	r.notice(time.Minute)
	d := r.pass(time.Second)
	if got := r.status().Drain.Pods[0]; len(d.Effects) > 0 || !got.Asked.Equal(asked) || got.Grace != pod.Grace {
		t.Errorf("got %+v and %+v", d.Effects, got)
	}
}

func TestAPerNodePodWaitsForTheSealAndTheStatusSaysSo(t *testing.T) {
	pod := app("logs")
	pod.Owner.Kind = "DaemonSet"
	r := newRig(pod)
	r.advise()
	r.demand.Daemons, r.marks.Settled = true, false
	if d := r.pass(0); len(d.Effects) > 0 || len(r.progress.PerNode) != 1 || r.status().Waiting != "the seal to be written" {
		t.Errorf("before the seal: %+v, %+v", d.Effects, r.status())
	}
	r.view.Node.Marks.Seal, r.view.Node.BootID = "lapsed", "boot"
	if d := r.pass(0); len(d.Effects) > 0 {
		t.Errorf("with another boot's seal: %+v", d.Effects)
	}
	r.view.Node.Marks.Seal = "boot"
	if d := r.pass(0); len(d.Effects) == 0 || r.status().Waiting != "" {
		t.Errorf("after it: %+v, %+v", d.Effects, r.status())
	}
}

// A second look-up for one UID would replace the first, whose place would never be given back.
func TestAPodThatAStaleListBringsBackSharesItsLookUp(t *testing.T) {
	r := newRig(app("a", "data"))
	r.view.Node.VolumesInUse = []string{"v"}
	r.pass(0)
	if d := r.pass(0, pass.PodGone{UID: "a"}, pass.PodsListed{Pods: []*model.Pod{app("a", "data")}}); len(d.Effects) > 0 {
		t.Errorf("asked again: %+v", d.Effects)
	}
}

// An agent whose Node is another machine's makes no pass, and goes on hearing of pods.
func TestPodsThatAreGoneAreFreedEvenWithNoPass(t *testing.T) {
	pod := app("a", "data")
	claim := weak.Make(&pod.Claims[0])
	r := newRig(pod)
	r.Apply(r.p, pass.PodGone{UID: "a"})
	for i := range 100 {
		r.Apply(r.p, pass.PodSeen{Pod: app(strconv.Itoa(i))})
		r.Apply(r.p, pass.PodGone{UID: strconv.Itoa(i)})
	}
	runtime.GC()
	if claim.Value() != nil {
		t.Error("the first pod is still held")
	}
	runtime.KeepAlive(r)
}
