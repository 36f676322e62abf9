//go:build vm

package vm

import (
	"errors"
	"slices"
	"testing"
	"time"

	"bowout/test/lab"
	"bowout/test/vm/record"
)

// shutdown is one trip of a node down and up again, as the witnesses saw it.
type shutdown struct {
	node  *node
	start time.Time
	// before and after are the records on either side of start.
	before, after lab.Records
}

// shutDown calls how, and waits until the node is back with every workload ready.
func (c *cluster) shutDown(t *testing.T, n *node, how func()) shutdown {
	t.Helper()
	boot := c.object(t, n).Status.NodeInfo.BootID
	s := shutdown{node: n, before: c.witnesses.All(), start: time.Now()}
	t.Logf("taking %s down", n.name)
	c.witnesses.restartClock()
	how()

	await(t, n.name+" to report a new boot", func() error {
		return errorUnless(c.object(t, n).Status.NodeInfo.BootID != boot, "it still reports %s", boot)
	})
	n.connect(t)
	await(t, "a pod to start on "+n.name, func() error {
		fresh := c.witnesses.All().Since(s.start).OnNode(n.name).Where(func(r record.Record) bool { return r.Boot != boot })
		return errorUnless(len(fresh) > 0, "none has reported from the new boot")
	})
	c.awaitWorkloads(t)
	s.after = c.witnesses.All()[len(s.before):]
	return s
}

// podsOnNode are the pods of these workloads that were serving on the node when the shutdown began.
func (s shutdown) podsOnNode(apps ...string) lab.Records {
	return s.before.Serving().OfApps(apps...).OnNode(s.node.name)
}

// unclean names the node's pods that were killed before they finished their work.
func (s shutdown) unclean(apps ...string) []string {
	var names []string
	for _, pod := range s.podsOnNode(apps...) {
		if _, ok := s.after.Find(pod, record.Exit); !ok {
			names = append(names, pod.Pod)
		}
	}
	return names
}

// unshipped names the application pods whose last line is in none of these records.
func (s shutdown) unshipped(shipped lab.Records) []string {
	var names []string
	for _, pod := range s.podsOnNode(web, worker) {
		if !slices.ContainsFunc(shipped, func(r record.Record) bool { return r.Text == record.LastLine(pod.Pod) }) {
			names = append(names, pod.Pod)
		}
	}
	return names
}

// reportedByOldPod keeps the records of the DaemonSet's original pod, without its replacements or its restart after the boot.
func (s shutdown) reportedByOldPod(app string) lab.Records {
	return s.after.Where(func(r record.Record) bool {
		return slices.ContainsFunc(s.podsOnNode(app), func(v record.Record) bool { return v.Pod == r.Pod && v.Boot == r.Boot })
	})
}

// availability replays the records. It returns the fewest pods of these workloads that were serving at once, and how
// long after the start they were last brought back to their full number.
func (s shutdown) availability(apps ...string) (fewest int, recovered time.Duration) {
	all := slices.Concat(s.before, s.after)
	full := len(s.before.Serving().OfApps(apps...))
	fewest, last := full, full
	for i, r := range s.after {
		now := len(all[:len(s.before)+i+1].Serving().OfApps(apps...))
		if now >= full && last < full {
			recovered = r.At.Sub(s.start)
		}
		fewest, last = min(fewest, now), now
	}
	return fewest, recovered
}

func (s shutdown) expectCleanExits(t *testing.T, apps ...string) {
	t.Helper()
	for _, app := range apps {
		if len(s.podsOnNode(app)) == 0 {
			t.Errorf("no %s pod was running on %s", app, s.node.name)
		}
	}
	if names := s.unclean(apps...); len(names) > 0 {
		t.Errorf("did not exit cleanly: %v", names)
	}
}

// expectOrder checks that no pod of the later workload had SIGTERM before all of the earlier ones had exited.
func (s shutdown) expectOrder(t *testing.T, earlier []string, later string) {
	t.Helper()
	for _, second := range s.podsOnNode(later) {
		signal, signalled := s.after.Find(second, record.SIGTERM)
		for _, first := range s.podsOnNode(earlier...) {
			if exit, exited := s.after.Find(first, record.Exit); signalled && (!exited || signal.At.Before(exit.At)) {
				t.Errorf("%s had SIGTERM while %s was still running", second.Pod, first.Pod)
			}
		}
	}
}

// expectOrderlyExits checks what bowout promises with or without an API server.
func (s shutdown) expectOrderlyExits(t *testing.T) {
	t.Helper()
	s.expectCleanExits(t, web, worker, shipper, network)
	s.expectOrder(t, []string{web, worker}, shipper)
	s.expectOrder(t, []string{web, worker, shipper}, network)
	if names := s.unshipped(s.reportedByOldPod(shipper)); len(names) > 0 {
		t.Errorf("the log shipper stopped without the last line of %v", names)
	}
	s.expectConfirmed(t)
}

// expectDrain checks all that bowout promises when the kubelet's own graceful shutdown is off.
func (s shutdown) expectDrain(t *testing.T) {
	t.Helper()
	s.expectOrderlyExits(t)
	// Every replica began on this node, so the budget can only have held by waiting for replacements.
	replicas := len(s.podsOnNode(web))
	if fewest, _ := s.availability(web); fewest < replicas-1 {
		t.Errorf("%d of %d web replicas were serving at one point; the budget allows one to be missing", fewest, replicas)
	}
	s.expectMoved(t)
}

// expectConfirmed checks that the shipper's turn came when the applications had gone, and not when bowout gave up on
// hearing so, which is only after their grace.
func (s shutdown) expectConfirmed(t *testing.T) {
	t.Helper()
	var last time.Time
	for _, pod := range s.podsOnNode(web, worker) {
		if signal, ok := s.after.Find(pod, record.SIGTERM); ok && signal.At.After(last) {
			last = signal.At
		}
	}
	for _, pod := range s.podsOnNode(shipper) {
		if signal, ok := s.after.Find(pod, record.SIGTERM); ok && signal.At.Sub(last) > grace {
			t.Errorf("%s had SIGTERM only after the applications' grace: the kubelet could not report them gone", pod.Pod)
		}
	}
}

func (s shutdown) expectMoved(t *testing.T) {
	t.Helper()
	for _, r := range slices.Concat(s.before, s.after).Serving().OfApps(web, worker) {
		if r.Node == s.node.name {
			t.Errorf("%s runs on %s: it was not replaced on the other node", r.Pod, r.Node)
		}
	}
}

// expectNoNewPods checks that no pod started on the node while it was going down.
func (s shutdown) expectNoNewPods(t *testing.T) {
	t.Helper()
	boot := s.podsOnNode(network)[0].Boot
	for _, r := range s.after {
		if r.Event == record.Ready && r.Boot == boot {
			t.Errorf("%s started on a sealed node", r.Pod)
		}
	}
}

// expectInService checks that the node is back with no cordon, no mark of a drain and no dead pod object.
func (c *cluster) expectInService(t *testing.T, n *node) {
	t.Helper()
	await(t, n.name+" to be back in service", func() error {
		object, dead := lab.NodeState{Node: c.object(t, n)}, c.deadPods(t)
		return errors.Join(
			errorUnless(!object.Spec.Unschedulable, "it is cordoned"),
			errorUnless(len(object.Spec.Taints) == 0, "it has taints: %v", object.Spec.Taints),
			errorUnless(len(object.Marks()) == 0, "it has marks: %v", object.Marks()),
			errorUnless(len(dead) == 0, "there are dead pods: %v", dead))
	})
}
