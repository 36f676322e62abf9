package engine_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"bowout/agent/engine"
	"bowout/agent/engine/pass"
	"bowout/agent/engine/plan"
	"bowout/agent/model"
	"bowout/agent/problem"
)

func apps(n int) []*model.Pod {
	pods := make([]*model.Pod, n)
	for i := range pods {
		pods[i] = app(fmt.Sprint("app-", i))
	}
	return pods
}

func TestEvictionsArePacedByTheirAnswersButNotHeldUpByASlowServer(t *testing.T) {
	r := newRig(t, engine.Options{}, apps(110)...)
	r.shutDown(time.Minute)
	stops := take[pass.Stop](r)
	wantEqual(r, "a burst of 32", len(stops), 32)
	r.accept(stops[:5])
	wantEqual(r, "one more for each answer", len(take[pass.Stop](r)), 5)
	for range 3 {
		r.pass(100 * time.Millisecond)
	}
	wantEqual(r, "all the others within 300 ms, with no answer", len(take[pass.Stop](r)), 110-37)
}

func TestAnEvictionThatHangsIsFollowedByADelete(t *testing.T) {
	r := newRig(t, engine.Options{}, app("db"))
	r.shutDown(61 * s)
	r.wantStops("db")
	r.pass(49 * s)
	r.wantStops("")
	r.pass(s)
	wantEqual(r, "a recorded delete with the full grace", r.wantStops("delete:db")[0].Grace, 10*s)
	r.want(r.told("no answer"), "a recorded delete with the full grace")
}

func TestNoMoreThan256RequestsAreUnderWay(t *testing.T) {
	r := newRig(t, watching(0), apps(260)...)
	r.setCondition("A", "True")
	r.pass(s)
	wantEqual(r, "256 requests", len(take[pass.Stop](r)), 256)
}

func TestDeletesArePacedLikeEvictions(t *testing.T) {
	r := newRig(t, engine.Options{}, apps(40)...)
	r.shutDown(time.Minute)
	r.pass(100 * ms)
	r.answer(take[pass.Stop](r), pass.Answer{Kind: pass.NamespaceTerminating})
	wantEqual(r, "a burst of 32", len(take[pass.Stop](r)), 32)
}

func TestARefusalIsToldOnceAndEndsInADeleteAtTheLastSafeMoment(t *testing.T) {
	for kind, phrase := range map[pass.AnswerKind]string{
		pass.BudgetClosed: "allows no disruption",
		pass.Overloaded:   "overloaded",
		pass.TwoBudgets:   "more than one",
		pass.ServerError:  "failed",
		pass.Forbidden:    "forbidden",
	} {
		t.Run(string(kind), func(t *testing.T) {
			r := newRig(t, engine.Options{}, app("db"))
			start := r.shutDown(31 * s).Since
			stops := r.wantStops("db")
			for tries := 0; !stops[0].Delete; tries++ {
				r.answer(stops, pass.Answer{Kind: kind})
				wantOrder(r, "the refusal in the status", tries, "<", 150)
				wantEqual(r, "the refusal in the status", r.pod("db").Answer, kind)
				r.wantPhrase("the refusal in the status", r.pod("db").Blocker, phrase)
				stops, _ = next[pass.Stop](r)
			}
			wantEqual(r, "one note, which warns unless a budget is doing its job", r.noted(pass.NoteRefused), 1)
			wantEqual(r, "one note, which warns unless a budget is doing its job", (r.warned(pass.NoteRefused) == 0), (kind == pass.BudgetClosed))
			wantEqual(r, "a recorded delete with the whole grace left", r.now.Sub(start), 20*s)
			r.wantPhrase("a recorded delete with the whole grace left", r.pod("db").Override, phrase)
			r.exit(stops)
			wantEqual(r, "one warning of the override", r.warned(pass.NoteOverridden), 1)
			r.want(r.told("db deleted"), "one warning of the override")
		})
	}
}

