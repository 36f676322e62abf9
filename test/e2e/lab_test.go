//go:build lab

package e2e

import (
	"fmt"
	"testing"
	"time"

	"bowout/test/lab"
)

// This is the control for every other test: clean exits are bowout's doing, not the lab's.
func TestWithoutBowoutARebootGivesPodsNoTime(t *testing.T) {
	t.Parallel()
	for _, systemd := range versionsToTry(everySystemd()) {
		t.Run(fmt.Sprint(systemd), func(t *testing.T) {
			s := scene(t)
			web := s.Deploy(lab.Workload{Name: "web", Replicas: 2, Stop: time.Second})
			h := s.Node.BareHost(systemd)
			h.PowerOn()
			first := h.BootID
			if version := h.Must("systemctl", "--version"); !lab.HasLine(version, fmt.Sprint("systemd ", systemd)) {
				t.Errorf("the host runs %s", version)
			}
			h.Reboot()
			h.WaitDown()
			lab.AssertUntouched(t, web)
			h.PowerOn()
			if h.BootID == first {
				t.Errorf("the boot ID is still %s", first)
			}
		})
	}
}

// test/nodes holds the real kubelet to the same.
func TestTheSimulatedKubeletEndsPodsAsTheRealOneDoes(t *testing.T) {
	s := scene(t)
	pods := s.DeployAll(
		lab.Workload{Name: "clean", Stop: 1500 * time.Millisecond, Grace: time.Second},
		lab.Workload{Name: "overrun", Stop: time.Hour, Grace: time.Second},
	)
	h := bootNode(s, nil)

	rebootNode(h)
	lab.AssertClean(t, pods["clean"])
	lab.AssertFinalStatus(t, pods["clean"], pods["overrun"])
	mustSay(t, h.Journal(), pods["overrun"][0].Name, "killed")
	mustNotSay(t, h.Journal(), pods["clean"][0].Name, "killed")
}
