//go:build lab && slow

package nodes

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"bowout/test/lab"
	"bowout/test/vm/record"
)

// longerThanTheSoak is how long one member stays away after its node is back. The default reboot-soak is a minute.
const longerThanTheSoak = 70 * time.Second

// It runs alone: every Node of the cluster counts against max-unavailable, and the manifest is for all kubelets.
func TestAQuorumOfThreeIsRolledOneMemberAtATimeAndNoRequestFails(t *testing.T) {
	s := shared.RealScene(t, 3)
	s.Apply(t, s.Node.Command(nil, "manifest").Succeed())
	for _, h := range s.Hosts {
		h.Configure(lab.Settings{"reboots": "when-needed"})
	}
	s.Boot()
	attachDisk := func(h *lab.Host, attached bool) {
		h.Node.Patch(fmt.Sprintf(`{"metadata":{"labels":{"disk":"%t"}}}`, attached))
	}
	for _, h := range s.Hosts {
		attachDisk(h, true)
	}
	s.DeployKubeProxy()
	// The quorum has no budget, so only the turns keep a second member from going.
	s.DeployAll(
		lab.Workload{Kind: lab.StatefulSet, Name: "quorum", Replicas: 3, Spread: true, Start: 2 * time.Second, Edit: onePerDisk},
		lab.Workload{Name: "web", Role: lab.Server, Replicas: 3, Spread: true},
	)
	s.Apply(t, fmt.Sprintf(quorumService, s.Namespace))
	// No node stays up to be the way in, so requests come through a balancer.
	balancer := s.Balance(lab.Balancer{Mode: "tcp", Port: s.Expose("web", lab.WitnessPort), HealthPort: lab.KubeProxyPort})
	s.Kubectl(t, "patch", "service", "web", "--namespace", s.Namespace, "-p", `{"spec":{"type":"LoadBalancer"}}`)
	traffic := s.Send(lab.Flow{Address: balancer.Address})

	start := time.Now()
	for _, h := range s.Hosts {
		h.Must("touch", "/run/reboot-required")
	}
	for due := slices.Clone(s.Hosts); len(due) > 0; {
		var down int
		lab.WaitUpTo(t, 5*time.Minute, "a node to reboot", func() bool {
			down = slices.IndexFunc(due, func(h *lab.Host) bool { return !h.Up() })
			return down >= 0
		})
		h, first := due[down], len(due) == len(s.Hosts)
		due = slices.Delete(due, down, down+1)
		attachDisk(h, !first)
		h.Boot()
		lab.WaitUpTo(t, 2*lab.Patience, "the restore", h.Node.Restored)
		if first {
			lab.Consistently(t, longerThanTheSoak, "the turn waits for its member", func() bool { return h.Node.State().Labels[turnLabel] != "" })
			attachDisk(h, true)
		}
	}
	lab.Wait(t, "the last member", func() bool { return len(s.Witnessed(start).Of("quorum", record.Ready)) == len(s.Hosts) })

	if tally := traffic.Stop(); len(tally.Failures) > 0 || tally.Sent == 0 {
		t.Errorf("requests failed: %s", tally.Describe(start))
	} else {
		t.Logf("%s requests failed in %s", tally, time.Since(start))
	}
	down := map[string]bool{}
	for _, r := range s.Witnessed(start).OfApps("quorum") {
		if delete(down, r.Pod); r.Event != record.Ready {
			down[r.Pod] = true
		}
		if len(down) > 1 {
			t.Fatalf("%v were down together, %s after the need arose", down, r.At.Sub(start))
		}
	}
	assertOneOutAtATime(t, s, start)
}

const quorumService = `
apiVersion: v1
kind: Service
metadata: {name: quorum, namespace: %s}
spec: {clusterIP: None, publishNotReadyAddresses: true, selector: {app: quorum}, ports: [{port: 1}]}
`

// onePerDisk leaves an evicted member nowhere to go but the node that it came from.
func onePerDisk(pod *corev1.PodTemplateSpec) {
	pod.Spec.NodeSelector["disk"] = "true"
	pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{
			LabelSelector: &metav1.LabelSelector{MatchLabels: pod.Labels}, TopologyKey: corev1.LabelHostname,
		}},
	}}
}
