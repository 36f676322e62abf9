//go:build vm

package vm

import (
	"cmp"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// window is longer than the default because an emulated CPU takes its time over each replacement pod.
const window = 8 * time.Minute

// settings are what differs between scenarios.
type settings struct {
	cloud   string
	reboots bool
}

// pairs returns the settings as keys and values.
func (s settings) pairs() map[string]string {
	pairs := map[string]string{"window": window.String(), "cloud": cmp.Or(s.cloud, "none")}
	if s.cloud != "" {
		pairs["metadata-url"] = "http://" + metadataAddress
	}
	if s.reboots {
		// The soak is also the test's time to see the first node back, before the second drains.
		pairs["reboots"], pairs["reboot-soak"] = "on-request", "45s"
	}
	return pairs
}

// A form is a way to install bowout, from the files that `make dist` writes.
type form interface {
	// install installs or reconfigures bowout, if that is needed, and returns once it is ready on both nodes.
	install(t *testing.T, c *cluster, s settings)
	uninstall(t *testing.T, c *cluster)
	// seals tells whether evicted DaemonSet pods are meant to stay down.
	seals() bool
}

// deb has only the kubelet's credentials, and nothing is added to the cluster for it unless a scenario does so.
type deb struct{ current *settings }

func (d *deb) install(t *testing.T, c *cluster, s settings) {
	t.Helper()
	var config []byte
	for key, value := range s.pairs() {
		config = fmt.Appendf(config, "%s: %s\n", key, value)
	}
	const configure = "install -D -m 600 /dev/stdin /etc/bowout/config.yaml"
	if d.current == nil {
		c.onBoth(t, configure, config)
		c.onBoth(t, "cat >/run/bowout.deb && dpkg --force-confold -i /run/bowout.deb", readFile(t, artifact(t, "*_amd64.deb")))
	} else if *d.current != s {
		c.onBoth(t, configure+" && systemctl restart bowout", config)
	}
	d.current = &s
	for _, n := range c.nodes {
		n.awaitAgent(t)
	}
}

func (d *deb) uninstall(t *testing.T, c *cluster) {
	t.Helper()
	if d.current != nil {
		c.onBoth(t, "dpkg --purge bowout", nil)
	}
}

func (*deb) seals() bool { return false }

// chartDir is where the chart's pod puts the agent.
const chartDir = "/var/lib/bowout/chart"

// chart has the chart's defaults, the seal policy among them.
type chart struct{ current *settings }

func (h *chart) install(t *testing.T, c *cluster, s settings) {
	t.Helper()
	if h.current == nil {
		c.onBoth(t, "ctr -n k8s.io images import -", readFile(t, artifact(t, "*_image.tar")))
	}
	if h.current == nil || *h.current != s {
		args := []string{"upgrade", "--install", "bowout", artifact(t, "bowout-*.tgz"), "--set", "maxUnavailable=2"}
		for key, value := range s.pairs() {
			args = append(args, "--set-string", "settings."+key+"="+value)
		}
		c.helm(t, args...)
		c.Kubectl(t, "-n", "kube-system", "rollout", "status", "daemonset/bowout", "--timeout", waitTimeout.String())
	}
	h.current = &s
	for _, n := range c.nodes {
		n.awaitAgent(t)
	}
}

func (h *chart) uninstall(t *testing.T, c *cluster) {
	t.Helper()
	if h.current == nil {
		return
	}
	c.helm(t, "uninstall", "bowout")
	for _, n := range c.nodes {
		n.connect(t)
		await(t, "the agent to take itself off "+n.name, func() error {
			_, err := n.try("test ! -e "+chartDir+" && ! systemctl is-active bowout", nil)
			return err
		})
	}
}

func (*chart) seals() bool { return true }

func (c *cluster) helm(t *testing.T, args ...string) {
	t.Helper()
	t.Setenv("HELM_CACHE_HOME", env.Work)
	command(t, env.Helm, append(args, "--kubeconfig", c.AdminKubeconfig, "--namespace", "kube-system")...)
}

func (c *cluster) agentPod(t *testing.T, n *node) corev1.Pod {
	t.Helper()
	for _, pod := range c.pods(t) {
		if pod.Labels["app.kubernetes.io/name"] == "bowout" && pod.Spec.NodeName == n.name {
			return pod
		}
	}
	t.Fatalf("bowout has no pod on %s", n.name)
	return corev1.Pod{}
}
