//go:build lab

package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"bowout/agent/engine/pass"
	"bowout/agent/kube"
	"bowout/agent/model"
	"bowout/test/lab"
)

const (
	hashLabel   = "pod-template-hash"
	surgingNote = "bowout.dev/surging"
)

// deploySolo deploys one replica that asks for a surge, behind a budget that it keeps closed.
func deploySolo(s *lab.Scene, name string, minAvailable int) *lab.Pod {
	pod := s.Deploy(lab.Workload{Name: name, Start: stopTime, Annotations: map[string]string{"bowout.dev/surge": "true"}})[0]
	s.Protect(lab.Budget{Name: name, App: name, MinAvailable: minAvailable})
	return pod
}

// chartToken installs the chart with the value surge, and returns the credentials of the node's agent.
func chartToken(t *testing.T, s *lab.Scene) lab.Identity {
	t.Helper()
	installChart(t, s, "surge=true", "settings.conditions=KernelDeadlock")
	_, token := podAndToken(t, s, agentPod(t, s, s.Namespace))
	id := lab.Identity{Token: token}
	c := callAs(t, s, id)
	lab.Wait(t, "the policy to take effect", func() bool {
		return lab.HasLine(fmt.Sprint(c.patch(s.Spare, `{"spec":{"unschedulable":true}}`)), "own Node")
	})
	return id
}

func podsOf(t *testing.T, s *lab.Scene, app string) []corev1.Pod {
	t.Helper()
	list, err := s.Client.CoreV1().Pods(s.Namespace).List(t.Context(), metav1.ListOptions{LabelSelector: "app=" + app})
	lab.Must(t, err)
	return list.Items
}

// awaitOneCopy waits until a workload has one pod, which its ReplicaSet owns, on the given node.
func awaitOneCopy(t *testing.T, s *lab.Scene, app string, on *lab.Node) {
	t.Helper()
	lab.Wait(t, "one copy of "+app+" on "+on.Name, func() bool {
		pods := podsOf(t, s, app)
		return len(pods) == 1 && pods[0].Spec.NodeName == on.Name && len(pods[0].OwnerReferences) == 1 && pods[0].Annotations[surgingNote] == ""
	})
}

func mustBeReplacedFirst(t *testing.T, s *lab.Scene, app string, old *lab.Pod) {
	t.Helper()
	awaitOneCopy(t, s, app, s.Spare)
	mustBeEvicted(t, lab.Pods{old})
	if all := s.Pods(app); len(all) != 2 || all[1].History().Running.IsZero() || all[1].History().Running.After(old.History().Asked) {
		t.Errorf("%s had %d pods, and should have had one replacement, running before the eviction", app, len(all))
	}
}

// beginStuckSurge returns once a surge has begun whose replacement has nowhere to run.
func beginStuckSurge(t *testing.T, s *lab.Scene, app string, begin func()) {
	t.Helper()
	s.Spare.SetCordon(true)
	begin()
	lab.Wait(t, "the replacement to be created", func() bool { return len(podsOf(t, s, app)) == 2 })
}

func TestASurgeReplacesASingleReplicaBeforeItIsEvicted(t *testing.T) {
	s := scene(t)
	least, most := deploySolo(s, "min-available", 1), deploySolo(s, "max-unavailable", 0)

	s.Node.Command(lab.Settings{"kubeconfig": s.Node.KubeconfigFile(chartToken(t, s))}, "drain", "--timeout", lab.Patience.String()).Succeed()
	mustBeReplacedFirst(t, s, "min-available", least)
	mustBeReplacedFirst(t, s, "max-unavailable", most)
}

func TestARemovalSurgesAndAnInterruptedOneGivesThePodBack(t *testing.T) {
	s := scene(t)
	solo := deploySolo(s, "solo", 1)
	var drain *lab.Process
	beginStuckSurge(t, s, "solo", func() { drain = s.Node.Command(nil, "drain", "--remove") })
	drain.Signal(syscall.SIGINT)
	mustSay(t, drain.Wait().Output, "undone")
	awaitOneCopy(t, s, "solo", s.Node)
	lab.AssertUntouched(t, lab.Pods{solo})

	s.Spare.SetCordon(false)
	mustSay(t, s.Node.Command(nil, "drain", "--remove", "--timeout", lab.Patience.String()).Succeed(), "is removed")
	awaitOneCopy(t, s, "solo", s.Spare)
	mustBeEvicted(t, lab.Pods{solo})
}

