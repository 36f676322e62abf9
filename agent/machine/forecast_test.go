package machine_test

import (
	"cmp"
	"fmt"
	"testing"
	"time"

	"pgregory.net/rapid"

	"bowout/agent/dryrun"
	"bowout/agent/machine"
	"bowout/agent/plan"
	"bowout/agent/trigger"
	"bowout/internal/pass"
)

func anyPod(t *rapid.T, name string) *plan.Pod {
	pod := rapid.SampledFrom([]func(string) *plan.Pod{
		app, notebook, job, func(name string) *plan.Pod { return daemon(name) }, func(name string) *plan.Pod { return daemon(name, "/etc/cni") },
	}).Draw(t, "kind")(name)
	traits := rapid.SliceOfN(rapid.SampledFrom([]func(*plan.Pod){
		tier("skip"), tier("app-support"),
		func(p *plan.Pod) { p.EmptyDirs = []string{"scratch"} },
		func(p *plan.Pod) {
			p.Annotations = map[string]string{"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}
		},
		func(p *plan.Pod) { p.UsesDevices = true },
		func(p *plan.Pod) { p.Pinned = true },
		func(p *plan.Pod) { p.HasPreStop = true },
		func(p *plan.Pod) { p.Labels = map[string]string{"app": "traefik"} },
	}), 0, 2)
	for _, trait := range traits.Draw(t, "traits") {
		trait(pod)
	}
	return pod
}

// playShutdown grants all that the engine asks, and returns how it first asked each pod to stop.
func playShutdown(r *rig, facts dryrun.Facts) map[string]plan.Method {
	methods := map[string]plan.Method{}
	if facts.NoAPIServer {
		r.cutOff()
	}
	seen := host(&trigger.Shutdown{Since: r.now, Deadline: r.now.Add(facts.Window), PowerCut: facts.PowerCut})
	seen.Host.KubeletShutdown = facts.KubeletShutdown
	r.send(seen, machine.NodesCounted{Only: facts.OnlyNode})
	for !r.released() {
		if len(r.effects) == 0 {
			r.pass(r.wake.Sub(r.now))
			continue
		}
		effect := r.effects[0]
		r.effects = r.effects[1:]
		switch e := effect.(type) {
		case machine.CountNodes:
			r.send(machine.NodesCounted{Only: facts.OnlyNode})
		case pass.TakeOver:
			if facts.NoWay {
				r.send(noWay())
			} else {
				r.send(pass.TookOver{Pods: r.pods})
			}
		case pass.StopInPlace:
			methods[e.UID] = cmp.Or(methods[e.UID], plan.InPlace)
			r.send(pass.StoppedInPlace{UID: e.UID})
		case machine.Stop:
			if facts.NoAPIServer {
				continue
			}
			if e.DryRun {
				r.answer([]machine.Stop{e}, unbudgeted())
			} else {
				methods[e.UID] = cmp.Or(methods[e.UID], plan.Eviction)
				r.exit([]machine.Stop{e})
			}
		}
	}
	return methods
}

func TestTheForecastIsWhatTheEngineAsksOfEachPod(outer *testing.T) {
	rapid.Check(outer, func(t *rapid.T) {
		rarely := func(name string) bool { return rapid.IntRange(0, 4).Draw(t, name) == 4 }
		treatment := rapid.SampledFrom([]plan.Treatment{plan.KeepPods, plan.EvictPods, plan.SkipPods})
		facts := dryrun.Facts{
			Node: "worker-1", Window: 2 * time.Minute,
			Policy: plan.Policy{
				InPlace:   rapid.SampledFrom([]plan.InPlaceMode{plan.InPlaceAuto, plan.InPlaceAuto, plan.InPlaceAlways, plan.InPlaceNever}).Draw(t, "mode"),
				Unmanaged: treatment.Draw(t, "unmanaged"), EmptyDir: treatment.Draw(t, "emptyDir"), Budgets: plan.UntilDeadline,
			},
			NoWay: rarely("no way"), NoAPIServer: rarely("no API"), PowerCut: rarely("power cut"), KubeletShutdown: rarely("kubelet's shutdown"),
		}
		facts.OnlyNode = !facts.NoAPIServer && rarely("only node")
		for i := range rapid.IntRange(1, 6).Draw(t, "pods") {
			facts.Pods = append(facts.Pods, anyPod(t, fmt.Sprint("pod-", i)))
		}
		r := newRig(outer, machine.Options{Policy: facts.Policy}, facts.Pods...)
		forecast := dryrun.Make(facts, r.now)
		methods := playShutdown(r, facts)
		for _, pod := range forecast.Pods {
			if got := methods[pod.Name]; got != pod.Method {
				t.Errorf("%s: the forecast is %q (%s), and the engine asks for %q", pod.Name, pod.Method, pod.Reason, got)
			}
		}
	})
}
