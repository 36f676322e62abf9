//go:build lab

package nodes

import (
	"testing"

	"bowout/test/lab"
)

// A promise is a test that the package and the chart must both pass. It is given nodes that are switched off.
type promise struct {
	name  string
	nodes int
	// alone is true if it needs the whole cluster.
	alone bool
	run   func(*testing.T, *lab.RealScene)
}

func promises() []promise {
	return []promise{
		{"deadline", 1, false, noPodOrBudgetHoldsTheHostPastItsDeadline},
		{"reboot", 2, false, aRebootMovesTheWorkloadsAndStopsTheRestInOrder},
		{"no-api-server", 1, false, withNoAPIServerPodsStopInPlaceAndInOrder},
		{"kept-pods", 1, false, podsThatNothingWouldMakeAgainComeBackWithTheirData},
		{"crash-and-bypass", 1, false, neitherACrashNorAShutdownThatSkipsLogindCostsTheOrder},
		{"power-cut", 2, true, aWholeClusterPowersOffAndStartsAgainUnaided},
		{"turns", 2, true, everyWorkerRebootsInTurn},
	}
}

// keepPromises runs those that need the whole cluster, or else the others.
func keepPromises(t *testing.T, chart, alone bool) {
	t.Helper()
	for _, p := range promises() {
		if p.alone != alone {
			continue
		}
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			if alone && shared.RanApart(t) {
				return
			}
			s := shared.RealScene(t, p.nodes)
			if chart {
				s.UseChart()
			}
			p.run(t, s)
		})
	}
}

func TestThePackage(t *testing.T) {
	t.Parallel()
	keepPromises(t, false, false)
}

// A life is a test that installs the chart itself, on a node that is up and has no bowout.
type life struct {
	name string
	run  func(*testing.T, *lab.RealScene, *lab.Release)
}

// runLives needs a test that is not parallel, since a release grants reads to every kubelet.
func runLives(t *testing.T, lives []life) {
	t.Helper()
	// With those reads an agent can tell that its node is the last one left, and would stop every pod in place.
	shared.EmptyScene(t).AddNode("bystander")
	for _, life := range lives {
		t.Run(life.name, func(t *testing.T) {
			s := scene(t, 1)
			release := s.Release("bowout-"+s.Namespace, s.Namespace)
			bootBare(t, s)
			life.run(t, s, release)
		})
	}
}

func TestTheChart(t *testing.T) {
	runLives(t, []life{{"upgrades", theAgentOutlivesItsPodAndIsUpgradedWithNoGap}, {"in-pod", aHostThatRunsNothingNeedsInPod}})
	keepPromises(t, true, false)
}

func TestAWholeCluster(t *testing.T) {
	t.Parallel()
	for form, chart := range map[string]bool{"package": false, "chart": true} {
		t.Run(form, func(t *testing.T) {
			t.Parallel()
			keepPromises(t, chart, true)
		})
	}
}
