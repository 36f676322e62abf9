package view

import (
	"strings"
	"testing"
	"time"

	"bowout/agent/engine/forecast"
	"bowout/agent/engine/pass"
	"bowout/agent/engine/plan"
	"bowout/agent/model"
	"bowout/agent/report/history"
)

func TestPlanShowsWhoGoesFirstAndWhoWouldFailRequests(t *testing.T) {
	replica := func(id, deployment string) *model.Pod {
		return pod(id, "ReplicaSet", func(p *model.Pod) {
			p.UID, p.Owner.Name, p.Labels["pod-template-hash"] = deployment, deployment+"-7d9f8", "7d9f8"
		})
	}
	critical := func(p *model.Pod) {
		p.HostNetwork, p.PriorityClass, p.Grace = true, "system-node-critical", 5*time.Second
	}
	facts := forecast.Facts{
		Node: "worker-1", Window: 2 * time.Minute, Policy: plan.Policy{MinHold: 10 * time.Second},
		Pods: []*model.Pod{
			replica("shop/web-7d9f8-abcde", "web"), replica("shop/cart-7d9f8-fghij", "cart"), pod("web/traefik-k2m4n", "DaemonSet", nil),
			pod("kube-system/flannel-7hx9z", "DaemonSet", critical), pod("kube-system/kube-proxy-p9q8r", "DaemonSet", critical),
		},
		Backends: map[string]model.Backend{
			"web":  {Services: []string{"web"}},
			"cart": {Services: []string{"cart"}, Alone: true},
		},
	}
	facts.Pods[4].Labels["k8s-app"] = "kube-proxy"
	expect(t, "plan-requests", forecast.Make(facts, now()), (*Page).Plan)
}

func TestAReportSaysHowLongEachHandoverTookAndWhatEndedIt(t *testing.T) {
	r := &history.Report{Started: now(), Ended: now(), Outcome: pass.OutcomeDrained, Pods: []history.Pod{
		{Name: "web", Result: history.Exited, HandoverSeconds: 2.31, HandoverEnd: pass.HandoverReplaced},
		{Name: "db", Result: history.Exited, HandoverSeconds: 2, HandoverEnd: pass.HandoverRouted},
		{Name: "slow", Result: history.Exited, HandoverSeconds: 10, HandoverEnd: pass.HandoverLimit},
		{Name: "cut", Result: history.Exited, HandoverSeconds: 1, HandoverEnd: pass.HandoverCut},
	}}
	text := render(false, func(p *Page) { p.Report(r) })
	for _, want := range []string{"10.0s at the longest; 1 pod ran out of time; cut short for 1 pod", "1.0s, until it was cut short", "2.3s, until its Services had a ready", "2.0s, until it had left", "10.0s, until the limit"} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}
