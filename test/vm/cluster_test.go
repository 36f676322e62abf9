//go:build vm

package vm

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"bowout/test/lab"
)

// cluster is the lab's control plane with two VMs for nodes.
type cluster struct {
	*lab.Cluster

	nodes     []*node
	witnesses *collector
	// replicas is how many pods each workload should have.
	replicas map[string]int
}

// cniConfig gives each pod a routed link. Addresses are noted under /run, so that a boot frees them.
const cniConfig = `{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "ptp",
	"ipam": {"type": "host-local", "dataDir": "/run/cni/ipam", "subnet": %q, "routes": [{"dst": "0.0.0.0/0"}]}}]}`

// startCluster returns once both nodes are Ready. The lab has room for one in a run.
func startCluster(t *testing.T) *cluster {
	t.Helper()
	startLibvirt(t)
	c := &cluster{
		Cluster:   lab.StartCluster(t, env, lab.ClusterOptions{Address: gateway, MonitorNodes: true}),
		witnesses: startCollector(t),
		replicas:  map[string]int{},
	}
	vagrantUp(t, env.Extra[boxDir], env.Extra[logsDir])

	key, err := ssh.ParsePrivateKey(readFile(t, filepath.Join(env.Extra[boxDir], "key")))
	lab.Must(t, err)
	for i := 1; i <= 2; i++ {
		c.nodes = append(c.nodes, &node{
			name: fmt.Sprintf("node-%d", i), address: fmt.Sprintf("192.168.121.1%d", i),
			podNetwork: fmt.Sprintf("10.244.%d.0/24", i), key: key,
		})
	}
	t.Log("joining the nodes")
	image, err := lab.WitnessArchive(witnessImage, "amd64", readFile(t, env.Extra[witnessFile]))
	lab.Must(t, err)
	for _, n := range c.nodes {
		command(t, "ip", "route", "add", n.podNetwork, "via", n.address)
		// See node.reboot.
		command(t, "virsh", "set-lifecycle-action", n.name, "reboot", "destroy", "--live", "--config")
		n.connect(t)
		n.write(t, "/etc/cni/net.d/witness.template", fmt.Appendf(nil, cniConfig, n.podNetwork))
		n.write(t, lab.KubeletKubeconfig, []byte(c.Kubeconfig(t, c.ExternalServer, lab.Kubelet(n.name))))
	}
	c.onBoth(t, "systemctl start containerd && ctr -n k8s.io images import - && systemctl start kubelet", image)
	c.deployNetwork(t)
	c.awaitWorkloads(t)
	for _, n := range c.nodes {
		c.expectInService(t, n)
	}
	t.Log("both nodes are Ready")
	return c
}

// onBoth runs a command on both nodes at once.
func (c *cluster) onBoth(t *testing.T, command string, input []byte) {
	t.Helper()
	results := make(chan error, len(c.nodes))
	for _, n := range c.nodes {
		go func() {
			_, err := n.try(command, input)
			results <- err
		}()
	}
	for range c.nodes {
		lab.Must(t, <-results)
	}
}

func (c *cluster) other(n *node) *node { return c.nodes[1-slices.Index(c.nodes, n)] }

func (c *cluster) object(t *testing.T, n *node) *corev1.Node {
	t.Helper()
	object, err := c.Client.CoreV1().Nodes().Get(t.Context(), n.name, metav1.GetOptions{})
	lab.Must(t, err)
	return object
}

func (c *cluster) pods(t *testing.T) []corev1.Pod {
	t.Helper()
	list, err := c.Client.CoreV1().Pods("").List(t.Context(), metav1.ListOptions{})
	lab.Must(t, err)
	return list.Items
}

func (c *cluster) setCordon(t *testing.T, n *node, on bool) {
	t.Helper()
	patch := fmt.Appendf(nil, `{"spec": {"unschedulable": %t}}`, on)
	_, err := c.Client.CoreV1().Nodes().Patch(t.Context(), n.name, types.MergePatchType, patch, metav1.PatchOptions{})
	lab.Must(t, err)
}

// enableKubeletShutdown switches the kubelet's own graceful shutdown on until the test ends.
func (c *cluster) enableKubeletShutdown(t *testing.T, n *node) {
	t.Helper()
	const dropIn = "/etc/kubernetes/kubelet.d/shutdown.conf"
	n.write(t, dropIn, []byte(`{"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
		"shutdownGracePeriod": "2m", "shutdownGracePeriodCriticalPods": "1m"}`))
	t.Cleanup(func() {
		n.run(t, "rm -f "+dropIn+" /etc/systemd/logind.conf.d/99-kubelet.conf && systemctl restart kubelet")
	})
	n.run(t, "systemctl restart kubelet")
	n.awaitLock(t, "kubelet")
	// The kubelet takes its lock before it has readmitted the running pods, and a shutdown in between kills them all
	// at once. A pod that it has replaced shows that it is past that.
	c.Kubectl(t, "-n", "kube-system", "delete", "pod", c.witnesses.All().Serving().OfApps(shipper).OnNode(n.name)[0].Pod)
	c.awaitWorkloads(t)
}

// saveLogsAndRecover saves the nodes' journals, bowout's pod logs and the cluster's objects. After a failure it also puts the
// nodes back in service, so that the next scenario can run.
func (c *cluster) saveLogsAndRecover(t *testing.T) {
	t.Helper()
	if !t.Failed() && os.Getenv("LAB_VERBOSE") == "" {
		return
	}
	dir := filepath.Join(env.Extra[logsDir], strings.ReplaceAll(t.Name(), "/", "-"))
	lab.Must(t, os.MkdirAll(dir, 0o755)) //nolint:gosec // Root writes it, for the user to read.
	save := func(name, text string) {
		lab.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644)) //nolint:gosec // As above.
	}
	t.Logf("saving logs in %s", dir)
	save("objects.yaml", c.Kubectl(t, "get", "nodes,pods", "-A", "-o", "yaml"))
	save("events.txt", c.Kubectl(t, "get", "events", "-A", "--sort-by=.lastTimestamp"))
	for _, n := range c.nodes {
		if _, err := n.try("systemctl is-active ssh", nil); err != nil {
			// The node is off, or stuck in its shutdown.
			_ = exec.CommandContext(t.Context(), "virsh", "destroy", n.name).Run()
			n.powerOn(t)
		}
		n.connect(t)
		// Best effort: partial output is still useful.
		out, _ := n.try("cat /var/log/pods/*_bowout-*/*/*.log; journalctl -o short-precise --since -10min", nil)
		save(n.name+".log", out)
		c.setCordon(t, n, false)
	}
}
