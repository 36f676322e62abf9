//go:build mutants

package sim

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Each mutant is built through an overlay, so the source on disk never changes.
func TestTheSimulationCatchesEachBrokenPromise(t *testing.T) {
	for name, mutant := range map[string]struct {
		promise        int
		file, old, new string
	}{
		"release after the deadline":  {1, "internal/cause/agent.go", "when.Soonest(d.Deadline, cause.Deadline)", "when.Soonest(d.Deadline, cause.Deadline.Add(2*time.Second))"},
		"all tiers at once":           {2, "agent/plan/schedule.go", "turn, start = false, when.Later(start, finish)", "start = when.Later(start, finish)"},
		"a grace of one second":       {2, "agent/plan/schedule.go", "min(own, left.Truncate(time.Second))", "min(time.Second, left)"},
		"override too soon":           {3, "agent/plan/schedule.go", "= entry.LastSafe,", "= stage.Start,"},
		"override in silence":         {3, "internal/drain/stop.go", `pod.tell(p, pass.NoteOverridden, "is deleted`, `pod.tell(p, pass.NoteWaiting, "is deleted`},
		"another node's pod":          {4, "agent/plan/classify.go", "case pod.Node != drain.Node:", "case false:"},
		"someone else's cordon":       {4, "internal/node/desired.go", "owned.Cordon = owned.Cordon || !marks.Cordoned", "owned.Cordon = true"},
		"a stale Ready":               {5, "internal/marks/reconciler.go", "n.Ready() && n.BootID == r.options.BootID &&", "n.Ready() &&"},
		"the taint stays":             {5, "internal/node/desired.go", "marks.Tainted = slices", "marks.Tainted = marks.Tainted || slices"},
		"no hand-back of the kubelet": {5, "internal/drain/kubelet.go", "if k.held && !needed", "if false && !needed"},
		"in place with an API server": {3, "internal/drain/takeover.go", "case mode == plan.InPlaceAlways:", "case true:"},
		"drained too soon":            {6, "internal/drain/outcome.go", "case empty && d.knowsAllPods(", "case d.knowsAllPods("},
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

			// Every seed runs, since the first few to fail may break some other promise.
			output, _ := exec.CommandContext(t.Context(), "go", "test", "-trimpath", "-overlay", overlay, "-run", "Promises", ".", "-stop-after", "600").CombinedOutput()
			_, caught, ok := strings.Cut(string(output), fmt.Sprintf("promise %d is broken", mutant.promise))
			if !ok {
				t.Fatalf("not caught:\n%s", output)
			}
			line, _, _ := strings.Cut(caught, "\n")
			t.Logf("promise %d is broken%.120s", mutant.promise, line)
		})
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