func TestAFailedEvictionIsRetriedWithBackoff(t *testing.T) {
	for _, kind := range []pass.AnswerKind{pass.ServerError, pass.Unreachable} {
		r := newRig(t, watching(0), app("web"))
		r.setCondition("A", "True")
		stops, waits := r.wantStops("web"), make([]time.Duration, 12)
		for i := range waits {
			r.answer(stops, pass.Answer{Kind: kind})
			stops, waits[i] = next[pass.Stop](r)
		}
		wantOrder(r, "waits that grow to 3 s", waits[0], ">=", 100*ms)
		wantOrder(r, "waits that grow to 3 s", waits[0], "<=", 200*ms)
		wantOrder(r, "waits that grow to 3 s", waits[11], ">=", 2*s)
		wantOrder(r, "waits that grow to 3 s", slices.Max(waits), "<=", 3*s)
		wantEqual(r, "one warning", r.warned(pass.NoteRefused), 1)
	}
}

func TestARelistRetriesOnlyEvictionsThatHadNoAnswer(t *testing.T) {
	r := newRig(t, watching(0), app("lost"), app("refused"))
	r.setCondition("A", "True")
	stops := r.wantStops("lost refused")
	r.answer(stops[:1], pass.Answer{Kind: pass.Unreachable})
	r.answer(stops[1:], pass.Answer{Kind: pass.Overloaded})
	r.connect()
	r.wantStops("lost")
}

func TestAnUnreachableServerIsNoReasonToOverrideABudget(t *testing.T) {
	r := newRig(t, engine.Options{Policy: plan.Policy{Budgets: model.Ignore}}, app("db"))
	r.shutDown(time.Minute)
	r.answer(r.wantStops("db"), pass.Answer{Kind: pass.Unreachable})
	r.pass(s)
	r.answer(r.wantStops("db"), closed())
	r.wantStops("delete:db")
}

func TestAFailedDeleteIsRetriedAsADelete(t *testing.T) {
	r := newRig(t, engine.Options{}, app("db"))
	r.shutDown(61 * s)
	hung := r.wantStops("db")
	r.pass(50 * s)
	deletes := r.wantStops("delete:db")
	r.answer(hung, closed())
	r.pass(s)
	r.wantStops("")
	wantEqual(r, "no word of an answer that no longer matters", r.noted(pass.NoteRefused), 0)
	r.answer(deletes, pass.Answer{Kind: pass.ServerError})
	stops, after := next[pass.Stop](r)
	r.want(stops[0].Delete, "another delete after a wait, and one note of the override")
	wantOrder(r, "another delete after a wait, and one note of the override", after, ">", 0)
	wantEqual(r, "another delete after a wait, and one note of the override", r.noted(pass.NoteOverridden), 1)
}

func TestAPodInATerminatingNamespaceIsDeletedAtOnce(t *testing.T) {
	r := newRig(t, watching(0), app("web"))
	r.setCondition("A", "True")
	r.answer(r.wantStops("web"), pass.Answer{Kind: pass.NamespaceTerminating})
	r.exit(r.wantStops("delete:web"))
	wantEqual(r, "a delete that overrides nothing", r.noted(pass.NoteOverridden), 0)
	wantEqual(r, "a delete that overrides nothing", r.noted(pass.NoteAsked), 1)
}

func TestAPodThatIsGoneNeedsNoEviction(t *testing.T) {
	for _, kind := range []pass.AnswerKind{pass.NotFound, pass.Replaced} {
		r := newRig(t, engine.Options{}, app("web"))
		r.shutDown(time.Minute)
		r.answer(r.wantStops("web"), pass.Answer{Kind: kind})
		r.want(r.released(), "a release, and no claim of an eviction")
		wantEqual(r, "a release, and no claim of an eviction", r.warned(pass.NoteRefused), 0)
		wantEqual(r, "a release, and no claim of an eviction", r.noted(pass.NoteAsked), 0)
		r.send(pass.PodSeen{Pod: with(app("web"), r.terminate(s))}, pass.PodGone{UID: "web"})
		wantEqual(r, "a lagging watch to change nothing", len(r.drain().Pods), 1)
		r.want(r.pod("web").Asked.IsZero(), "a lagging watch to change nothing")
	}
}

