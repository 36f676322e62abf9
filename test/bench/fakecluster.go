package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/spf13/pflag"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"bowout/agent/config"
	"bowout/agent/model"
	"bowout/test/lab"
)

// fakeCluster fills a fakeAPI with 30 pods for each Node, in shapes that each strain something else.
type fakeCluster struct {
	*fakeAPI
	nodes, pods int
	template    corev1.PodTemplateSpec
	managed     []metav1.ManagedFieldsEntry
}

func nodeName(i int) string { return fmt.Sprintf("node-%04d", i) }

func newFakeCluster(t lab.T, nodes int) *fakeAPI {
	c := &fakeCluster{fakeAPI: newFakeAPI(t), nodes: nodes}
	c.addNodes()
	// A pod has some 6 kB, half of them in managed fields.
	app := corev1.Container{Name: "app", Image: "lab.invalid/app"}
	owned := map[string]map[string]struct{}{}
	for i := range 45 {
		app.Env = append(app.Env, corev1.EnvVar{Name: fmt.Sprint("SOME_SETTING_", i), Value: strings.Repeat("x", 40)})
		owned[fmt.Sprintf(`k:{"name":"SOME_SETTING_%d"}`, i)] = map[string]struct{}{".": {}, "f:name": {}, "f:value": {}}
	}
	fields, err := json.Marshal(owned)
	lab.Must(t, err)
	c.template.Spec.Containers = []corev1.Container{app}
	c.managed = []metav1.ManagedFieldsEntry{{Manager: "kube-controller-manager", FieldsV1: metav1.NewFieldsV1(string(fields))}}

	for i := range 10 {
		name := fmt.Sprint("daemon-", i)
		c.addService("system", name, appLabel(name), c.addPods("DaemonSet", "system", name, nodes))
	}
	giant := c.addPods("ReplicaSet", "giant", "giant", 5*nodes)
	c.addService("giant", "giant", appLabel("giant"), giant)
	c.addBudget("giant", "everything", metav1.LabelSelector{}, len(giant), 1)

	// One namespace has thousands of single replicas, Services and budgets, half of them closed, and a Service for all its pods.
	var crowd []*corev1.Pod
	for i := range 2 * nodes {
		name := fmt.Sprint("single-", i)
		pods := c.addPods("ReplicaSet", "crowded", name, 1)
		crowd = append(crowd, pods...)
		c.addService("crowded", name, appLabel(name), pods)
		c.addService("crowded", name+"-external", nil, nil)
		c.addBudget("crowded", name, metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
			{Key: "team", Operator: metav1.LabelSelectorOpExists},
			{Key: "track", Operator: metav1.LabelSelectorOpNotIn, Values: []string{"canary"}},
			{Key: "app", Operator: metav1.LabelSelectorOpIn, Values: []string{name + "-old", name}},
		}}, 1, i%2)
	}
	c.addService("crowded", "metrics", map[string]string{"team": "crowded"}, crowd)

	for i := range nodes {
		tenant := fmt.Sprint("tenant-", i)
		c.addService(tenant, "web", appLabel("web"), c.addPods("ReplicaSet", tenant, "web", 10))
		c.addBudget(tenant, "web", metav1.LabelSelector{MatchLabels: appLabel("web")}, 10, 1)
		c.addService(tenant, "db", appLabel("db"), c.addPods("StatefulSet", tenant, "db", 2))
		c.addPods("Job", tenant, "export", 1)
	}
	return c.fakeAPI
}

func appLabel(name string) map[string]string { return map[string]string{"app": name} }

func named(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID(namespace + "." + name)}
}

// addNodes gives each an agent. Every second one is queued for a reboot, and one in fifty is drained.
func (c *fakeCluster) addNodes() {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	config.AddFlags(flags)
	cfg, mistakes := config.LoadDespiteMistakes(flags, []string{"BOWOUT_CONFIG=/dev/null", "BOWOUT_REBOOTS=when-needed", "BOWOUT_MAX_UNAVAILABLE=5%"})
	lab.Must(c.t, mistakes.Err())
	agent, now := model.Publish(model.Agent{Version: "1.0.0", Settings: cfg.Published()}), time.Now().Truncate(time.Second)
	images := make([]corev1.ContainerImage, 40)
	for i := range images {
		images[i].Names = []string{fmt.Sprintf("lab.invalid/team/app@sha256:%064d", i), fmt.Sprint("lab.invalid/team/app:", i)}
	}
	for i := range c.nodes {
		n := &corev1.Node{ObjectMeta: named("", nodeName(i))}
		n.Labels, n.Annotations = map[string]string{corev1.LabelTopologyZone: fmt.Sprint("zone-", i%3)}, map[string]string{model.AgentKey: agent.Text}
		n.Status.Images, n.Status.NodeInfo.BootID = images, "boot-of-"+n.Name
		n.Status.Conditions = []corev1.NodeCondition{
			{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastHeartbeatTime: metav1.NewTime(now)},
			{Type: model.StampedCondition, Status: corev1.ConditionTrue, LastHeartbeatTime: metav1.NewTime(now), Message: model.AddStamp("A shutdown is held for up to 2m0s", agent.Stamp)},
		}
		switch {
		case i%2 == 1:
			n.Labels[model.QueueLabel] = model.QueueValue(now, n.Name)
			n.Annotations[model.RebootStateKey] = model.RebootState{
				Step: model.StepQueued, Need: "/run/reboot-required", Since: now, BootID: n.Status.NodeInfo.BootID, Limit: "5%", Expires: now.Add(time.Hour),
			}.Encode()
		case i%50 == 8:
			n.Spec.Unschedulable = true
			n.Annotations["bowout.dev/drain"] = `{"version":1,"causes":[{"kind":"manual","done":true}],"marks":{"cordon":true}}`
		case i < 6:
			n.Labels["node-role.kubernetes.io/control-plane"] = ""
		}
		c.add("nodes", n)
		c.add("events", &corev1.Event{
			ObjectMeta: named(metav1.NamespaceDefault, n.Name), InvolvedObject: corev1.ObjectReference{Kind: "Node", Name: n.Name},
			Source: corev1.EventSource{Component: "bowout"}, Reason: "DrainStarted", LastTimestamp: metav1.NewTime(now),
		})
	}
}

