package view

import (
	"testing"
	"time"

	"bowout/agent/dryrun"
	"bowout/agent/plan"
	"bowout/internal/fleetplan"
	"bowout/internal/pass"
)

// shop is a node with one workload for each harm that a drain can do.
func shop(name string) dryrun.Facts {
	deployed := func(app string, edit func(*plan.Pod)) *plan.Pod {
		p := pod("shop/"+app+"-7d9f8-"+name[len(name)-1:]+"k2m4", "ReplicaSet", edit)
		p.UID, p.Node, p.Owner.Name, p.Labels[plan.TemplateHashKey] = app, name, app+"-7d9f8", "7d9f8"
		return p
	}
	return dryrun.Facts{
		Node: name, Window: 2 * time.Minute, Policy: plan.Policy{Budgets: plan.UntilDeadline}, Unprotected: true, Observed: true,
		Pods: []*plan.Pod{
			deployed("api", nil), deployed("web", nil), deployed("cache", func(p *plan.Pod) { p.EmptyDirs = []string{"data"} }),
			deployed("worker", func(p *plan.Pod) { p.Grace = 5 * time.Minute }),
		},
		Budgets:  []dryrun.Budget{budget("api", "api", 0, 2, 2, 2)},
		Backends: map[string]dryrun.Backend{"web": {Backend: pass.Backend{Services: []string{"web"}}}},
	}
}

func TestAFleetPlanHasARowAndAFixForEachFinding(t *testing.T) {
	var tally fleetplan.Tally
	for _, name := range []string{"worker-1", "worker-2"} {
		facts := shop(name)
		forecast := dryrun.Make(facts, now())
		forecast.Settings = "Using the settings that the node's agent (1.2.3) publishes."
		tally.Add(forecast, facts.Pods)
	}
	expect(t, "plan-all", tally.Plan(), (*Page).FleetPlan)
}

func TestAFleetPlanThatCouldNotReadAllDoesNotCallItGood(t *testing.T) {
	var tally fleetplan.Tally
	tally.Add(dryrun.Forecast{Node: "worker-1", Settings: "Using one set.", BudgetsUnknown: hostile}, nil)
	tally.Add(dryrun.Forecast{Node: "worker-2", Settings: "Using another.", Unprotected: true}, nil)
	expect(t, "plan-all-unknown", tally.Plan(), (*Page).FleetPlan)
}
