package view

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"bowout/agent/engine/forecast"
	"bowout/agent/engine/plan"
	"bowout/agent/model"
)

func pod(id, kind string, edit func(*model.Pod)) *model.Pod {
	namespace, name, _ := strings.Cut(id, "/")
	app, _, _ := strings.Cut(name, "-")
	p := &model.Pod{
		Namespace: namespace, Name: name, Node: "worker-1", Ready: true, Grace: 30 * time.Second,
		Owner: model.Owner{Kind: kind}, Labels: map[string]string{"app": app},
	}
	if edit != nil {
		edit(p)
	}
	return p
}

func budget(name, app string, allowed, healthy, needed, expected int) model.Budget {
	return model.Budget{
		Namespace: "shop", Name: name, Allowed: allowed, Healthy: healthy, Needed: needed, Expected: expected,
		Selects: func(labels map[string]string) bool { return labels["app"] == app },
	}
}

// troubled is a node with one of every concern.
func troubled() forecast.Facts {
	return forecast.Facts{
		Node: "worker-1", Window: 2 * time.Minute, Policy: plan.Policy{Budgets: model.UntilDeadline, InPlace: plan.InPlaceAuto},
		Pods: []*model.Pod{
			pod("shop/web-7d9f8c6b5-abcde", "ReplicaSet", nil), pod("shop/web-7d9f8c6b5-fghij", "ReplicaSet", nil),
			pod("shop/db-0", "StatefulSet", nil), pod("shop/api-5c8d-k2m4n", "ReplicaSet", nil), pod("shop/queue-1", "StatefulSet", nil),
			pod("shop/crash-66b7-zzzzz", "ReplicaSet", func(p *model.Pod) { p.Ready = false }),
			pod("shop/cache-84fd-p9q8r", "ReplicaSet", func(p *model.Pod) { p.EmptyDirs = []string{"data"} }),
			pod("batch/import-x7k2p", "Job", func(p *model.Pod) { p.Grace = time.Hour }),
			pod("batch/backup-b4n6m", "Job", func(p *model.Pod) { p.Labels["bowout.dev/tier"] = "wait" }),
			pod("default/debug", "", nil),
			pod("kube-system/coredns-5d78c-w8v7u", "ReplicaSet", func(p *model.Pod) { p.PriorityClass = "system-cluster-critical" }),
			pod("logging/shipper-q8r2m", "DaemonSet", func(p *model.Pod) { p.Grace = 10 * time.Second }),
			pod("kube-system/cilium-7hx9z", "DaemonSet", func(p *model.Pod) { p.HostPaths, p.Grace = []string{"/etc/cni/net.d"}, time.Second }),
			pod("kube-system/haproxy-worker-1", "Node", func(p *model.Pod) { p.Annotations = map[string]string{"kubernetes.io/config.mirror": "1"} }),
		},
		Budgets: []model.Budget{
			budget("web", "web", 1, 4, 3, 4), budget("db", "db", 0, 1, 1, 1), budget("crash", "crash", 0, 0, 1, 2),
			budget("api", "api", 1, 3, 2, 3), budget("api-too", "api", 1, 3, 2, 3), budget("queue", "queue", 0, 2, 2, 3),
			budget("cache", "cache", 1, 2, 1, 2),
		},
	}
}

func TestPlanShowsOrderTimesBlockersAndLosses(t *testing.T) {
	expect(t, "plan", forecast.Make(troubled(), now()), (*Page).Plan)
}

func TestPlanSaysWhenABlockedPodWouldNeverBeStopped(t *testing.T) {
	facts := troubled()
	facts.Policy.Budgets = model.Always
	if text := render(false, func(p *Page) { p.Plan(forecast.Make(facts, now())) }); strings.Contains(text, "delete") || !strings.Contains(text, "graceful stop") {
		t.Errorf("got:\n%s", text)
	}
}

func TestNoBudgetBlocksAPodThatIsStillPending(t *testing.T) {
	facts := forecast.Facts{
		Node: "worker-1", Window: 2 * time.Minute, Budgets: []model.Budget{budget("db", "db", 0, 0, 1, 1)},
		Pods: []*model.Pod{pod("shop/db-0", "StatefulSet", func(p *model.Pod) { p.Ready, p.Pending = false, true })},
	}
	if concerns := forecast.Make(facts, now()).Concerns; len(concerns) > 0 {
		t.Errorf("got %+v", concerns)
	}
}

func TestPlanWarnsOfWhatItCannotPromise(t *testing.T) {
	expect(t, "plan-doubts", forecast.Make(forecast.Facts{
		Node: "worker-1", Window: 30 * time.Second, Pods: troubled().Pods[:1],
		KubeletShutdown: true, Unprotected: true, BudgetsUnknown: "these credentials may not list them",
	}, now()), (*Page).Plan)
}

func TestPlanShowsClusterTextAsText(t *testing.T) {
	facts := troubled()
	facts.Pods[0].Name, facts.Budgets[1].Fault, facts.BudgetsUnknown = hostile, hostile, hostile
	if text := render(false, func(p *Page) { p.Plan(forecast.Make(facts, now())) }); !printable(text) || !strings.Contains(text, `\nforged`) {
		t.Errorf("got %q", text)
	}
}

func TestAFullNodesPlanNamesEveryPodInTwoScreens(t *testing.T) {
	facts := forecast.Facts{Node: "worker-1", Window: 2 * time.Minute}
	for i := range 110 {
		facts.Pods = append(facts.Pods, pod(fmt.Sprintf("team-%d/svc%d-7d9f8c6b5-x2k4p", i%5, i), "ReplicaSet", nil))
	}
	text := render(false, func(p *Page) { p.Plan(forecast.Make(facts, now())) })
	if strings.Count(text, "-x2k4p") != 110 || strings.Count(text, "\n") > 2*35 {
		t.Errorf("%d lines:\n%s", strings.Count(text, "\n"), text)
	}
}

func TestPlanWithNoAPIServerStopsEveryPodInPlaceAndLosesNothing(t *testing.T) {
	facts := troubled()
	facts.Policy.InPlace, facts.NoAPIServer = plan.InPlaceAuto, true
	expect(t, "plan-in-place", forecast.Make(facts, now()), (*Page).Plan)
}

func TestPlanGivesEachPodsMethod(t *testing.T) {
	for name, c := range map[string]struct {
		mode                  plan.InPlaceMode
		onlyNode, noAPIServer bool
		evicted, inPlace      int
	}{
		"what is kept":    {mode: plan.InPlaceAuto, evicted: 11, inPlace: 2},
		"an only node":    {mode: plan.InPlaceAuto, onlyNode: true, inPlace: 14},
		"always":          {mode: plan.InPlaceAlways, inPlace: 14},
		"never":           {mode: plan.InPlaceNever, onlyNode: true, evicted: 11},
		"no means at all": {mode: plan.InPlaceNever, noAPIServer: true},
	} {
		facts := troubled()
		facts.Policy.InPlace, facts.OnlyNode, facts.NoAPIServer = c.mode, c.onlyNode, c.noAPIServer
		methods := map[string]int{}
		for _, pod := range forecast.Make(facts, now()).Pods {
			methods[string(pod.Method)]++
		}
		if methods["eviction"] != c.evicted || methods["in-place"] != c.inPlace {
			t.Errorf("%s: got %v", name, methods)
		}
	}
}
