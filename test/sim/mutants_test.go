//go:build mutants

package sim

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// Each mutant is built through an overlay, so the source on disk never changes.
func TestTheSimulationCatchesEachBrokenPromise(t *testing.T) {
	for name, mutant := range map[string]struct {
		// caught is what the judge says that must catch it.
		caught         string
		file, old, new string
	}{
		"release after the deadline":  {"promise 1", "agent/engine/cause/agent.go", "when.Soonest(d.Deadline, cause.Deadline)", "when.Soonest(d.Deadline, cause.Deadline.Add(2*time.Second))"},
		"all tiers at once":           {"promise 2", "agent/engine/plan/schedule.go", "turn, start = false, when.Later(start, finish)", "start = when.Later(start, finish)"},
		"a grace of one second":       {"promise 2", "agent/engine/plan/schedule.go", "min(own, left.Truncate(time.Second))", "min(time.Second, left)"},
		"override too soon":           {"promise 3", "agent/engine/plan/schedule.go", "= entry.LastSafe,", "= stage.Start,"},
		"override in silence":         {"promise 3", "agent/engine/drain/stop.go", "pod.tell(p, pass.NoteOverridden,", "pod.tell(p, pass.NoteWaiting,"},
		"another node's pod":          {"promise 4", "agent/engine/plan/classify.go", "case pod.Node != drain.Node:", "case false:"},
		"someone else's cordon":       {"promise 4", "agent/model/desired.go", "owned.Cordon = owned.Cordon || !marks.Cordoned", "owned.Cordon = true"},
		"a stale Ready":               {"promise 5", "agent/engine/marks/reconciler.go", "n.Ready() && n.BootID == r.options.BootID &&", "n.Ready() &&"},
		"the taint stays":             {"promise 5", "agent/model/desired.go", "marks.Tainted = slices", "marks.Tainted = marks.Tainted || slices"},
		"no hand-back of the kubelet": {"promise 5", "agent/engine/drain/takeover_kubelet.go", "if demand.HostKnown", "if false && demand.HostKnown"},
		"in place with an API server": {"promise 3", "agent/engine/plan/method.go", "case policy.InPlace == InPlaceAlways:", "case true:"},
		"drained too soon":            {"promise 6", "agent/engine/drain/outcome.go", "case empty && d.knowsAllPods(", "case d.knowsAllPods("},

		"a hook dropped with time to spare": {"the order of hooks", "agent/engine/hooks/drain.go", "case at.over, outOfTime", "case true, outOfTime"},

		"a pause in a neighbour's hook": {"costs nothing.* is killed", "agent/engine/drain/handover.go", "when.Later(signalledAt, h.answeredAt(pods))", "h.answeredAt(pods)"},
		"a budget's pace ignored":       {"costs nothing.* against the budget", "agent/engine/drain/handover.go", "needed += budget.pace * 5 / 4", "needed += 0"},
		"a singleton run twice":         {"costs nothing.* beside its replacement", "agent/engine/plan/handover.go", "wouldRunTwice := backend.Sole &&", "wouldRunTwice := false &&"},
		"a crash waits for the pause":   {"costs nothing.* has crashed", "agent/engine/drain/handover_pause.go", `case h.exited != "":`, "case false:"},
		"a replacement that has gone":   {"promise 6.* handed over", "agent/engine/drain/handover_pause.go", "if seen == nil {", "if seen == nil || !e.Elsewhere {"},

		"a bare pod evicted":               {"promise 8.*bare.* is evicted", "agent/engine/plan/kept.go", "case pod.Unmanaged() && policy.Unmanaged != EvictPods:", "case false:"},
		"an annotated emptyDir evicted":    {"promise 8.*precious.* is evicted", "agent/engine/plan/kept.go", `case pod.Annotations[model.SafeToEvictKey] == "false":`, "case false:"},
		"a kept pod moved after an outage": {"promise 8.* is evicted", "agent/engine/plan/classify.go", `spared == "" && kept == "" && !pod.Unmanaged() &&`, `spared == "" &&`},
		"a kept pod's object removed":      {"promise 8.* was never evicted", "agent/engine/drain/takeover_objects.go", "pod.host.asked && pod.deleted &&", "pod.host.asked &&"},
		"a Job's success stands":           {"promise 8.* is complete", "agent/engine/drain/takeover_objects.go", "pod.termination.interrupted && pod.Succeeded", "false"},
		"a Job's container stays":          {"promise 8.* is complete", "agent/engine/drain/takeover_stop.go", "Rerun: rerun", "Rerun: false"},
		"a notice stops a kept pod":        {"promise 8.* under a notice", "agent/engine/plan/kept.go", "if behindOthers || awaitsShutdown {", "if behindOthers {"},
		"a kept pod's budget is not asked": {"promise 3.* is not recorded", "agent/engine/plan/method.go", "InPlace, true, e.Verdict != model.Hold", "InPlace, true, false"},
		"kept pods pass a budget together": {"promise 3.* is not recorded", "agent/engine/drain/evict_kept.go", "return pod.permit.takesRoom &&", "return false &&"},

		"a hung kubelet is waited for":   {"nothing has begun to stop it", "agent/engine/drain/takeover_stalled.go", "if !visible ||", "if true || !visible ||"},
		"a grace that the pod never had": {"of grace in place", "agent/engine/drain/takeover_stop.go", "pod.entry.Grace, began)", "time.Second, began)"},
		"a preStop hook begun twice":     {"a second time", "agent/engine/drain/takeover_stop.go", "Began: began,", ""},
		"a preStop hook skipped":         {"never gets its preStop hook", "agent/engine/drain/takeover_stop.go", "Began: began,", "Began: p.Now,"},
		"a preStop hook aborted":         {"in the middle of the preStop hook", "agent/engine/drain/takeover_stalled.go", "if pod.awaited() && pod.HasPreStop &&", "if false &&"},
		"the eviction's grace reported":  {"the report gives it", "agent/engine/drain/takeover_stop.go", "pod.status.Unconfirmed = p.Now, grace,", "pod.status.Unconfirmed = cmp.Or(pod.status.Asked, p.Now), grace,"},

		"an object removed while it runs": {"still runs, and the agent writes", "agent/engine/drain/takeover_objects.go", "pod.state == exited && pod.host.asked", "pod.host.asked"},
		"an object removed while mounted": {"is removed while its volume", "agent/engine/drain/takeover_objects.go", "&& pod.host.mounts == mountsNone", ""},
		"a replacement on the dying node": {"starts on the dying node", "agent/engine/plan/method.go", "e.StopsKubelet = endsShutdown &&", "e.StopsKubelet = false &&"},
		"silence from before the signal":  {"of silence since the signal", "agent/engine/drain/takeover.go", "when.Later(view.SilentSince, r.signal)", "view.SilentSince"},
		"a volume given up on in silence": {"promise 6.* is mounted", "agent/engine/drain/outcome.go", "r.volumes = d.unconfirmedVolumes(view)", "r.volumes = nil"},
		"drained with a volume mounted":   {"is mounted, and the drain ends as drained", "agent/engine/drain/status.go", "|| len(d.run.volumes) > 0", ""},
	} {
		t.Run(name, func(t *testing.T) {
			path, err := filepath.Abs(filepath.Join("../..", mutant.file))
			must(t, err)
			source, err := os.ReadFile(path)
			must(t, err)
			if strings.Count(string(source), mutant.old) != 1 {
				t.Fatalf("%s no longer has %q exactly once", mutant.file, mutant.old)
			}
			broken, overlay := filepath.Join(t.TempDir(), "broken.go"), filepath.Join(t.TempDir(), "overlay.json")
			must(t, os.WriteFile(broken, []byte(strings.Replace(string(source), mutant.old, mutant.new, 1)), 0o600))
			replace, err := json.Marshal(map[string]map[string]string{"Replace": {path: broken}})
			must(t, err)
			must(t, os.WriteFile(overlay, replace, 0o600))

			// Every seed runs, since the first few to fail may break some other promise. A rare case needs more of them.
			var output []byte
			for _, count := range []string{"600", "5000"} {
				output, _ = exec.CommandContext(t.Context(), "go", "test", "-trimpath", "-overlay", overlay, "-run", "Promises", ".", "-seeds", count, "-stop-after", count).CombinedOutput()
				caught := regexp.MustCompile(`(?m)^.*` + mutant.caught + `.*$`).Find(output)
				if bytes.Contains(caught, []byte(" is broken at ")) {
					t.Logf("%.200s", bytes.TrimSpace(caught))
					return
				}
			}
			t.Fatalf("not caught:\n%s", output)
		})
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
