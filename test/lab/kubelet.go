package lab

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
)

// behaviourKey is the annotation that carries a pod's Behaviour, as JSON.
const behaviourKey = "lab/behaviour"

// Never is the [Behaviour.Stop] of a pod whose end a simulated kubelet never reports.
// On a real node, such a pod runs until it is killed.
const Never time.Duration = -1

// Behaviour is how a simulated pod acts. The zero value starts and stops at once.
type Behaviour struct {
	// Start is the time from binding to Running, and Stop from SIGTERM to exit.
	Start, Stop time.Duration
	// Report is the time from the exit until the API server hears of it.
	Report time.Duration
	// Unready keeps the running pod from becoming Ready.
	Unready bool
}

// kubelet simulates the kubelet of every node that has no real one, and keeps the history of all pods.
type kubelet struct {
	client *Client

	mu    sync.Mutex
	nodes map[string]*Node
	byUID map[types.UID]*Pod
	pods  Pods
}

func startKubelet(ctx context.Context, client *Client) *kubelet {
	k := &kubelet{client: client, nodes: map[string]*Node{}, byUID: map[types.UID]*Pod{}}
	go follow(ctx, client.CoreV1().Pods("").Watch, func(pod *corev1.Pod, gone bool) { k.onPod(ctx, pod, gone) })
	go follow(ctx, client.CoreV1().Nodes().Watch, func(object *corev1.Node, gone bool) {
		if node := k.node(object.Name); node != nil {
			node.observe(object, gone)
		}
	})
	return k
}

// follow lists and watches, and passes on every change. An informer would back off for too long after a test kills the API server.
func follow[O metav1.Object](
	ctx context.Context, open func(context.Context, metav1.ListOptions) (watch.Interface, error), handle func(O, bool),
) {
	for version := ""; sleep(ctx, 50*time.Millisecond); {
		watcher, err := open(ctx, metav1.ListOptions{ResourceVersion: version})
		if err != nil {
			continue
		}
		for event := range watcher.ResultChan() {
			if object, ok := event.Object.(O); ok {
				version = object.GetResourceVersion()
				handle(object, event.Type == watch.Deleted)
			} else {
				version = ""
			}
		}
	}
}

func (k *kubelet) node(name string) *Node {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.nodes[name]
}

func (k *kubelet) allPods() Pods {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Clone(k.pods)
}

func (k *kubelet) pod(object *corev1.Pod) *Pod {
	k.mu.Lock()
	defer k.mu.Unlock()
	if pod := k.byUID[object.UID]; pod != nil {
		return pod
	}
	pod := &Pod{
		Name: object.Name, Namespace: object.Namespace, UID: object.UID, App: object.Labels["app"],
		asked: make(chan struct{}), history: History{Created: time.Now()},
	}
	for _, container := range object.Spec.Containers {
		pod.containers = append(pod.containers, container.Name)
	}
	_ = json.Unmarshal([]byte(object.Annotations[behaviourKey]), &pod.behaviour) // Absent means the default.
	k.byUID[pod.UID], k.pods = pod, append(k.pods, pod)
	return pod
}

func (k *kubelet) onPod(ctx context.Context, object *corev1.Pod, gone bool) {
	pod, node, now := k.pod(object), k.node(object.Spec.NodeName), time.Now()
	pod.record(func(h *History) {
		if h.Node == "" && node != nil {
			h.Node = node.Name
			if node.link == nil {
				go k.runPod(ctx, pod, node)
			}
		}
		if h.Running.IsZero() && object.Status.Phase == corev1.PodRunning && (pod.behaviour.Unready || isReady(object)) {
			h.Running = now
		}
		if h.Asked.IsZero() && object.DeletionGracePeriodSeconds != nil {
			h.Asked, h.Grace = now, time.Duration(*object.DeletionGracePeriodSeconds)*time.Second
			h.Version = version(object)
			h.Evicted = slices.ContainsFunc(object.Status.Conditions, func(c corev1.PodCondition) bool {
				return c.Type == corev1.DisruptionTarget && c.Reason == "EvictionByEvictionAPI"
			})
			close(pod.asked)
		}
		h.Status = object.Status
		if gone {
			h.Gone = now
		}
	})
}

func isReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// version is a number that etcd raises with every write to any object.
func version(object metav1.Object) int64 {
	number, _ := strconv.ParseInt(object.GetResourceVersion(), 10, 64)
	return number
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
