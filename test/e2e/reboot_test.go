//go:build lab

package e2e

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"bowout/test/lab"
)

func TestARebootDrainsFiveTiersInOrderAndTheNodeReturns(t *testing.T) {
	s := scene(t)
	tiers := []lab.Pods{
		s.Deploy(webApp(6)),
		s.Deploy(lab.Workload{Name: "dns", Stop: stopTime, PriorityClass: "system-cluster-critical"}),
		s.Deploy(logShipper()),
		s.Deploy(csiPlugin()),
		s.Deploy(cniPlugin()),
	}
	bystander := s.Deploy(lab.Workload{Name: "elsewhere", On: s.Spare})
	h := bootNode(s, nil)

	rebootNode(h)
	mustBeEvicted(t, tiers...)
	lab.AssertOrder(t, tiers...)
	lab.AssertUntouched(t, bystander)
	cordon := s.Node.First("the cordon", func(n lab.NodeState) bool { return n.Spec.Unschedulable })
	if !cordon.Has(lab.RecordAnnotation) || !cordon.Has(lab.BalancerLabel) {
		t.Errorf("the cordon came with %v, not with the record and the load-balancer label", cordon.Marks())
	}
	for _, pod := range tiers[0] {
		if history := pod.History(); history.Version < cordon.Version || history.Grace != 30*time.Second {
			t.Errorf("%s should have had its own 30s of grace, after the cordon: %+v", pod.Name, history)
		}
	}
	lab.Wait(t, "web to run on the spare node", func() bool {
		return len(s.Pods("web").On(s.Spare).Where((*lab.Pod).Running)) == 6
	})

	h.Boot()
	awaitRestore(t, s.Node)
	for _, r := range s.Node.Requests() {
		if r.IsWrite() && r.Resource == "nodes" && r.Name != s.Node.Name {
			t.Errorf("bowout wrote to another node: %+v", r)
		}
	}
}

func TestTheHostWaitsUntilTheAPIServerHasHeardThatAPodStopped(t *testing.T) {
	s := scene(t)
	late := s.Deploy(lab.Workload{Name: "late", Report: 3 * time.Second})
	h := bootNode(s, nil)

	rebootNode(h)
	// The kubelet is down with its host, so only a report made in time can have removed the pod.
	lab.Wait(t, "the pod's object to be gone", late.Gone)
	lab.Wait(t, "the record to say that the drain ended", func() bool {
		return lab.HasLine(s.Node.State().Annotations[lab.RecordAnnotation], `"ended"`)
	})
}

func TestAFinalizerDoesNotHoldUpTheShutdown(t *testing.T) {
	s := scene(t)
	app := webApp(1)
	app.Edit = func(p *corev1.PodTemplateSpec) { p.Finalizers = []string{"example.com/audit"} }
	web, shipper := s.Deploy(app), s.Deploy(logShipper())
	h := bootNode(s, nil)

	rebootNode(h)
	lab.AssertOrder(t, web, shipper)
	mustNotSay(t, h.Journal(), "unconfirmed")
	if web.Gone() {
		t.Error("the finalizer was removed")
	}
}

func TestALateArrivalIsDrainedToo(t *testing.T) {
	s := scene(t)
	db := s.Deploy(lab.Workload{Name: "db", Stop: stopTime})
	s.Protect(lab.Budget{Name: "db-budget", App: "db", MinAvailable: 1})
	shipper := s.Deploy(logShipper())
	h := bootNode(s, lab.Settings{"unmanaged-pods": "evict"})

	h.Reboot()
	awaitRefusal(t, s.Node, db[0])
	s.Create(lab.Workload{Kind: lab.BarePod, Name: "late", Stop: stopTime})
	lab.Wait(t, "the late pod to be drained", func() bool { return len(s.Pods("late")) == 1 && s.Pods("late").Gone() })
	s.Unprotect("db-budget")
	h.WaitDown()
	lab.AssertClean(t, s.Pods("late"), db, shipper)
}

func TestMirrorPodsKeptPodsSkippedPodsAndBowoutsOwnPodAreNeverEvicted(t *testing.T) {
	s := scene(t)
	mirror := s.Deploy(lab.Workload{Kind: lab.BarePod, Name: "static", Annotations: map[string]string{corev1.MirrorPodAnnotationKey: "1"}})
	own := s.Deploy(lab.Workload{Kind: lab.DaemonSet, Name: "renamed", Labels: map[string]string{"app.kubernetes.io/name": "bowout"}})
	bare, scratch, shipper := s.Deploy(barePod()), s.Deploy(emptyDirApp()), s.Deploy(logShipper())
	skipped := slices.Concat(
		s.Deploy(lab.Workload{Name: "own", Labels: map[string]string{"bowout.dev/tier": "skip"}}),
		s.Deploy(lab.Workload{Name: "capi", Labels: map[string]string{"cluster.x-k8s.io/drain": "skip"}}),
		s.Deploy(lab.Workload{Kind: lab.DaemonSet, Name: "autoscaler", Annotations: map[string]string{
			"cluster-autoscaler.kubernetes.io/enable-ds-eviction": "false",
		}}),
	)
	h := bootNode(s, nil)

	rebootNode(h)
	mustBeEvicted(t, scratch, shipper)
	lab.AssertUntouched(t, mirror, own, bare, skipped)
	if writes := writesTo(s.Node, "static"); len(writes) > 0 {
		t.Errorf("the mirror pod got %+v", writes)
	}
}

func barePod() lab.Workload { return lab.Workload{Kind: lab.BarePod, Name: "bare", Stop: stopTime} }

func emptyDirApp() lab.Workload {
	return lab.Workload{Name: "scratch", Stop: stopTime, Edit: func(p *corev1.PodTemplateSpec) {
		p.Spec.Volumes = []corev1.Volume{{Name: "cache", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
	}}
}