func TestARestoreWindsUpTheSurgeOfAKilledCommand(t *testing.T) {
	t.Parallel()
	for name, asKubelet := range map[string]bool{"by giving the pod back": false, "by an eviction, if it may not change labels": true} {
		t.Run(name, func(t *testing.T) {
			s := scene(t)
			solo := deploySolo(s, "solo", 1)
			var drain *lab.Process
			beginStuckSurge(t, s, "solo", func() { drain = s.Node.Command(nil, "drain") })
			drain.Kill()
			if !asKubelet {
				s.Node.Command(nil, "restore").Succeed()
				awaitOneCopy(t, s, "solo", s.Node)
				lab.AssertUntouched(t, lab.Pods{solo})
				return
			}
			s.Spare.SetCordon(false)
			lab.Wait(t, "the budget to open", func() bool {
				return s.Kubectl(t, "get", "pdb", "solo", "-n", s.Namespace, "-o=jsonpath={.status.disruptionsAllowed}") == "1"
			})
			s.Node.Command(lab.Settings{"kubeconfig": s.Node.KubeconfigFile(s.Node.Kubelet())}, "restore").Succeed()
			mustBeReplacedFirst(t, s, "solo", solo)
		})
	}
}

func TestTheChartsSurgeRightAllowsOnlyASurge(t *testing.T) {
	s := scene(t)
	asks := map[string]string{"bowout.dev/surge": "true"}
	s.DeployAll(lab.Workload{Name: "mine", Annotations: asks}, lab.Workload{Name: "plain"}, lab.Workload{Name: "theirs", Annotations: asks, On: s.Spare})
	c := callAs(t, s, chartToken(t, s))
	surge := func(app string) string {
		pod := podsOf(t, s, app)[0]
		note := fmt.Sprintf(`{"pod":%q,"hash":%q}`, pod.UID, pod.Labels[hashLabel])
		return fmt.Sprintf(`{"metadata":{"labels":{%q:null},"annotations":{%q:%q}}}`, hashLabel, surgingNote, note)
	}
	for _, try := range []struct{ app, patch, refusal string }{
		{"mine", surge("mine"), ""},
		{"theirs", surge("theirs"), "own node"},
		{"plain", surge("plain"), "asks for one"},
		{"mine", `{"metadata":{"labels":{"pod-template-hash":"other"}}}`, "asks for one"},
		{"mine", `{"metadata":{"labels":{"app":"other"}}}`, "only a pod's label"},
		{"mine", `{"metadata":{"annotations":{"other":"x"}}}`, "only a pod's label"},
		{"mine", `{"metadata":{"ownerReferences":null}}`, "only a pod's label"},
		{"mine", `{"spec":{"containers":[{"name":"main","image":"lab.invalid/other"}]}}`, "only a pod's label"},
	} {
		_, err := c.CoreV1().Pods(s.Namespace).Patch(t.Context(), s.Pods(try.app)[0].Name, types.StrategicMergePatchType, []byte(try.patch),
			metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}})
		if (err == nil) != (try.refusal == "") || !strings.Contains(fmt.Sprint(err), try.refusal) {
			t.Errorf("%s on %s: got %v, want the refusal %q", try.patch, try.app, err, try.refusal)
		}
	}
	if err := c.patchStatus(s.Pods("mine")[0], surge("mine")); !lab.HasLine(fmt.Sprint(err), "DisruptionTarget") {
		t.Errorf("a surge through the pod's status got %v", err)
	}
}

func TestDrainRefusesTheFlagHandoverForAnotherHostAndIgnoresTheSetting(t *testing.T) {
	s := scene(t)
	web := s.Deploy(webApp(1))
	s.Node.ReportReady("another-host")

	refused := s.Node.CLI("drain", "--handover", "5s")
	if refused.Code == 0 || s.Node.Cordoned() {
		t.Errorf("the drain went ahead:\n%s", refused.Output)
	}
	mustSay(t, refused.Output, "boot ID")
	mustSay(t, s.Node.Command(lab.Settings{"handover": "5s"}, "drain").Wait().Output, "handover is ignored")
	mustBeEvicted(t, web)
}

