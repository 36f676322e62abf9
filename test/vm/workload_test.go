//go:build vm

package vm

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"bowout/test/lab"
	"bowout/test/vm/record"
)

// The workloads. The first two are the applications.
const (
	web             = "web"    // under a budget of one at a time
	worker          = "worker" // one replica, no budget, slow to exit
	shipper         = "shipper"
	criticalShipper = "critical-shipper"
	network         = "network"
)

// witnessImage is also the sandbox image in the box's containerd configuration.
const witnessImage = "vm.invalid/witness:test"

// grace is every witness's grace period. It is ample even for an emulated CPU.
const grace = time.Minute

// template describes a witness that exits linger after SIGTERM.
func (c *cluster) template(name, role string, linger time.Duration) corev1.PodTemplateSpec {
	field := func(name, path string) corev1.EnvVar {
		return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: path}}}
	}
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: selector(name).MatchLabels},
		Spec: corev1.PodSpec{
			TerminationGracePeriodSeconds: new(int64(grace.Seconds())),
			AutomountServiceAccountToken:  new(false),
			DNSPolicy:                     corev1.DNSDefault,
			Containers: []corev1.Container{{
				Name:            "witness",
				Image:           witnessImage,
				ImagePullPolicy: corev1.PullNever,
				Env:             []corev1.EnvVar{field("POD", "metadata.name"), field("NODE", "spec.nodeName")},
				Args: []string{"-role", role, "-app", name, "-pod", "$(POD)", "-node", "$(NODE)",
					"-linger", linger.String(), "-collector", c.witnesses.URL},
			}},
		},
	}
}

func selector(name string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}}
}

func mount(spec *corev1.PodSpec, path string) {
	spec.Volumes = []corev1.Volume{{Name: "host", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: path}}}}
	spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "host", MountPath: path}}
}

// deployNetwork runs a DaemonSet that is declared as CNI agents are.
func (c *cluster) deployNetwork(t *testing.T) {
	t.Helper()
	pod := c.template(network, "network", time.Second)
	pod.Spec.HostNetwork = true
	pod.Spec.PriorityClassName = "system-node-critical"
	pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	mount(&pod.Spec, "/etc/cni/net.d")
	c.deployDaemonSet(t, network, pod)
}

func (c *cluster) deployShipper(t *testing.T, name, priorityClass string) {
	t.Helper()
	pod := c.template(name, "shipper", time.Second)
	pod.Spec.PriorityClassName = priorityClass
	mount(&pod.Spec, "/var/log/pods")
	c.deployDaemonSet(t, name, pod)
}

func (c *cluster) deployDaemonSet(t *testing.T, name string, pod corev1.PodTemplateSpec) {
	t.Helper()
	_, err := c.Client.AppsV1().DaemonSets(metav1.NamespaceSystem).Create(t.Context(), &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       appsv1.DaemonSetSpec{Selector: selector(name), Template: pod},
	}, metav1.CreateOptions{})
	lab.Must(t, err)
	c.replicas[name] = len(c.nodes)
}

// deployApps starts the worker, and two of web under a budget, on the first node. The worker runs under runc and all
// else under crun, so that a shutdown meets the scopes of both.
func (c *cluster) deployApps(t *testing.T) {
	t.Helper()
	c.setCordon(t, c.nodes[1], true)
	defer c.setCordon(t, c.nodes[1], false)
	runc := &nodev1.RuntimeClass{ObjectMeta: metav1.ObjectMeta{Name: "runc"}, Handler: "runc"}
	_, err := c.Client.NodeV1().RuntimeClasses().Create(t.Context(), runc, metav1.CreateOptions{})
	lab.Must(t, err)
	slow := c.template(worker, "app", 8*time.Second)
	slow.Spec.RuntimeClassName = &runc.Name
	c.deployApp(t, worker, 1, slow)
	c.deployApp(t, web, 2, c.template(web, "app", 3*time.Second))
	_, err = c.Client.PolicyV1().PodDisruptionBudgets(metav1.NamespaceDefault).Create(t.Context(), &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: web},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: selector(web), MaxUnavailable: new(intstr.FromInt32(1))},
	}, metav1.CreateOptions{})
	lab.Must(t, err)
	c.awaitWorkloads(t)
}

