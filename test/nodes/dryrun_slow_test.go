//go:build lab && slow

package nodes

import (
	"slices"
	"testing"

	"bowout/test/lab"
)

func TestADryRunsReportOutlastsARebootThatNothingHolds(t *testing.T) {
	s := scene(t, 1)
	s.Host.Configure(lab.Settings{"dry-run": "true"})
	s.Host.PowerOn()
	s.Host.WaitReady()
	s.Host.WaitJournal("is observed")
	pods := slices.Concat(s.Deploy(lab.Workload{Name: "web"}), s.Deploy(lab.Workload{Kind: lab.DaemonSet, Name: "logs", Role: lab.Idle}))

	s.Host.Reboot()
	s.Host.WaitDown()
	s.Host.PowerOn()
	saved := lastReport(t, s.Host)
	for _, pod := range pods {
		if got := saved.of(t, pod); got.Result != "not-asked" || saved.Outcome != "dry-run" {
			t.Errorf("the outcome is %q, and the pod %+v", saved.Outcome, got)
		}
	}
	lab.AssertUntouched(t, pods)
}
