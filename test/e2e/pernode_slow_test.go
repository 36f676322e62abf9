//go:build lab && slow

package e2e

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"bowout/test/lab"
)

const broadcastJobs = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: broadcastjobs.apps.kruise.io}
spec:
  group: apps.kruise.io
  scope: Namespaced
  names: {plural: broadcastjobs, kind: BroadcastJob}
  versions:
  - {name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`

// createBroadcastJob creates the object alone: the lab runs no OpenKruise controller.
func createBroadcastJob(t *testing.T, s *lab.Scene, name string) metav1.OwnerReference {
	t.Helper()
	path := s.WriteFile(name+".yaml", fmt.Sprintf(`
apiVersion: apps.kruise.io/v1alpha1
kind: BroadcastJob
metadata: {name: %s, namespace: %s}
spec:
  template: {spec: {nodeSelector: {kubernetes.io/hostname: %s}, containers: [{name: main, image: lab.invalid/app}]}}
`, name, s.Namespace, s.Node.Name))
	uid := s.Kubectl(t, "create", "--validate=false", "-f", path, "-o=jsonpath={.metadata.uid}")
	return metav1.OwnerReference{APIVersion: "apps.kruise.io/v1alpha1", Kind: "BroadcastJob", Name: name, UID: types.UID(uid), Controller: new(true)}
}

func ownedPod(name string, owner metav1.OwnerReference) lab.Workload {
	return lab.Workload{Kind: lab.BarePod, Name: name, Stop: stopTime, Edit: func(p *corev1.PodTemplateSpec) {
		p.OwnerReferences = []metav1.OwnerReference{owner}
	}}
}

func TestPerNodePodsThatDoNotComeBackAreNamedWithTheReason(t *testing.T) {
	s := scene(t)
	s.Apply(t, broadcastJobs)
	s.Kubectl(t, "wait", "--for=condition=Established", "crd/broadcastjobs.apps.kruise.io")
	returning, lost := createBroadcastJob(t, s, "returning"), createBroadcastJob(t, s, "lost")
	web := s.Deploy(webApp(1))
	perNode := slices.Concat(
		s.Deploy(ownedPod("returning-1", returning)), s.Deploy(ownedPod("lost-1", lost)),
		s.Deploy(logShipper()), s.Deploy(lab.Workload{Kind: lab.DaemonSet, Name: "hungry"}),
	)
	h := bootNodeAsOperator(s, nil)

	rebootNode(h)
	lab.AssertOrder(t, web, perNode)
	createBroadcastJob(t, s, "meanwhile")
	s.Kubectl(t, "set", "resources", "daemonset/hungry", "-n", s.Namespace, "--requests=cpu=9999")
	h.Boot()
	awaitRestore(t, s.Node)
	s.Deploy(ownedPod("returning-2", returning))

	h.WaitJournal("came back", s.Namespace+"/shipper", s.Namespace+"/returning")
	h.WaitJournal(s.Namespace+"/hungry", "has not come back", "Insufficient cpu")
	h.WaitJournal(s.Namespace+"/lost", "has not come back")
	h.WaitJournal(s.Namespace+"/meanwhile", "has not come back", "cordoned")
}
