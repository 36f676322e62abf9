//go:build lab && slow

package e2e

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"bowout/test/lab"
)

func TestLabelsAnnotationsAndRulesMoveAPodToAnotherTier(t *testing.T) {
	s := scene(t)
	early := logShipper()
	early.Name, early.Labels = "early", map[string]string{"bowout.dev/tier": "apps"}
	tiers := []lab.Pods{
		s.Deploy(early),
		s.Deploy(lab.Workload{Name: "ruled", Stop: stopTime}),
		s.Deploy(logShipper()),
		s.Deploy(lab.Workload{Name: "last", Stop: stopTime, Annotations: map[string]string{"bowout.dev/tier": "network"}}),
	}
	h := bootNode(s, lab.Settings{"tier-rules": "app-support:" + s.Namespace + ":app=ruled"})

	rebootNode(h)
	lab.AssertOrder(t, tiers...)
}

func TestEveryWayToSayWaitHoldsAPodUntilTheLastSafeMoment(t *testing.T) {
	s := scene(t)
	var held lab.Pods
	for _, w := range []lab.Workload{
		{Name: "own", Labels: map[string]string{"bowout.dev/tier": "wait"}},
		{Name: "capi", Labels: map[string]string{"cluster.x-k8s.io/drain": "wait-completed"}},
		{Name: "karpenter", Annotations: map[string]string{"karpenter.sh/do-not-disrupt": "true"}},
	} {
		w.Stop, w.Grace = stopTime, 4*time.Second
		held = append(held, s.Deploy(w)...)
	}
	h := bootNode(s, lab.Settings{"window": "15s"})

	start := rebootNode(h)
	lab.AssertClean(t, held)
	for _, pod := range held {
		if waited := pod.History().Asked.Sub(start); waited < 9*time.Second {
			t.Errorf("%s needs 4s of a 15s window, and was asked after only %s", pod.Name, waited)
		}
	}
}

func TestTheNetworkGoesLastEvenAtTheSamePriority(t *testing.T) {
	s := scene(t)
	user := s.Deploy(lab.Workload{Kind: lab.DaemonSet, Name: "metrics", Stop: time.Second, PriorityClass: "system-node-critical"})
	proxy := s.Deploy(lab.Workload{Kind: lab.DaemonSet, Name: "proxy", HostNetwork: true, PriorityClass: "system-node-critical"})
	h := bootNode(s, nil)

	rebootNode(h)
	lab.AssertOrder(t, user, proxy)
}

func TestTheNetworkStaysOnAControlPlaneNode(t *testing.T) {
	s := scene(t)
	s.Node.Patch(`{"metadata":{"labels":{"node-role.kubernetes.io/control-plane":""}}}`)
	shipper, wires := s.Deploy(logShipper()), s.Deploy(cniPlugin())
	h := bootNode(s, nil)

	rebootNode(h)
	lab.AssertClean(t, shipper)
	lab.AssertUntouched(t, wires)
}

func TestAStorageEngineStopsAfterItsConsumersAndBeforeItsManager(t *testing.T) {
	t.Parallel()
	for name, opens := range map[string]bool{"its budget is lifted": true, "its budget never opens": false} {
		t.Run(name, func(t *testing.T) {
			s := scene(t)
			consumer := s.Deploy(lab.Workload{Name: "consumer", Stop: time.Second, Grace: 3 * time.Second})
			engine := s.Deploy(lab.Workload{
				Name: "engine", Stop: stopTime, Labels: map[string]string{"longhorn.io/component": "instance-manager"},
			})
			manager := s.Deploy(lab.Workload{Kind: lab.DaemonSet, Name: "manager", Stop: stopTime})
			s.Protect(lab.Budget{Name: "engine", App: "engine", MinAvailable: 1})
			h := bootNode(s, lab.Settings{"window": map[bool]string{true: "2m", false: "15s"}[opens]})

			h.Reboot()
			if opens {
				lab.Wait(t, "the consumer to go", consumer.Gone)
				s.Unprotect("engine")
			}
			h.WaitDown()
			lab.AssertClean(t, consumer, engine, manager)
			lab.AssertOrder(t, consumer, engine, manager)
			if evicted := engine[0].History().Evicted; evicted != opens {
				t.Errorf("evicted is %t", evicted)
			}
		})
	}
}

func TestPodsThatWouldLandHereAgainAreStoppedOnceAndLate(t *testing.T) {
	s := scene(t)
	web := s.Deploy(webApp(1))
	bouncers := slices.Concat(
		s.Deploy(lab.Workload{Name: "tolerant", Stop: stopTime, TolerateAll: true, Pinned: true}),
		s.Deploy(lab.Workload{Name: "bound", Stop: stopTime, Edit: func(p *corev1.PodTemplateSpec) { p.Spec.NodeName = s.Node.Name }}),
	)
	shipper := s.Deploy(logShipper())
	h := bootNode(s, nil)

	rebootNode(h)
	lab.AssertClean(t, bouncers, shipper)
	lab.AssertOrder(t, web, bouncers[:1], shipper)
	lab.AssertOrder(t, bouncers[1:], shipper)
	for _, app := range []string{"tolerant", "bound"} {
		if pods := s.Pods(app); len(pods) > 2 {
			t.Errorf("%s has had %d pods: its replacements were chased", app, len(pods))
		}
	}
}