func TestAPodLeftToFinishIsEvictedAtTheLastSafeMoment(t *testing.T) {
	r := newRig(t, engine.Options{}, with(app("job"), tier("wait")))
	r.shutDown(61 * s)
	r.send()
	wantEqual(r, "word of the wait", r.noted(pass.NoteWaiting), 1)
	r.want(r.pod("job").Blocker != "", "word of the wait")
	stops, after := next[pass.Stop](r)
	wantEqual(r, "a recorded eviction", after, 50*s)
	r.want(!stops[0].Delete, "a recorded eviction")
	r.want(r.pod("job").Override != "", "a recorded eviction")
	wantEqual(r, "a recorded eviction", r.pod("job").Blocker, "")
	r.answer(stops, pass.Answer{Kind: pass.Unreachable})
	r.pass(s)
	r.wantStops("job")
	wantEqual(r, "one note of the override", r.noted(pass.NoteOverridden), 1)
}

func TestAnEvictionIsClaimedOnlyIfItMayHaveBeenBowouts(t *testing.T) {
	for kind, claimed := range map[pass.AnswerKind]int{"": 1, pass.Unreachable: 1, pass.ServerError: 1, pass.Overloaded: 0} {
		for _, seenStopping := range []bool{true, false} {
			r := newRig(t, watching(0), app("web"))
			r.setCondition("A", "True")
			if stops := r.wantStops("web"); kind != "" {
				r.answer(stops, pass.Answer{Kind: kind})
			}
			if seenStopping {
				r.send(r.changePod("web", r.terminate(10*s)))
				wantEqual(r, "nothing to hold a pod that is stopping", r.pod("web").Blocker, "")
			}
			r.send(r.removePod("web"))
			web := r.pod("web")
			wantEqual(r, fmt.Sprintf("%d claimed after the answer %q", claimed, kind), r.noted(pass.NoteAsked), claimed)
			wantEqual(r, fmt.Sprintf("%d claimed after the answer %q", claimed, kind), web.Answer == pass.Accepted, claimed == 1)
			wantEqual(r, fmt.Sprintf("%d claimed after the answer %q", claimed, kind), web.Blocker, "")
		}
	}
}

func TestAnAnswerThatComesAfterTheFactChangesNothing(t *testing.T) {
	r := newRig(t, watching(0), app("stopping"), app("gone"))
	r.setCondition("A", "True")
	stops := r.wantStops("stopping gone")
	r.send(r.changePod("stopping", r.terminate(10*s)), r.removePod("gone"))
	r.answer(stops, pass.Answer{Kind: pass.Unreachable})
	wantEqual(r, "no word of a refusal", r.noted(pass.NoteRefused), 0)
	wantEqual(r, "no word of a refusal", r.pod("stopping").Blocker, "")
}

func TestAnAcceptedEvictionIsNotSentAgainWhileTheWatchLags(t *testing.T) {
	r := newRig(t, watching(0), app("web"))
	r.setCondition("A", "True")
	r.answer(r.wantStops("web"), pass.Answer{Kind: pass.Accepted})
	r.send(pass.PodSeen{Pod: app("web")})
	r.wantStops("")
}

