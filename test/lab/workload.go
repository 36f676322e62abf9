package lab

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Kind is what controls a workload's pods.
type Kind int

// The kinds of workload. A DaemonSet runs on one node, unless [Workload.EveryNode] is set.
const (
	Deployment Kind = iota
	StatefulSet
	DaemonSet
	BarePod
	// StaticPod needs a real node.
	StaticPod
	// Job has one pod, with restartPolicy: Never unless [Workload.Edit] sets another.
	Job
)

// Workload describes pods to run. Only Name is required.
type Workload struct {
	Kind Kind
	Name string
	// Replicas defaults to 1, and Grace to 30 s.
	Replicas int
	Grace    time.Duration
	// Start, Stop, Report and Unready are the pods' [Behaviour].
	Start, Stop, Report time.Duration
	Unready             bool
	// On replaces the scene's main node. Pinned keeps replacements off every other node.
	On     *Node
	Pinned bool
	// EveryNode runs a DaemonSet on all the scene's nodes.
	EveryNode bool
	// Spread gives each node one of the replicas, which must be as many. Replacements may share a node.
	Spread bool

	// Role, PreStop and Sidecars are for real nodes. Each native sidecar reports under its own name.
	Role     Role
	PreStop  *corev1.LifecycleHandler
	Sidecars []string

	Labels, Annotations map[string]string
	PriorityClass       string
	HostPath            string
	HostNetwork         bool
	TolerateAll         bool
	// Edit makes any other change.
	Edit func(*corev1.PodTemplateSpec)
}

// Deploy creates a workload, and returns its pods once they run on their node.
func (s *Scene) Deploy(w Workload) Pods {
	s.t.Helper()
	return s.DeployAll(w)[w.Name]
}

// DeployAll deploys workloads side by side, and returns their pods by the workloads' names.
func (s *Scene) DeployAll(workloads ...Workload) map[string]Pods {
	s.t.Helper()
	for _, w := range workloads {
		s.waitForLiftedCordon(w)
		s.Create(w)
	}
	pods := map[string]Pods{}
	for _, w := range workloads {
		pods[w.Name] = s.WaitRunning(w)
	}
	return pods
}

func (s *Scene) waitForLiftedCordon(w Workload) {
	s.t.Helper()
	// The taint of a cordon outlasts it for a moment, and would send the pods to the spare.
	Wait(s.t, "the taint of a lifted cordon to go", func() bool {
		spec := cmp.Or(w.On, s.Node).State().Spec
		return spec.Unschedulable || !slices.ContainsFunc(spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeUnschedulable })
	})
}

// WaitRunning waits until a workload's pods run on their node, and returns them.
func (s *Scene) WaitRunning(w Workload) Pods {
	s.t.Helper()
	var running Pods
	WaitUpTo(s.t, Patience+time.Duration(w.Replicas)*time.Second/4, w.Name+" to start", func() bool {
		if w.EveryNode || w.Spread {
			running = s.Pods(w.Name).Where((*Pod).Running)
			return len(running) == s.nodeCount()
		}
		running = s.Pods(w.Name).On(cmp.Or(w.On, s.Node)).Where((*Pod).Running)
		return len(running) == max(w.Replicas, 1)
	})
	return running
}

func (s *Scene) nodeCount() (count int) {
	s.kubelet.mu.Lock()
	defer s.kubelet.mu.Unlock()
	for _, node := range s.kubelet.nodes {
		if node.scene == s {
			count++
		}
	}
	return count
}

// Create creates a workload and does not wait for it.
func (s *Scene) Create(w Workload) {
	s.t.Helper()
	ctx, apps, options := s.t.Context(), s.Client.AppsV1(), metav1.CreateOptions{}
	meta, template, replicas := metav1.ObjectMeta{Name: w.Name}, s.template(w), int32(max(w.Replicas, 1))
	var err error
	switch w.Kind {
	case Deployment:
		_, err = apps.Deployments(s.Namespace).Create(ctx, &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{
			Selector: selectApp(w.Name), Template: template, Replicas: &replicas,
		}}, options)
	case StatefulSet:
		_, err = apps.StatefulSets(s.Namespace).Create(ctx, &appsv1.StatefulSet{ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{
			Selector: selectApp(w.Name), Template: template, Replicas: &replicas, PodManagementPolicy: appsv1.ParallelPodManagement,
		}}, options)
	case DaemonSet:
		_, err = apps.DaemonSets(s.Namespace).Create(ctx, &appsv1.DaemonSet{ObjectMeta: meta, Spec: appsv1.DaemonSetSpec{
			Selector: selectApp(w.Name), Template: template,
		}}, options)
	case Job:
		template.Spec.RestartPolicy = cmp.Or(template.Spec.RestartPolicy, corev1.RestartPolicyNever)
		// Under this policy the controller goes by the pod's last phase, and not by its deletion.
		spec := batchv1.JobSpec{Template: template, PodReplacementPolicy: new(batchv1.Failed)}
		_, err = s.Client.BatchV1().Jobs(s.Namespace).Create(ctx, &batchv1.Job{ObjectMeta: meta, Spec: spec}, options)
	case BarePod:
		template.Name, template.Spec.NodeName = w.Name, cmp.Or(w.On, s.Node).Name
		_, err = s.Client.CoreV1().Pods(s.Namespace).Create(ctx, &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}, options)
	case StaticPod:
		template.Name, template.Namespace = w.Name, s.Namespace
		var manifest []byte
		manifest, err = json.Marshal(corev1.Pod{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, ObjectMeta: template.ObjectMeta, Spec: template.Spec,
		})
		// The kubelet reads every file in its directory but the hidden ones, so this one arrives by a rename.
		root := cmp.Or(w.On, s.Node).host.Root
		draft := filepath.Join(root, "etc/kubernetes", w.Name+".json")
		writeFile(s.t, draft, string(manifest))
		err = errors.Join(err, os.Rename(draft, filepath.Join(root, "etc/kubernetes/manifests", w.Name+".json")))
	}
	Must(s.t, err)
}

