package forecast

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"bowout/agent/engine/plan"
	"bowout/agent/model"
)

func pod(name, hash, on string, edit func(*model.Pod)) *model.Pod {
	p := &model.Pod{
		UID: name + hash + on, Namespace: "shop", Name: name + "-" + hash + "-" + on, Node: on, Ready: true, HasPreStop: true, Grace: time.Second,
		Owner: model.Owner{Kind: "ReplicaSet", Name: name + "-" + hash}, Labels: map[string]string{"app": name, model.TemplateHashKey: hash},
	}
	if edit != nil {
		edit(p)
	}
	return p
}

func planFor(cluster model.Listing, policy plan.Policy) FleetPlan {
	cluster.Nodes = []*model.Node{{Name: "a"}, {Name: "b"}}
	var tally Tally
	index := NewIndex(cluster)
	for _, n := range cluster.Nodes {
		facts := index.Facts(n)
		facts.Window, facts.Policy = time.Minute, policy
		tally.Add(Make(facts, time.Now()), facts.Pods)
	}
	return tally.Plan()
}

func expect(t *testing.T, got FleetPlan, want ...string) {
	t.Helper()
	var lines []string
	for _, w := range got.Workloads {
		for _, f := range w.Findings {
			lines = append(lines, fmt.Sprint(w.Kind, " ", w.Name, " ", f.Code, " ", f.Nodes))
			if f.Fix == "" {
				t.Errorf("no fix for %s", f.Text)
			}
		}
	}
	if !slices.Equal(lines, want) {
		t.Errorf("got %q, want %q", lines, want)
	}
}

func TestFindingsAreGroupedByWhatAnOperatorEdits(t *testing.T) {
	slow := func(p *model.Pod) { p.Grace = time.Hour }
	surging := func(p *model.Pod) { p.Grace, p.Surging, p.Labels = time.Hour, true, nil }
	static := func(p *model.Pod) {
		p.Grace, p.Name, p.Owner = time.Hour, "etcd-"+p.Node, model.Owner{Kind: "Node", Name: p.Node}
		p.Annotations = map[string]string{"kubernetes.io/config.mirror": "1"}
	}
	bare := func(p *model.Pod) { p.Grace, p.Labels = time.Hour, nil }
	pods := []*model.Pod{
		pod("web", "old", "a", slow), pod("web", "new", "b", slow), pod("web", "older", "b", surging), pod("web", "new", "unselected", slow),
		pod("etcd", "", "a", static), pod("etcd", "", "b", static), pod("plain", "set", "a", bare),
	}
	expect(t, planFor(model.Listing{Pods: pods}, plan.Policy{InPlace: plan.InPlaceAlways}),
		"StaticPod etcd grace-cut [a b]", "ReplicaSet plain-set grace-cut [a]", "Deployment web grace-cut [a b]")
}

func TestABudgetThatOnlyPacesPodsIsNoFinding(t *testing.T) {
	budget := func(app string, allowed, needed int) model.Budget {
		// It has no Demands, as with a selector of NotIn alone.
		return model.Budget{Namespace: "shop", Name: app, Allowed: allowed, Needed: needed, Expected: 3, Selects: func(l map[string]string) bool { return l["app"] == app }}
	}
	expect(t, planFor(model.Listing{
		Pods: []*model.Pod{
			pod("paced", "1", "a", nil), pod("paced", "2", "a", nil), pod("closed", "1", "a", nil),
			pod("held", "1", "b", func(p *model.Pod) { p.Labels["bowout.dev/tier"] = "wait" }),
			pod("surges", "1", "b", func(p *model.Pod) { p.Annotations = map[string]string{"bowout.dev/surge": "true"} }),
			pod("closed", "elsewhere", "b", func(p *model.Pod) { p.Namespace = "other" }),
		},
		Budgets: []model.Budget{budget("paced", 1, 2), budget("closed", 0, 2), budget("surges", 0, 3)},
	}, plan.Policy{}), "Deployment closed budget-closed [a]", "Deployment held held [b]")
}

func TestRequestsDropUnlessAnotherNodeServesThemOrAHandoverCan(t *testing.T) {
	cluster := model.Listing{
		Pods: []*model.Pod{
			pod("spread", "1", "a", nil), pod("spread", "1", "unselected", nil),
			pod("huddled", "1", "a", nil), pod("huddled", "2", "a", nil), pod("huddled", "1", "b", func(p *model.Pod) { p.Ready = false }),
			pod("recreated", "1", "b", nil), pod("stateful", "1", "b", func(p *model.Pod) { p.Claims = []string{"data"} }),
			pod("unserved", "1", "b", nil),
		},
		Services: []model.Service{{Namespace: "shop", Name: "external"}},
		Claims:   map[model.ObjectName]model.VolumeClaim{{Namespace: "shop", Name: "data"}: {OneNode: true}}, Strategies: map[model.ObjectName]model.Strategy{{Namespace: "shop", Name: "recreated"}: model.Recreate},
	}
	for _, app := range []string{"spread", "huddled", "recreated", "stateful"} {
		cluster.Services = append(cluster.Services, model.Service{Namespace: "shop", Name: app, Selector: map[string]string{"app": app}})
	}
	whatever := []string{"Deployment recreated no-other-replica [b]", "Deployment stateful no-other-replica [b]"}
	expect(t, planFor(cluster, plan.Policy{}), append([]string{"Deployment huddled no-other-replica [a]"}, whatever...)...)
	expect(t, planFor(cluster, plan.Policy{Handover: 10 * time.Second}), whatever...)
}

func TestAJobFailsIfOneNodeHasMoreOfItsPodsThanItHasRetries(t *testing.T) {
	ofJob := func(p *model.Pod) { p.Owner = model.Owner{APIVersion: "batch/v1", Kind: "Job", Name: p.Labels["app"]} }
	facts := Facts{Node: "a", Window: time.Minute, JobRetries: map[model.ObjectName]int{}}
	for name, retries := range map[string]int{"fragile": 1, "hardy": 2} {
		facts.Pods = append(facts.Pods, pod(name, "1", "a", ofJob), pod(name, "2", "a", ofJob))
		facts.JobRetries[model.ObjectName{Namespace: "shop", Name: name}] = retries
	}
	facts.Pods = append(facts.Pods, pod("unknown", "1", "a", ofJob))
	var tally Tally
	tally.Add(Make(facts, time.Now()), facts.Pods)
	expect(t, tally.Plan(), "Job fragile job-fails [a]")
}

func TestABudgetIsTriedOnlyOnPodsThatMeetItsRarestDemand(t *testing.T) {
	team := model.LabelDemand{Key: "team", Values: []string{"shop"}}
	index := NewIndex(model.Listing{Budgets: []model.Budget{
		{Namespace: "shop", Demands: []model.LabelDemand{team, {Key: "app", Values: []string{"api", "web"}}}},
		{Namespace: "shop", Demands: []model.LabelDemand{team, {Key: "app", Values: []string{"db"}}}},
		{Namespace: "shop", Demands: []model.LabelDemand{team, {Key: "canary"}}},
		{Namespace: "shop", Demands: []model.LabelDemand{team, {Key: "legacy"}}},
	}})
	got := index.budgets.candidates(&model.Pod{Namespace: "shop", Labels: map[string]string{"team": "shop", "app": "web", "canary": "1"}})
	if slices.Sort(got); !slices.Equal(got, []int{0, 2}) {
		t.Errorf("got %v", got)
	}
}
