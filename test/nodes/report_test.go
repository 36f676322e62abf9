//go:build lab

package nodes

import (
	"encoding/json"
	"testing"
	"time"

	"bowout/test/lab"
	"bowout/test/vm/record"
)

// report is what the tests read of `bowout report`.
type report struct {
	Outcome, InPlace string
	Pods             []reportedPod
}

type reportedPod struct {
	Name, Result, Method, Hook, Override string
	HandoverEnd                          string
	GraceSeconds, HandoverSeconds        float64
	Killed                               bool
	ExitCode                             *int
	Asked, Exited                        time.Time
}

// lastReport reads the report of the latest drain from a host that is up.
func lastReport(t *testing.T, h *lab.Host) (r report) {
	t.Helper()
	lab.Must(t, json.Unmarshal([]byte(h.Run("bowout", "report", "--output=json").Stdout), &r))
	return r
}

func (r report) of(t *testing.T, pod *lab.Pod) reportedPod {
	t.Helper()
	for _, reported := range r.Pods {
		if reported.Name == pod.Name {
			return reported
		}
	}
	t.Fatalf("the report leaves out %s: %+v", pod.Name, r)
	return reportedPod{}
}

// assertAgrees holds the report to what the pods themselves said: one that had its SIGTERM either
// said that it was exiting, and left with 0, or was killed.
func (r report) assertAgrees(t *testing.T, seen lab.Records, method string, groups ...lab.Pods) {
	t.Helper()
	for _, pods := range groups {
		for _, pod := range pods {
			own := seen.OfPod(pod)
			signals, exits := own.Of(pod.App, record.SIGTERM), own.Of(pod.App, record.Exit)
			if len(signals) == 0 {
				t.Errorf("%s never had its SIGTERM", pod.Name)
				continue
			}
			killed, code := len(exits) == 0, 0
			if killed {
				code = 137
			}
			switch got := r.of(t, pod); {
			case got.Result != "exited" || got.Method != method || got.Killed != killed:
				t.Errorf("want it exited by %s, with killed=%t: %+v", method, killed, got)
			case got.ExitCode == nil || *got.ExitCode != code:
				t.Errorf("want the exit code %d: %+v", code, got)
			case !killed && got.Exited.Before(exits[0].At):
				t.Errorf("it still ran at %s: %+v", exits[0].At, got)
			}
		}
	}
}
