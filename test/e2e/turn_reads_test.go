//go:build lab

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"bowout/agent/engine/pass"
	"bowout/agent/kube"
	"bowout/agent/model"
	"bowout/test/lab"
	"bowout/test/swarm"
)

// These tests run alone, since the manifest is for all kubelets and a control plane is the whole cluster's.

func clientAs(t *testing.T, node *lab.Node, identity lab.Identity) *kube.Client {
	t.Helper()
	client := kube.New(kube.Options{Kubeconfig: node.KubeconfigFile(identity), NodeName: node.Name})
	t.Cleanup(client.Close)
	return client
}

const quorumService = `
apiVersion: v1
kind: Service
metadata: {name: db, namespace: %s}
spec: {clusterIP: None, publishNotReadyAddresses: true, selector: {app: db}, ports: [{port: 1}]}
`

func TestAKubeletWithTheManifestTellsALostMemberFromOneThatWasScaledAway(t *testing.T) {
	s := shared.Scene(t)
	swarm.Grant(t, s.Cluster)
	s.Deploy(lab.Workload{Kind: lab.StatefulSet, Name: "db", Replicas: 3, Pinned: true})
	s.Protect(lab.Budget{Name: "db", App: "db", MaxUnavailable: 1})
	s.Apply(t, fmt.Sprintf(quorumService, s.Namespace))
	kubectl := func(args ...string) { s.Kubectl(t, append(args, "--namespace", s.Namespace)...) }
	for i := range 3 {
		kubectl("patch", "pod", fmt.Sprint("db-", i), "--subresource=status", "--type=merge", "-p", fmt.Sprintf(`{"status":{"podIP":"10.9.0.1%d","podIPs":[{"ip":"10.9.0.1%[1]d"}]}}`, i))
	}
	client := clientAs(t, s.Node, s.Node.Kubelet())
	listed, err := client.Pods(t.Context())
	lab.Must(t, err)
	pods := []model.Pod{*listed[0]}
	var counts []model.HealthyCount
	lab.Wait(t, "three members in the budget and in the Service", func() bool {
		counts = client.CountHealthy(t.Context(), pass.CountHealthy{Pods: pods}).Counts
		return len(counts) == 2 && counts[0].Healthy == 3 && counts[1].Healthy == 3
	})
	await := func(what, shortfall string, budgetOpen bool) {
		t.Helper()
		lab.Wait(t, what, func() bool {
			differs := slices.ContainsFunc(counts, func(count model.HealthyCount) bool {
				later := client.Recount(t.Context(), pass.Recount{Count: count})
				_, got, _ := strings.Cut(count.Shortfall(later.Count), ": ")
				return later.Problem != "" || later.Gone || got != shortfall
			})
			refusal := client.CheckEvictions(t.Context(), pass.CheckEvictions{Pods: pods}).Refusal
			return !differs && strings.Contains(refusal, "budget db") != budgetOpen
		})
	}
	await("both to be whole", "", true)
	s.Node.SetCordon(true)
	kubectl("delete", "pod", "db-2", "--wait=false")
	await("a member that cannot be scheduled to be missed", "2 of 3 pods are healthy", false)
	kubectl("scale", "statefulset", "db", "--replicas=2")
	await("that member to be scaled away", "", true)
	kubectl("patch", "pod", "db-1", "--subresource=status", "-p", `{"status":{"conditions":[{"type":"Ready","status":"False"}]}}`)
	await("a member that is not Ready to be missed", "1 of 2 pods are healthy", false)

	s.Unprotect("db")
	kubectl("delete", "service", "db")
	lab.Wait(t, "both to be gone", func() bool {
		return !slices.ContainsFunc(counts, func(count model.HealthyCount) bool {
			return !client.Recount(t.Context(), pass.Recount{Count: count}).Gone
		})
	})
}

func TestAControlPlaneNodeSeesItsPeersEtcdOrSaysThatItCannot(t *testing.T) {
	s := shared.Scene(t)
	pods := s.Client.CoreV1().Pods("kube-system")
	addEtcd := func(node *lab.Node) {
		node.Patch(`{"metadata":{"labels":{"node-role.kubernetes.io/control-plane":""}}}`)
		_, err := pods.Create(t.Context(), &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{
				Name: "etcd-" + node.Name, Labels: map[string]string{"component": "etcd"}, Annotations: map[string]string{corev1.MirrorPodAnnotationKey: "1"},
			},
			Spec: corev1.PodSpec{NodeName: node.Name, Containers: []corev1.Container{{Name: "main", Image: "lab.invalid/app"}}},
		}, metav1.CreateOptions{})
		lab.Must(t, err)
	}
	operator := clientAs(t, s.Node, s.Node.Operator())
	await := func(refusal string) {
		t.Helper()
		lab.Wait(t, "the refusal "+refusal, func() bool {
			return operator.CheckControlPlane(t.Context()) == pass.ControlPlaneChecked{Refusal: refusal}
		})
	}
	addEtcd(s.Node)
	addEtcd(s.Spare)
	defer s.Kubectl(t, "delete", "pods", "--namespace=kube-system", "--selector=component=etcd", "--force")
	await("")
	down := "etcd on " + s.Spare.Name + " to be Ready"
	s.Kubectl(t, "patch", "pod", "--namespace=kube-system", "etcd-"+s.Spare.Name, "--subresource=status", "-p", `{"status":{"conditions":[{"type":"Ready","status":"False"}]}}`)
	await(down)
	s.Kubectl(t, "delete", "pod", "--namespace=kube-system", "etcd-"+s.Spare.Name, "--force")
	await(down)
	swarm.Grant(t, s.Cluster)
	if got := clientAs(t, s.Node, s.Node.Kubelet()).CheckControlPlane(t.Context()); !got.Hidden {
		t.Errorf("with a kubelet's credentials: got %+v", got)
	}
}
