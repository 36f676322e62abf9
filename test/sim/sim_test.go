package sim

import (
	"flag"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
)

//nolint:gochecknoglobals // the test binary parses its flags before any test runs
var (
	seeds     = flag.Uint64("seeds", 600, "how many seeds to simulate")
	first     = flag.Uint64("first", 1, "the seed to begin with")
	stopAfter = flag.Int("stop-after", 5, "how many seeds may fail before the run ends")
	seed      = flag.Uint64("seed", 0, "replay this seed alone, and print its trace")
)

func simulate(t *testing.T, seed uint64, trace bool) *world {
	t.Helper()
	var w *world
	synctest.Test(t, func(*testing.T) {
		w = newWorld(seed, trace)
		w.run()
	})
	return w
}

func TestThePromisesHold(t *testing.T) {
	if *seed != 0 {
		w := simulate(t, *seed, true)
		if t.Log(strings.Join(w.trace, "\n")); w.broken != "" {
			t.Fatal(w.broken)
		}
		if cost := costOfHandover(t, *seed, true); cost != "" {
			t.Fatal(cost)
		}
		return
	}
	var mu sync.Mutex
	seen, failures := map[string]int{}, 0
	workers := uint64(runtime.GOMAXPROCS(0))
	t.Run("seeds", func(t *testing.T) {
		for worker := range workers {
			t.Run(fmt.Sprint(worker), func(t *testing.T) {
				t.Parallel()
				for seed, going := *first+worker, true; seed < *first+*seeds && going; seed += workers {
					w := simulate(t, seed, false)
					if w.broken == "" {
						w.broken = costOfHandover(t, seed, false)
					}
					mu.Lock()
					for what, happened := range w.seen {
						if happened {
							seen[what]++
						}
					}
					if w.broken != "" {
						failures++
						t.Errorf("%s\nreplay it with: make simulate SEED=%d", w.broken, seed)
					}
					going = failures < *stopAfter
					mu.Unlock()
				}
			})
		}
	})
	// A simulation that never reaches the hard cases would pass and prove nothing.
	for _, what := range []string{
		"container crashes in a pause", "handover to a replacement", "handover cut short", "held for a LoadBalancer Service",
		"second pause", "crash in a pause", "network stopped in place", "stopped in place with no API server", "volume stays mounted", "kubelet handed back",
		"kubelet handed back with no boot", "notice outlives a boot", "notice beside a garbled entry", "eviction made a dry run", "sibling bound after the cordon", "forbidden record", "killed pod reported",
		"override", "release when drained", "release at the deadline", "crash in a shutdown", "cancelled shutdown",
		"soft reboot", "notice and shutdown", "condition and shutdown", "manual drain and shutdown", "notice and condition",
		"manual drain undone", "manual drain done", "lifted cordon", "outage in a shutdown", "notice listed after the boot",
		"wait for an unmount", "late pod stopped", "dead pod cleared", "forbidden label", "eviction refused: forbidden",
		"eviction refused: namespace-terminating", "operator's label", "budget deleted in a drain", "feed fails during a notice",
		"bowout restore", "many retries", "stop after the seal", "stop after settle", "release after min-hold",
		"ended with an unconfirmed pod", "kept pod stopped in place", "kept pod starts again", "kept pods share a budget", "kept pod's budget overridden",
		"kept pod stopped under a notice", "kept pod outlives a withdrawn notice", "interrupted Job counted as failed", "Job's container removed",
		"hung kubelet's pod stopped by the agent", "kubelet's stop finished by the agent", "stopped in place with the connection cut",
		"object removed by the agent", "API server given up on after its silence", "volume given up on", "exit seen before the kubelet reports it",
	} {
		if t.Logf("%7d seeds: %s", seen[what], what); seen[what] == 0 && *seeds >= 500 && !t.Failed() {
			t.Errorf("no seed had: %s", what)
		}
	}
}

func TestASeedReplaysExactly(t *testing.T) {
	for seed := range uint64(25) {
		once, again := simulate(t, seed+1, true), simulate(t, seed+1, true)
		if !slices.Equal(once.trace, again.trace) {
			t.Errorf("seed %d gave two different traces", seed+1)
		}
	}
}