func (s *Scene) template(w Workload) corev1.PodTemplateSpec {
	s.t.Helper()
	behaviour, err := json.Marshal(Behaviour{Start: w.Start, Stop: w.Stop, Report: w.Report, Unready: w.Unready})
	Must(s.t, err)
	node := cmp.Or(w.On, s.Node).Name
	template := corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{
			Labels:      map[string]string{"app": w.Name},
			Annotations: map[string]string{behaviourKey: string(behaviour)},
		},
		Spec: corev1.PodSpec{
			Containers:                    []corev1.Container{{Name: "main", Image: "lab.invalid/app"}},
			TerminationGracePeriodSeconds: new(int64(cmp.Or(w.Grace, 30*time.Second).Seconds())),
			AutomountServiceAccountToken:  new(false),
			NodeSelector:                  map[string]string{sceneLabel: s.Namespace},
			PriorityClassName:             w.PriorityClass,
			HostNetwork:                   w.HostNetwork,
		},
	}
	maps.Copy(template.Labels, w.Labels)
	maps.Copy(template.Annotations, w.Annotations)
	spec := &template.Spec
	switch {
	case w.EveryNode:
	case w.Spread:
		spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
			MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.DoNotSchedule,
			LabelSelector: selectApp(w.Name), NodeTaintsPolicy: new(corev1.NodeInclusionPolicyHonor),
		}}
	case w.Pinned || w.Kind == DaemonSet:
		spec.NodeSelector[corev1.LabelHostname] = node
	default:
		spec.Affinity = prefer(node)
	}
	if w.HostPath != "" {
		spec.Volumes = []corev1.Volume{{Name: "host", VolumeSource: corev1.VolumeSource{
			HostPath: &corev1.HostPathVolumeSource{Path: w.HostPath},
		}}}
		spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "host", MountPath: "/host"}}
	}
	if w.TolerateAll {
		spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	}
	if s.witnesses != nil {
		s.runWitness(w, spec)
	}
	if w.Edit != nil {
		w.Edit(&template)
	}
	return template
}

func prefer(node string) *corev1.Affinity {
	return &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
		PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{
			Weight: 100,
			Preference: corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{
				Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{node},
			}}},
		}},
	}}
}

func selectApp(name string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}}
}

// Budget describes a PodDisruptionBudget. With neither number it allows no disruption.
type Budget struct {
	Name string
	// App names the workload that it covers. Selector, if set, replaces that.
	App                          string
	Selector                     map[string]string
	MinAvailable, MaxUnavailable int
}

// Protect creates a budget, and waits until the controller has counted its pods.
func (s *Scene) Protect(b Budget) {
	s.t.Helper()
	spec := policyv1.PodDisruptionBudgetSpec{Selector: selectApp(b.App)}
	if b.Selector != nil {
		spec.Selector.MatchLabels = b.Selector
	}
	if b.MinAvailable > 0 {
		spec.MinAvailable = new(intstr.FromInt(b.MinAvailable))
	} else {
		spec.MaxUnavailable = new(intstr.FromInt(b.MaxUnavailable))
	}
	budgets := s.Client.PolicyV1().PodDisruptionBudgets(s.Namespace)
	_, err := budgets.Create(s.t.Context(),
		&policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Name: b.Name}, Spec: spec}, metav1.CreateOptions{})
	Must(s.t, err)
	Wait(s.t, "the status of budget "+b.Name, func() bool {
		budget, err := budgets.Get(s.t.Context(), b.Name, metav1.GetOptions{})
		return err == nil && budget.Status.ObservedGeneration > 0 && budget.Status.ExpectedPods > 0
	})
}

// Unprotect deletes a budget.
func (s *Scene) Unprotect(name string) {
	s.t.Helper()
	Must(s.t, s.Client.PolicyV1().PodDisruptionBudgets(s.Namespace).Delete(s.t.Context(), name, metav1.DeleteOptions{}))
}