// A pause needs a real kubelet, so this asks the client itself for what a handover needs of the API server.
func TestAKubeletsCredentialsAreEnoughForAHandoverButNotASurge(t *testing.T) {
	s := scene(t)
	s.DeployAll(webApp(1), lab.Workload{Name: "worker"})
	solo := deploySolo(s, "solo", 1)
	s.Kubectl(t, "create", "service", "clusterip", "web", "--tcp=80", "-n", s.Namespace)
	// None of these stops routing to the pod when it is evicted, if it ever did.
	selector := map[string]string{"app": "web"}
	for name, spec := range map[string]corev1.ServiceSpec{
		"alias":   {Selector: selector, Type: corev1.ServiceTypeExternalName, ExternalName: "example.com"},
		"metrics": {Selector: selector, Ports: []corev1.ServicePort{{Port: 80, TargetPort: intstr.FromString("metrics")}}},
		"peers":   {Selector: selector, ClusterIP: corev1.ClusterIPNone, PublishNotReadyAddresses: true},
	} {
		_, err := s.Client.CoreV1().Services(s.Namespace).Create(t.Context(), &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}, metav1.CreateOptions{})
		lab.Must(t, err)
	}
	giveAddress := func(pod *lab.Pod, ip string) {
		_, err := s.Client.CoreV1().Pods(s.Namespace).Patch(t.Context(), pod.Name, types.MergePatchType,
			fmt.Appendf(nil, `{"status":{"podIP":%q,"podIPs":[{"ip":%[1]q}]}}`, ip), metav1.PatchOptions{}, "status")
		lab.Must(t, err)
	}
	giveAddress(s.Pods("web")[0], "198.51.100.1")
	client := kube.New(kube.Options{Kubeconfig: s.Node.KubeconfigFile(s.Node.Kubelet())})
	pods, err := client.Pods(t.Context())
	lab.Must(t, err)

	for _, pod := range pods {
		app := pod.Labels["app"]
		found := client.FindServices(t.Context(), pass.FindServices{Namespace: s.Namespace, Pods: []model.Pod{*pod}})
		if found.Failure.Code != "" || slices.Equal(found.Pods[0].Services, []string{"web"}) != (app == "web") {
			t.Errorf("%s: found %+v", app, found)
		}
		want := map[bool]pass.AnswerKind{true: pass.BudgetClosed, false: pass.Accepted}[app == "solo"]
		if got := client.Stop(t.Context(), pass.Stop{UID: pod.UID, Namespace: s.Namespace, Name: pod.Name, Grace: time.Second, DryRun: true}); got.Kind != want {
			t.Errorf("%s: a dry run got %+v", app, got)
		}
	}
	checked := s.Node.Command(lab.Settings{"kubeconfig": s.Node.KubeconfigFile(s.Node.Kubelet()), "handover": "5s", "cloud": "none"}, "check", "-o", "json").Wait().Stdout
	mustSay(t, checked, "no other node serves", "Deployment "+s.Namespace+"/web")
	mustSay(t, checked, "with a preStop sleep")
	mustSay(t, checked, "may not patch pods", "Deployment "+s.Namespace+"/solo")
	mustSay(t, checked, "evicted with no handover")
	for _, unwanted := range []string{"Deployment " + s.Namespace + "/worker", "may not list services", "may not get endpoints", "services-unknown"} {
		mustNotSay(t, checked, unwanted)
	}
	surged := client.Surge(t.Context(), pass.Surge{UID: string(solo.UID), Namespace: s.Namespace, Name: solo.Name})
	mustSay(t, surged.Detail, "a kubelet's credentials")

	awaiting, done := context.WithCancel(t.Context())
	defer done()
	go client.FollowEndpoints(awaiting, pass.FollowEndpoints{Namespace: s.Namespace, Service: "web"}, func(event pass.Event) {
		if seen, _ := event.(pass.EndpointsSeen); seen.Elsewhere && len(seen.Here) == 0 {
			done()
		}
	})
	lab.Consistently(t, quietPeriod, "the wait to outlast an endpoint on this node", func() bool { return awaiting.Err() == nil })
	lab.AssertUntouched(t, s.Pods("web"), s.Pods("worker"))
	giveAddress(s.Deploy(lab.Workload{Name: "other", On: s.Spare})[0], "198.51.100.2")
	s.Kubectl(t, "set", "selector", "service", "web", "app=other", "-n", s.Namespace)
	lab.Wait(t, "the endpoint elsewhere to be seen", func() bool { return awaiting.Err() != nil })
}
