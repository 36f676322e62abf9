//go:build lab

package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"bowout/test/lab"
)

func TestTheRestoreLiftsTheTaintFirstAndUncordonsOnlyOnReadyFromTheNewBoot(t *testing.T) {
	s := scene(t)
	s.Deploy(logShipper())
	h := bootNodeAsOperator(s, nil)
	rebootNode(h)
	s.Node.First("the taint", func(n lab.NodeState) bool { return n.Has(lab.DrainingTaint) })

	// The Node alone must be enough for a restore.
	lab.Must(t, os.RemoveAll(filepath.Join(h.Root, "var/lib/bowout")))
	h.PowerOn()
	lab.Wait(t, "only the cordon and its record to be left", func() bool {
		return slices.Equal(s.Node.State().Marks(), []string{lab.RecordAnnotation})
	})
	lab.Consistently(t, quietPeriod, "the last boot's Ready keeps the cordon", s.Node.Cordoned)
	s.Node.Patch(fmt.Sprintf(`{"status":{"nodeInfo":{"bootID":%q},"conditions":[{"type":"Ready","status":"False"}]}}`, h.BootID), "status")
	lab.Consistently(t, quietPeriod, "NotReady keeps the cordon", s.Node.Cordoned)
	s.Node.ReportReady(h.BootID)
	awaitRestore(t, s.Node)
}

func TestACordonAndALabelThatWereThereBeforeStay(t *testing.T) {
	s := scene(t)
	web := s.Deploy(webApp(1))
	s.Node.Patch(fmt.Sprintf(`{"metadata":{"labels":{%q:"theirs"}},"spec":{"unschedulable":true}}`, lab.BalancerLabel))
	h := bootNode(s, nil)

	rebootNode(h)
	lab.AssertClean(t, web)
	h.Boot()
	h.WaitJournal("someone else cordoned it")
	lab.Wait(t, "the record to go", func() bool { return !s.Node.State().Has(lab.RecordAnnotation) })
	if state := s.Node.State(); !state.Spec.Unschedulable || state.Labels[lab.BalancerLabel] != "theirs" {
		t.Errorf("someone else's marks were changed: cordoned=%t, labels %v", state.Spec.Unschedulable, state.Labels)
	}
}

func TestAHoldSetWhileTheNodeIsOffKeepsItCordonedUntilItIsRemoved(t *testing.T) {
	s := scene(t)
	h := bootNode(s, nil)
	rebootNode(h)

	s.Node.Patch(`{"metadata":{"annotations":{"bowout.dev/hold":"bad disk"}}}`)
	h.Boot()
	h.WaitJournal("waits for", "bowout.dev/hold")
	lab.Wait(t, "the load-balancer label to go", func() bool { return !s.Node.State().Has(lab.BalancerLabel) })
	lab.Consistently(t, quietPeriod, "the node is cordoned", s.Node.Cordoned)
	s.Node.Patch(`{"metadata":{"annotations":{"bowout.dev/hold":null}}}`)
	awaitRestore(t, s.Node)
}

func TestNoMarkOfAnotherWriterIsLost(t *testing.T) {
	s := scene(t)
	web, shipper := s.Deploy(webApp(2)), s.Deploy(logShipper())
	h := bootNodeAsOperator(s, nil)

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	written := make(chan int, 1)
	go func() {
		count := 0
		for ; ctx.Err() == nil; time.Sleep(30 * time.Millisecond) {
			if addForeignMarks(t.Context(), s, strconv.Itoa(count)) == nil {
				count++
			}
		}
		written <- count
	}()
	rebootNode(h)
	h.Boot()
	awaitRestore(t, s.Node)
	stop()

	count := <-written
	lab.AssertClean(t, web, shipper)
	node, err := s.Client.CoreV1().Nodes().Get(t.Context(), s.Node.Name, metav1.GetOptions{})
	lab.Must(t, err)
	if count == 0 {
		t.Fatal("the other writer never wrote")
	}
	for i := range count {
		key := "example.com/" + strconv.Itoa(i)
		tainted := slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == key })
		if !tainted || node.Labels[key] == "" || node.Annotations[key] == "" {
			t.Errorf("a mark named %s was lost", key)
		}
	}
}

func addForeignMarks(ctx context.Context, s *lab.Scene, name string) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		node, err := s.Client.CoreV1().Nodes().Get(ctx, s.Node.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		key := "example.com/" + name
		metav1.SetMetaDataLabel(&node.ObjectMeta, key, "x")
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, key, "x")
		// At the front, so that the index of every other taint moves.
		node.Spec.Taints = slices.Insert(node.Spec.Taints, 0, corev1.Taint{Key: key, Effect: corev1.TaintEffectPreferNoSchedule})
		_, err = s.Client.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{})
		return err
	})
}