func TestAnswersToADrainThatHasEndedAreHarmless(t *testing.T) {
	r := newRig(t, engine.Options{}, app("a"), app("b"), app("c"), app("d"))
	r.shutDown(time.Minute)
	stops := r.wantStops("a b c d")
	r.accept(stops[:1])
	r.send(host(nil))
	r.send(r.removePod("d"))
	r.answer(stops[1:], closed())
	r.send(pass.BudgetSeen{Namespace: "default", Name: "db"}, pass.NodesCounted{Only: true}, pass.PodGone{UID: "d"})
	r.shutDown(time.Minute)
	r.wantStops("b c")
	wantEqual(r, "a new drain that knows which pod is stopping", len(r.drain().Pods), 3)
	wantEqual(r, "a new drain that knows which pod is stopping", r.pod("a").Grace, 10*s)
	r.want(!r.pod("a").Asked.IsZero(), "a new drain that knows which pod is stopping")
}

func TestAnEvictedPodWhoseNameIsTakenIsGone(t *testing.T) {
	r := newRig(t, engine.Options{}, app("web"))
	r.shutDown(time.Minute)
	r.answer(r.wantStops("web"), accepted())
	r.answer(r.confirmation(s), pass.Answer{Kind: pass.Replaced})
	r.want(r.released(), "a release")
}

func TestARequestThatWasNeverSentDoesNotBlameTheAPIServer(t *testing.T) {
	for code, want := range map[problem.Code]string{problem.APIUnreachable: "the API server is unreachable: why", problem.ClusterLost: "why"} {
		r := newRig(t, engine.Options{}, app("web"))
		r.shutDown(time.Minute)
		r.answer(r.wantStops("web"), pass.Answer{Kind: pass.Unreachable, Code: code, Detail: "why"})
		wantEqual(r, "the blocker", r.pod("web").Blocker, want)
	}
}

func TestAPodThatIsGoneStaysGoneWhateverTheWatchStillDelivers(t *testing.T) {
	r := newRig(t, engine.Options{}, app("web"), app("slow"))
	r.shutDown(time.Minute)
	stops := r.wantStops("web slow")
	r.exit(stops[:1])
	r.send(pass.PodSeen{Pod: with(app("web"), func(p *model.Pod) { p.Finalizing = true })})
	r.send(pass.PodsListed{Pods: r.pods})
	wantEqual(r, "the number of pods", len(r.drain().Pods), 2)
	r.wantStops("")
}

func TestASecondDrainForgetsWhatTheFirstLearnedOfAPod(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAuto), notebook("notes"))
	for range 2 {
		r.shutDownAmongOthers(2 * time.Minute)
		r.answer(r.wantDryRuns("notes"), unbudgeted())
		r.takeOver(false, app("unseen"))
		r.wantInPlace("notes")
		r.wantPodWrites("not-ready notes")
		r.send(host(nil))
		one[pass.HandBack](r)
		r.send(pass.HandedBack{})
	}
}

func TestAPodThatOnlyTheRuntimeHadIsForgottenWithItsDrain(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAlways))
	r.shutDown(time.Minute)
	r.takeOver(true, app("unseen"))
	r.wantInPlace("unseen")
	r.send(host(nil))
	r.send(pass.HandedBack{})
	r.shutDown(time.Minute)
	r.takeOver(true)
	wantEqual(r, "the number of pods", len(r.drain().Pods), 0)
}

func TestAChangedAnnotationIsKeptForTheNextProcess(t *testing.T) {
	r := newRig(t, inPlace(plan.InPlaceAuto), app("web"))
	take[pass.RememberPods](r)
	r.send(r.changePod("web", func(p *model.Pod) { p.Annotations = map[string]string{model.TierKey: "daemons"} }))
	wantEqual(r, "the tier", one[pass.RememberPods](r).Pods[0].Annotations[model.TierKey], "daemons")
}

func TestARecalledGraceThatComesAfterThePodsStillCounts(t *testing.T) {
	r := newRig(t, engine.Options{}, app("web"))
	r.send(r.changePod("web", r.terminate(s)))
	r.send(pass.GracesRecalled{Grants: []pass.Grant{{UID: "web", Grace: 30 * s, Ends: r.now.Add(30 * s)}}})
	r.shutDown(time.Minute)
	r.pass(30 * s)
	r.want(!r.released(), "a wait for the grace")
}
