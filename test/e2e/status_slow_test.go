//go:build lab && slow

package e2e

import (
	"testing"
	"time"

	"bowout/test/lab"
)

func TestStatusOfANodeThatRanOutOfTimeAndCameBackWithNoAgent(t *testing.T) {
	s := scene(t)
	s.Deploy(lab.Workload{Name: "deaf", Stop: lab.Never, Grace: time.Hour})
	h := bootNode(s, lab.Settings{"window": "8s"})
	h.Must("systemctl", "disable", "bowout")
	s.Node.SetPower(false) // No kubelet reports the pod's end.
	rebootNode(h)
	lab.Wait(t, "status to see that the drain is over", func() bool { return statusOf(t, s.Node).State != "draining" })
	if got := statusOf(t, s.Node); got.State != "cordoned" {
		t.Errorf("while the host is off, status says %+v", got)
	}

	h.PowerOn()
	s.Node.ReportReady(h.BootID)
	lab.Wait(t, "the kubelet's report", func() bool { return s.Node.State().Status.NodeInfo.BootID == h.BootID })
	got := statusOf(t, s.Node)
	if got.Protection != "stale" || got.State != "cordoned" {
		t.Errorf("after the boot, status says %+v", got)
	}
	mustSay(t, got.StateWhy, "is back", "bowout restore")
	mustNotSay(t, got.ProtectionWhy, "going down")
}
