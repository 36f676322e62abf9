//go:build vm

package vm

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"bowout/test/lab"
)

// TestCompare reboots one workload three ways and prints what the witnesses saw. It fails only if a way cannot be
// measured: the figures are the result, whatever they are.
func TestCompare(t *testing.T) {
	c := startCluster(t)
	// The kubelet orders a shutdown by priority alone, so it is measured with the shipper at each priority.
	c.deployShipper(t, shipper, "")
	c.deployShipper(t, criticalShipper, "system-node-critical")
	c.deployApps(t)
	c.scale(t, web, c.nodes[1], 2)

	n := c.nodes[0]
	table := []string{
		"| Handler | Clean exits | Last lines lost (late), ordinary shipper | The same, critical shipper " +
			"| Fewest ready web replicas | Applications all ready after | Dead pod objects |",
		"|---|---|---|---|---|---|---|",
	}
	for _, way := range []struct {
		name   string
		enable func(*testing.T)
	}{
		{"none", func(*testing.T) {}},
		{"kubelet", func(t *testing.T) { t.Helper(); c.enableKubeletShutdown(t, n) }},
		{"bowout", func(t *testing.T) { t.Helper(); new(deb).install(t, c, settings{}) }},
	} {
		t.Run(way.name, func(t *testing.T) {
			defer c.saveLogsAndRecover(t)
			c.awaitWorkloads(t)
			c.place(t, web, n, 2)
			c.place(t, worker, n, 1)
			way.enable(t)

			s := c.shutDown(t, n, func() { n.reboot(t, "systemctl reboot") })
			await(t, "the cluster to hear how every pod ended", func() error { return c.checkPodsReadyOrDead(t) })
			s.after = c.witnesses.All()[len(s.before):]
			table = append(table, s.row(way.name, len(c.deadPods(t))))
			c.removeDeadPods(t)
		})
	}
	fmt.Printf("\n%s\n\n", strings.Join(table, "\n"))
}

func (s shutdown) row(name string, dead int) string {
	everything := []string{web, worker, shipper, criticalShipper, network}
	pods := len(s.podsOnNode(everything...))
	fewest, _ := s.availability(web)
	_, recovered := s.availability(web, worker)
	return fmt.Sprintf("| %s | %d of %d | %s | %s | %d of %d | %s | %d |", name,
		pods-len(s.unclean(everything...)), pods, s.lostLines(shipper), s.lostLines(criticalShipper),
		fewest, len(s.before.Serving().OfApps(web)), recovered.Round(time.Second), dead)
}

// lostLines counts last lines that a shipper never sent, and those that it sent only after the boot.
func (s shutdown) lostLines(app string) string {
	shipped, boot := s.after.OfApps(app), s.podsOnNode(app)[0].Boot
	lost := len(s.unshipped(shipped))
	late := len(s.unshipped(shipped.InBoot(boot))) - lost
	return fmt.Sprintf("%d (%d) of %d", lost, late, len(s.podsOnNode(web, worker)))
}

// checkPodsReadyOrDead returns an error for a pod that is neither ready nor dead.
func (c *cluster) checkPodsReadyOrDead(t *testing.T) error {
	t.Helper()
	for _, pod := range c.pods(t) {
		if !isReady(pod) && !isDead(pod) {
			return fmt.Errorf("%s is %s", pod.Name, pod.Status.Phase)
		}
	}
	return nil
}

func (c *cluster) removeDeadPods(t *testing.T) {
	t.Helper()
	for _, phase := range []corev1.PodPhase{corev1.PodFailed, corev1.PodSucceeded} {
		lab.Must(t, c.Client.CoreV1().Pods(metav1.NamespaceDefault).DeleteCollection(t.Context(),
			metav1.DeleteOptions{}, metav1.ListOptions{FieldSelector: "status.phase=" + string(phase)}))
	}
}
