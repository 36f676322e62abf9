//go:build lab && slow

package e2e

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"bowout/test/lab"
)

func TestPodsThatWereAlreadyTerminatingAreWaitedForAndNotAskedAgain(t *testing.T) {
	s := scene(t)
	slow := s.Deploy(lab.Workload{Name: "slow", Stop: 5 * time.Second})
	endless := s.Deploy(lab.Workload{Name: "endless", Stop: time.Hour, Grace: time.Hour})
	shipper := s.Deploy(logShipper())
	h := bootNode(s, lab.Settings{"window": "15s"})
	for _, pod := range []*lab.Pod{slow[0], endless[0]} {
		lab.Must(t, s.Client.CoreV1().Pods(s.Namespace).Delete(t.Context(), pod.Name, metav1.DeleteOptions{}))
	}
	// Their replacements start here too, and are drained like any other pod.
	lab.Wait(t, "the deletions", func() bool { return slow.Asked() && endless.Asked() })

	rebootNode(h)
	lab.AssertClean(t, slow, shipper)
	lab.AssertOrder(t, slow, shipper)
	if writes := append(writesTo(s.Node, slow[0].Name), writesTo(s.Node, endless[0].Name)...); len(writes) > 0 {
		t.Errorf("terminating pods were asked again: %+v", writes)
	}
}

func TestPodsThatEvictionWouldDestroyCanBeSkippedAndKeepTheirNetwork(t *testing.T) {
	s := scene(t)
	bare, scratch, wires := s.Deploy(barePod()), s.Deploy(emptyDirApp()), s.Deploy(cniPlugin())
	web, shipper := s.Deploy(webApp(1)), s.Deploy(logShipper())
	h := bootNode(s, lab.Settings{"unmanaged-pods": "skip", "emptydir-pods": "skip"})

	rebootNode(h)
	lab.AssertClean(t, web, shipper)
	lab.AssertUntouched(t, bare, scratch, wires)
}
