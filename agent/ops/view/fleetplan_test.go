package view

import (
	"testing"
	"time"

	"bowout/agent/engine/forecast"
	"bowout/agent/engine/plan"
	"bowout/agent/model"
)

// shop is a node with one workload for each harm that a drain can do.
func shop(name string) forecast.Facts {
	deployed := func(app string, edit func(*model.Pod)) *model.Pod {
		p := pod("shop/"+app+"-7d9f8-"+name[len(name)-1:]+"k2m4", "ReplicaSet", edit)
		p.UID, p.Node, p.Owner.Name, p.Labels[model.TemplateHashKey] = app, name, app+"-7d9f8", "7d9f8"
		return p
	}
	return forecast.Facts{
		Node: name, Window: 2 * time.Minute, Policy: plan.Policy{Budgets: model.UntilDeadline}, Unprotected: true, Observed: true,
		Pods: []*model.Pod{
			deployed("api", nil), deployed("web", nil), deployed("cache", func(p *model.Pod) { p.EmptyDirs = []string{"data"} }),
			deployed("worker", func(p *model.Pod) { p.Grace = 5 * time.Minute }),
		},
		Budgets:  []model.Budget{budget("api", "api", 0, 2, 2, 2)},
		Backends: map[string]model.Backend{"web": {Services: []string{"web"}}},
	}
}

func TestAFleetPlanHasARowAndAFixForEachFinding(t *testing.T) {
	var tally forecast.Tally
	for _, name := range []string{"worker-1", "worker-2"} {
		facts := shop(name)
		forecast := forecast.Make(facts, now())
		forecast.Settings = "Using the settings that the node's agent (1.2.3) publishes."
		tally.Add(forecast, facts.Pods)
	}
	expect(t, "plan-all", tally.Plan(), (*Page).FleetPlan)
}

func TestAFleetPlanThatCouldNotReadAllDoesNotCallItGood(t *testing.T) {
	var tally forecast.Tally
	tally.Add(model.Forecast{Node: "worker-1", Settings: "Using one set.", BudgetsUnknown: hostile}, nil)
	tally.Add(model.Forecast{Node: "worker-2", Settings: "Using another.", Unprotected: true}, nil)
	expect(t, "plan-all-unknown", tally.Plan(), (*Page).FleetPlan)
}