// addPods spreads a workload's pods over the Nodes. A StatefulSet's have local volumes.
func (c *fakeCluster) addPods(kind, namespace, name string, count int) (pods []*corev1.Pod) {
	labels := map[string]string{"team": namespace, "track": "stable"}
	maps.Copy(labels, appLabel(name))
	owner, meta := metav1.OwnerReference{APIVersion: "apps/v1", Kind: kind, Name: name, Controller: new(true)}, named(namespace, name)
	meta.ManagedFields = c.managed
	switch kind {
	case "ReplicaSet":
		owner.Name, labels[model.TemplateHashKey] = name+"-5d78c", "5d78c"
		strategy := appsv1.DeploymentStrategy{Type: appsv1.RollingUpdateDeploymentStrategyType}
		c.add("deployments", &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{Template: c.template, Strategy: strategy}})
	case "Job":
		owner.APIVersion = "batch/v1"
		c.add("jobs", &batchv1.Job{ObjectMeta: meta, Spec: batchv1.JobSpec{Template: c.template, BackoffLimit: new(int32(6))}})
	}
	for i := range count {
		pod := &corev1.Pod{ObjectMeta: named(namespace, fmt.Sprint(owner.Name, "-", i)), Spec: c.template.Spec}
		pod.Labels, pod.OwnerReferences, pod.ManagedFields = labels, []metav1.OwnerReference{owner}, c.managed
		// Each pass over the Nodes begins one further on, so that every Node gets pods of each shape.
		pod.Spec.NodeName = nodeName((c.pods + c.pods/c.nodes) % c.nodes)
		pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
		if kind == "StatefulSet" {
			c.addLocalVolume(pod)
		}
		c.add("pods", pod)
		c.pods, pods = c.pods+1, append(pods, pod)
	}
	return pods
}

func (c *fakeCluster) addLocalVolume(pod *corev1.Pod) {
	volume := &corev1.PersistentVolume{ObjectMeta: named("", string(pod.UID))}
	volume.Spec.Local = &corev1.LocalVolumeSource{Path: "/data"}
	volume.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: make([]corev1.NodeSelectorTerm, 1)}}
	c.add("persistentvolumes", volume)
	c.add("persistentvolumeclaims", &corev1.PersistentVolumeClaim{ObjectMeta: named(pod.Namespace, pod.Name), Spec: corev1.PersistentVolumeClaimSpec{VolumeName: volume.Name}})
	claim := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: pod.Name}
	pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: claim}}}
}

//nolint:staticcheck // bowout reads Endpoints
func (c *fakeCluster) addService(namespace, name string, selector map[string]string, pods []*corev1.Pod) {
	c.add("services", &corev1.Service{ObjectMeta: named(namespace, name), Spec: corev1.ServiceSpec{Selector: selector, Ports: []corev1.ServicePort{{Port: 80}}}})
	var subset corev1.EndpointSubset
	const capacity = 1000 // at which Kubernetes cuts them short
	for _, pod := range pods[:min(len(pods), capacity)] {
		subset.Addresses = append(subset.Addresses, corev1.EndpointAddress{NodeName: &pod.Spec.NodeName, TargetRef: &corev1.ObjectReference{Name: pod.Name}})
	}
	c.add("endpoints", &corev1.Endpoints{ObjectMeta: named(namespace, name), Subsets: []corev1.EndpointSubset{subset}})
}

func (c *fakeCluster) addBudget(namespace, name string, selector metav1.LabelSelector, pods, allowed int) {
	c.add("poddisruptionbudgets", &policyv1.PodDisruptionBudget{
		ObjectMeta: named(namespace, name), Spec: policyv1.PodDisruptionBudgetSpec{Selector: &selector},
		Status: policyv1.PodDisruptionBudgetStatus{ExpectedPods: int32(pods), CurrentHealthy: int32(pods), DesiredHealthy: int32(pods - allowed), DisruptionsAllowed: int32(allowed)},
	})
}
