//go:build lab

package e2e

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"bowout/agent/report/history"
	"bowout/test/cloudmock"
	"bowout/test/lab"
)

func TestASpotNodesReportOutlivesItsNode(t *testing.T) {
	s := scene(t)
	web := s.Deploy(lab.Workload{Name: "web"})
	reports := make(chan *history.Report, 8)
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var body struct{ Report *history.Report }
		if json.NewDecoder(r.Body).Decode(&body) == nil && body.Report != nil {
			reports <- body.Report
		}
	}))
	defer hook.Close()
	mock, settings := metadata(t, "tencent")
	settings["webhook-url"], settings["kubeconfig"] = hook.URL, s.Node.KubeconfigFile(s.Node.Kubelet())
	s.Node.StartAgent(settings)

	mock.Set(cloudmock.TencentSpot, time.Now().UTC().Add(8*time.Hour+2*time.Minute).Format(time.DateTime))
	awaitEvent(t, s, s.Node.Name, "DrainFinished", "spot interruption", "1 exited")
	lab.Wait(t, "the webhook's report", func() bool { return len(reports) > 0 })
	if got := <-reports; got.Node != s.Node.Name || len(got.Pods) != 1 || got.Pods[0].Name != web[0].Name || got.Pods[0].Result != history.Exited {
		t.Errorf("the webhook got %+v", got)
	}

	s.Node.Delete()
	laptop := lab.Settings{"state-dir": t.TempDir(), "node-name": ""}
	mustSay(t, oneLine(s.Node.Command(laptop, "report", s.Node.Name).Succeed()), "Outcome drained after", "Pods 1 exited", "DrainStarted")
	laptop["kubeconfig"] = settings["kubeconfig"]
	mustSay(t, s.Node.Command(laptop, "report", s.Node.Name).Wait().Output, "may not list Events")
}
