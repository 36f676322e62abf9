// Package software runs etcd, PostgreSQL, Valkey, nginx, Traefik, CoreDNS and rsyslog as pods on real nodes,
// and measures what a shutdown costs their clients. The lab needs [lab.Needs.Software].
package software

import (
	_ "embed" // For the manifest.
	"encoding/json"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"text/template"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"bowout/test/lab"
)

// Nodes is how many the scene must have. PostgreSQL and Valkey have their volumes on the first.
const Nodes = 3

// startTimeout bounds the waits for pods, which start slowly on few cores.
const startTimeout = 3 * time.Minute

//go:embed stack.yaml
var manifest string

// Stack is the software on a scene's nodes. A cluster has room for one at a time.
type Stack struct {
	scene *lab.RealScene
	t     lab.T
	logs  *logServer
	// nodePorts and acknowledged are by program. The latter has the ids of the writes that it should still have.
	nodePorts          map[string]int
	acknowledged       map[string][]int
	lastID, dnsQueries atomic.Int64
}

// Deploy runs kube-proxy and all the programs on a scene's booted hosts, and waits until they are Ready.
func Deploy(t lab.T, scene *lab.RealScene) *Stack {
	t.Helper()
	if scene.Env.SoftwareRoot == "" || len(scene.Hosts) != Nodes {
		t.Fatalf("the software needs Software among the lab's Needs, and a scene with %d nodes", Nodes)
	}
	s := &Stack{scene: scene, t: t, logs: startLogServer(t), nodePorts: map[string]int{}, acknowledged: map[string][]int{}}
	for _, h := range scene.Hosts {
		s.importImages(h)
	}
	scene.DeployKubeProxy()
	scene.Apply(t, s.render(s.makeVolumes()))
	for _, p := range Programs() {
		service, err := scene.Client.CoreV1().Services(scene.Namespace).Get(t.Context(), p.Name, metav1.GetOptions{})
		lab.Must(t, err)
		s.nodePorts[p.Name] = int(service.Spec.Ports[0].NodePort)
	}
	t.Cleanup(s.logIfFailed)
	s.awaitPods(nil, time.Time{})
	return s
}

// makeVolumes makes each database's directory, and returns their nodes by the names of their pods.
func (s *Stack) makeVolumes() map[string]string {
	hosts, nodes := s.scene.Hosts, map[string]string{}
	for pod, h := range map[string]*lab.Host{
		"etcd-0": hosts[0], "etcd-1": hosts[1], "etcd-2": hosts[2], "postgres-0": hosts[0], "valkey-0": hosts[0],
	} {
		dir := filepath.Join(h.Root, "srv", pod)
		lab.Must(s.t, os.Mkdir(dir, 0o777))
		lab.Must(s.t, os.Chmod(dir, 0o777))
		nodes[pod] = h.Node.Name
	}
	return nodes
}

func (s *Stack) render(volumes map[string]string) string {
	selector, err := json.Marshal(s.scene.NodeSelector())
	lab.Must(s.t, err)
	api, err := url.Parse(s.scene.ExternalServer)
	lab.Must(s.t, err)
	var nodes []string
	for _, h := range s.scene.Hosts {
		nodes = append(nodes, h.Node.Name)
	}
	var text strings.Builder
	lab.Must(s.t, template.Must(template.New("stack.yaml").Parse(manifest)).Execute(&text, struct {
		Namespace, Selector string
		Nodes               []string
		Volumes             map[string]string
		Programs            []Program
		API                 *url.URL
		Logs                *net.TCPAddr
	}{s.scene.Namespace, string(selector), nodes, volumes, Programs(), api, s.logs.address}))
	return text.String()
}

// awaitPods waits until every replica is Ready and has its log shipped. On the rebooted hosts it must have
// started since the boot, because a pod that went down with its host keeps a stale Ready.
func (s *Stack) awaitPods(rebooted []*lab.Host, boot time.Time) {
	s.t.Helper()
	for _, p := range Programs() {
		lab.WaitUpTo(s.t, startTimeout, p.Title+" to be Ready, and rsyslog to ship its log", func() bool {
			pods := s.ready(p.Name)
			for _, pod := range podsOn(rebooted, pods) {
				if running := container(pod).State.Running; running == nil || running.StartedAt.Unix() < boot.Unix() {
					return false
				}
			}
			return len(pods.Where(func(pod *lab.Pod) bool { return len(s.logs.lines(logFile(pod))) > 0 })) == p.replicas
		})
	}
}

func (s *Stack) ready(program string) lab.Pods {
	return s.scene.Pods(program).Where(func(pod *lab.Pod) bool { return pod.Running() && pod.Ready() })
}

func podsOn(hosts []*lab.Host, pods lab.Pods) (found lab.Pods) {
	for _, h := range hosts {
		found = append(found, pods.On(h.Node)...)
	}
	return found
}

func container(pod *lab.Pod) corev1.ContainerStatus {
	if all := pod.History().Status.ContainerStatuses; len(all) > 0 {
		return all[0]
	}
	return corev1.ContainerStatus{}
}

// logFile is where the pod's latest container logs, on its host.
func logFile(pod *lab.Pod) string {
	status := container(pod)
	return fmt.Sprintf("/var/log/pods/%s_%s_%s/%s/%d.log", pod.Namespace, pod.Name, pod.UID, status.Name, status.RestartCount)
}

// logIfFailed shows how etcd changed its leader, and why a pod does not run.
func (s *Stack) logIfFailed() {
	if !s.t.Failed() {
		return
	}
	s.t.Logf("what etcd logged of its leaders:\n%s", strings.Join(s.logs.search("leader"), "\n"))
	for _, h := range s.scene.Hosts {
		for _, pod := range s.scene.AllPods().On(h.Node).Where(func(pod *lab.Pod) bool { return !pod.Gone() && !pod.Ready() }) {
			log, _ := os.ReadFile(filepath.Join(h.Root, logFile(pod))) // A container that never started has none.
			s.t.Logf("%s is not Ready: %v\n%s", pod.Name, container(pod).State, log[max(0, len(log)-1000):])
		}
	}
}
