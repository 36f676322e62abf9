//go:build lab && slow

package e2e

import (
	"encoding/json"
	"net/http"
	"slices"
	"testing"

	"bowout/test/lab"
)

func TestTheReportKeepsAPodWhoseEvictionWasTheAgentsLastAct(t *testing.T) {
	s := scene(t)
	web, shipper := s.Deploy(lab.Workload{Name: "web"}), s.Deploy(logShipper())
	p, hung := s.Proxy(), make(chan struct{})
	held := p.Answer(lab.Evictions("web"), func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-hung:
			p.Forward(w, r.WithContext(t.Context()))
		case <-t.Context().Done():
		}
	})
	h := bootNode(s, lab.Settings{"api-server": p.URL})

	h.Start("systemctl", "reboot")
	lab.Wait(t, "the eviction", func() bool { return held.Hits() > 0 })
	// The agent hangs until the pod has gone, so the next one never sees it.
	h.Must("systemctl", "kill", "--signal=STOP", "bowout")
	close(hung)
	lab.Wait(t, "the pod to go", web.Gone)
	h.Run("systemctl", "kill", "--signal=KILL", "bowout")
	h.WaitDown()
	lab.AssertClean(t, web, shipper)

	h.PowerOn()
	type reportedPod struct{ Name, Result string }
	var report struct{ Pods []reportedPod }
	lab.Must(t, json.Unmarshal([]byte(h.Must("bowout", "report", "--output=json")), &report))
	if !slices.Contains(report.Pods, reportedPod{web[0].Name, "exited"}) {
		t.Errorf("want %s exited, and the report has %+v", web[0].Name, report.Pods)
	}
}
