package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// sceneLabel is on a scene's nodes, and its pods select it.
const sceneLabel = "lab/scene"

// Scene is one test's share of the lab: a namespace, and nodes that only its pods use.
// Scenes may run side by side.
type Scene struct {
	*Lab

	Namespace string
	// Node is where workloads start. Spare takes their replacements.
	Node, Spare *Node

	t   T
	dir string
	// witnesses and links are set only in a [RealScene].
	witnesses *Collector
	links     []*link
}

// Scene makes a scene with a node and a spare, and removes it when t ends.
func (l *Lab) Scene(t T) *Scene {
	t.Helper()
	s := l.EmptyScene(t)
	s.Node = s.AddNode("worker." + s.Namespace)
	s.Spare = s.AddNode("spare." + s.Namespace)
	return s
}

// EmptyScene makes a scene with no nodes. Set [Scene.Node] before deploying to it.
func (l *Lab) EmptyScene(t T) *Scene {
	t.Helper()
	s := &Scene{Lab: l, Namespace: fmt.Sprintf("scene-%d", l.serial.Add(1)), t: t}
	s.dir = filepath.Join(l.Env.Work, s.Namespace)
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.Namespace}}
	_, err := l.Client.CoreV1().Namespaces().Create(t.Context(), namespace, metav1.CreateOptions{})
	Must(t, err)
	t.Cleanup(s.clear)
	logOnFailure(t, "pods", s.describePods)
	Wait(t, "the namespace's service account", func() bool { return l.hasServiceAccount(s.Namespace) })
	return s
}

// AddNode adds a Ready node, whose name must be unique in the lab.
func (s *Scene) AddNode(name string) *Node {
	s.t.Helper()
	n := s.newNode(name, nil)
	n.Register()
	Wait(s.t, name+" to lose its not-ready taint", func() bool { return len(n.State().Spec.Taints) == 0 })
	return n
}

// newNode has the lab follow a node. With a link, the node has a real kubelet.
func (s *Scene) newNode(name string, link *link) *Node {
	n := &Node{Name: name, scene: s, t: s.t, link: link, current: powerState{on: make(chan struct{})}}
	n.SetPower(true)
	s.kubelet.mu.Lock()
	defer s.kubelet.mu.Unlock()
	s.kubelet.nodes[name] = n
	return n
}

// NodeSelector keeps a pod on the scene's nodes.
func (s *Scene) NodeSelector() map[string]string { return map[string]string{sceneLabel: s.Namespace} }

// AllPods returns every pod that the lab has ever seen, in any namespace, oldest first.
func (l *Lab) AllPods() Pods { return l.kubelet.allPods() }

// Pods returns every pod that a workload of this scene has ever had, oldest first.
func (s *Scene) Pods(app string) Pods {
	return s.AllPods().Where(func(p *Pod) bool { return p.Namespace == s.Namespace && p.App == app })
}

// WriteFile writes a file in the scene's own directory, and returns its path.
func (s *Scene) WriteFile(name, text string) string {
	s.t.Helper()
	path := filepath.Join(s.dir, name)
	writeFile(s.t, path, text)
	return path
}

// clear leaves the empty namespace behind: deleting one costs the API server a request for every resource type.
func (s *Scene) clear() {
	ctx := context.WithoutCancel(s.t.Context())
	apps, now, all := s.Client.AppsV1(), metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}, metav1.ListOptions{}
	Must(s.t, errors.Join(
		apps.Deployments(s.Namespace).DeleteCollection(ctx, now, all),
		apps.ReplicaSets(s.Namespace).DeleteCollection(ctx, now, all),
		apps.StatefulSets(s.Namespace).DeleteCollection(ctx, now, all),
		apps.DaemonSets(s.Namespace).DeleteCollection(ctx, now, all),
		s.Client.BatchV1().Jobs(s.Namespace).DeleteCollection(ctx, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}, all),
		s.Client.PolicyV1().PodDisruptionBudgets(s.Namespace).DeleteCollection(ctx, now, all),
		s.Client.CoreV1().Pods(s.Namespace).DeleteCollection(ctx, now, all),
		s.Client.CoreV1().Nodes().DeleteCollection(ctx, now, metav1.ListOptions{LabelSelector: sceneLabel + "=" + s.Namespace}),
		os.RemoveAll(s.dir),
	))
}

func (s *Scene) describePods() string {
	clock := func(t time.Time) string {
		if t.IsZero() {
			return "-"
		}
		return t.Format("15:04:05.000")
	}
	var text strings.Builder
	for _, p := range s.AllPods().Where(func(p *Pod) bool { return p.Namespace == s.Namespace }) {
		h := p.History()
		fmt.Fprintf(&text, "%s on %q: asked %s (grace %s, evicted %t), exited %s, gone %s\n",
			p.Name, h.Node, clock(h.Asked), h.Grace, h.Evicted, clock(h.Exited), clock(h.Gone))
	}
	return text.String()
}
