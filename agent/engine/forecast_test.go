package engine_test

import (
	"cmp"
	"fmt"
	"testing"
	"time"

	"pgregory.net/rapid"

	"bowout/agent/engine"
	"bowout/agent/engine/forecast"
	"bowout/agent/engine/pass"
	"bowout/agent/engine/plan"
	"bowout/agent/model"
)

func anyPod(t *rapid.T, name string) *model.Pod {
	pod := rapid.SampledFrom([]func(string) *model.Pod{
		app, notebook, job, func(name string) *model.Pod { return daemon(name) }, func(name string) *model.Pod { return daemon(name, "/etc/cni") },
	}).Draw(t, "kind")(name)
	traits := rapid.SliceOfN(rapid.SampledFrom([]func(*model.Pod){
		tier("skip"), tier("app-support"),
		func(p *model.Pod) { p.EmptyDirs = []string{"scratch"} },
		func(p *model.Pod) {
			p.Annotations = map[string]string{"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}
		},
		func(p *model.Pod) { p.UsesDevices = true },
		func(p *model.Pod) { p.Pinned = true },
		func(p *model.Pod) { p.HasPreStop = true },
		func(p *model.Pod) { p.Labels = map[string]string{"app": "traefik"} },
	}), 0, 2)
	for _, trait := range traits.Draw(t, "traits") {
		trait(pod)
	}
	return pod
}

// playShutdown grants all that the engine asks, and returns how it first asked each pod to stop.
func playShutdown(r *rig, facts forecast.Facts) map[string]model.Method {
	methods := map[string]model.Method{}
	if facts.NoAPIServer {
		r.cutOff()
	}
	seen := host(&pass.Shutdown{Since: r.now, Deadline: r.now.Add(facts.Window), PowerCut: facts.PowerCut})
	seen.Host.KubeletShutdown = facts.KubeletShutdown
	r.send(seen, pass.NodesCounted{Only: facts.OnlyNode})
	for !r.released() {
		if len(r.effects) == 0 {
			r.pass(r.wake.Sub(r.now))
			continue
		}
		effect := r.effects[0]
		r.effects = r.effects[1:]
		switch e := effect.(type) {
		case pass.CountNodes:
			r.send(pass.NodesCounted{Only: facts.OnlyNode})
		case pass.TakeOver:
			if facts.NoWay {
				r.send(noWay())
			} else {
				r.send(pass.TookOver{Pods: r.pods})
			}
		case pass.StopInPlace:
			methods[e.UID] = cmp.Or(methods[e.UID], model.InPlace)
			r.send(pass.StoppedInPlace{UID: e.UID})
		case pass.Stop:
			if facts.NoAPIServer {
				continue
			}
			if e.DryRun {
				r.answer([]pass.Stop{e}, unbudgeted())
			} else {
				methods[e.UID] = cmp.Or(methods[e.UID], model.Eviction)
				r.exit([]pass.Stop{e})
			}
		}
	}
	return methods
}

func TestTheForecastIsWhatTheEngineAsksOfEachPod(outer *testing.T) {
	rapid.Check(outer, func(t *rapid.T) {
		rarely := func(name string) bool { return rapid.IntRange(0, 4).Draw(t, name) == 4 }
		treatment := rapid.SampledFrom([]plan.Treatment{plan.KeepPods, plan.EvictPods, plan.SkipPods})
		facts := forecast.Facts{
			Node: "worker-1", Window: 2 * time.Minute,
			Policy: plan.Policy{
				InPlace:   rapid.SampledFrom([]plan.InPlaceMode{plan.InPlaceAuto, plan.InPlaceAuto, plan.InPlaceAlways, plan.InPlaceNever}).Draw(t, "mode"),
				Unmanaged: treatment.Draw(t, "unmanaged"), EmptyDir: treatment.Draw(t, "emptyDir"), Budgets: model.UntilDeadline,
			},
			NoWay: rarely("no way"), NoAPIServer: rarely("no API"), PowerCut: rarely("power cut"), KubeletShutdown: rarely("kubelet's shutdown"),
		}
		facts.OnlyNode = !facts.NoAPIServer && rarely("only node")
		for i := range rapid.IntRange(1, 6).Draw(t, "pods") {
			facts.Pods = append(facts.Pods, anyPod(t, fmt.Sprint("pod-", i)))
		}
		r := newRig(outer, engine.Options{Policy: facts.Policy}, facts.Pods...)
		forecast := forecast.Make(facts, r.now)
		methods := playShutdown(r, facts)
		for _, pod := range forecast.Pods {
			if got := methods[pod.Name]; got != pod.Method {
				t.Errorf("%s: the forecast is %q (%s), and the engine asks for %q", pod.Name, pod.Method, pod.Reason, got)
			}
		}
	})
}
