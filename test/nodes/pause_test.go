//go:build lab

package nodes

import (
	"testing"
	"time"

	"bowout/test/lab"
	"bowout/test/vm/record"
)

// Neither replacement has room, so a pause for roomless would last until its limit.
func TestAHandoverRunsNoSingletonTwiceAndEndsWhenAContainerCrashes(t *testing.T) {
	s := scene(t, 1)
	s.Boot()
	s.LetKubeletsReadDeployments()
	for _, app := range []string{"once", "roomless"} {
		s.Expose(app, lab.WitnessPort)
	}
	pods := s.DeployAll(lab.Workload{Name: "once", Stop: 2 * time.Second}, lab.Workload{Name: "roomless", Stop: 3 * time.Second}, lab.Workload{Kind: lab.DaemonSet, Name: "dns"})
	s.Kubectl(t, "patch", "deployment", "once", "-n", s.Namespace, "-p", `{"spec":{"strategy":{"$retainKeys":["type"],"type":"Recreate"}}}`)

	start := s.Host.Reboot()
	lab.Wait(t, "the eviction", pods["roomless"].Asked)
	s.WaitWitnessed(start, "once", record.Exit)
	lab.Consistently(t, time.Second, "the pause to outlast an exit that was asked for", s.Host.KubeletIsPaused)
	s.Host.Must("sh", "-ec", `kill -KILL $(grep -lszx "POD=$1" /proc/[0-9]*/environ | cut -d/ -f3)`, "-", pods["dns"][0].Name)
	s.Host.WaitDown()
	s.Witnessed(start).AssertSequence(t, "dns ready", "roomless exit", "dns sigterm")
	s.Boot()
	report := lastReport(t, s.Host)
	if once, roomless := report.of(t, pods["once"][0]), report.of(t, pods["roomless"][0]); once.HandoverEnd != "" || roomless.HandoverEnd != "cut-short" {
		t.Errorf("the report has %+v and %+v", once, roomless)
	}
}