// scale adds replicas on one node.
func (c *cluster) scale(t *testing.T, app string, n *node, more int) {
	t.Helper()
	c.setCordon(t, c.other(n), true)
	defer c.setCordon(t, c.other(n), false)
	c.replicas[app] += more
	c.Kubectl(t, "scale", "deployment", app, "--replicas", strconv.Itoa(c.replicas[app]))
	c.awaitWorkloads(t)
}

func (c *cluster) deployApp(t *testing.T, name string, replicas int32, pod corev1.PodTemplateSpec) {
	t.Helper()
	pod.Spec.Containers[0].ReadinessProbe = &corev1.Probe{
		ProbeHandler:  corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(8080)}},
		PeriodSeconds: 2, TimeoutSeconds: 10,
	}
	_, err := c.Client.AppsV1().Deployments(metav1.NamespaceDefault).Create(t.Context(), &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       appsv1.DeploymentSpec{Replicas: &replicas, Selector: selector(name), Template: pod},
	}, metav1.CreateOptions{})
	lab.Must(t, err)
	c.replicas[name] = int(replicas)
}

// awaitWorkloads waits until the witnesses and the API server agree that every replica is serving.
func (c *cluster) awaitWorkloads(t *testing.T) {
	t.Helper()
	await(t, "every workload to be ready", func() error {
		pods, serving := c.pods(t), c.witnesses.All().Serving()
		var short []error
		for app, want := range c.replicas {
			ready := serving.OfApps(app).Where(func(r record.Record) bool {
				return slices.ContainsFunc(pods, func(p corev1.Pod) bool { return p.Name == r.Pod && isReady(p) })
			})
			short = append(short, errorUnless(len(ready) == want, "%s has %d of %d", app, len(ready), want))
		}
		for _, pod := range pods {
			short = append(short, errorUnless(pod.DeletionTimestamp == nil, "%s is terminating", pod.Name))
		}
		return errors.Join(short...)
	})
}

// place moves pods of an application until n runs exactly want of them.
func (c *cluster) place(t *testing.T, app string, n *node, want int) {
	t.Helper()
	pods := c.witnesses.All().Serving().OfApps(app)
	from, surplus := n, len(pods.OnNode(n.name))-want
	if surplus == 0 {
		return
	} else if surplus < 0 {
		from, surplus = c.other(n), -surplus
	}
	c.setCordon(t, from, true)
	defer c.setCordon(t, from, false)
	for _, r := range pods.OnNode(from.name)[:surplus] {
		lab.Must(t, c.Client.CoreV1().Pods(metav1.NamespaceDefault).Delete(t.Context(), r.Pod, metav1.DeleteOptions{}))
	}
	c.awaitWorkloads(t)
}

// moveAppsToOneNode puts every application pod on one node, and returns it. That is the node which has most of them already,
// so after a drain nothing has to move: the nodes take turns.
func (c *cluster) moveAppsToOneNode(t *testing.T) *node {
	t.Helper()
	c.awaitWorkloads(t)
	n, apps := c.nodes[0], c.witnesses.All().Serving().OfApps(web, worker)
	if 2*len(apps.OnNode(n.name)) < len(apps) {
		n = c.other(n)
	}
	c.place(t, web, n, c.replicas[web])
	c.place(t, worker, n, c.replicas[worker])
	return n
}

// deadPods names the pod objects that will never run again.
func (c *cluster) deadPods(t *testing.T) []string {
	t.Helper()
	var dead []string
	for _, pod := range c.pods(t) {
		if isDead(pod) {
			dead = append(dead, fmt.Sprintf("%s (%s)", pod.Name, pod.Status.Phase))
		}
	}
	return dead
}

func isDead(pod corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
}

func isReady(pod corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}
