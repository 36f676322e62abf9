//go:build lab && slow

package e2e

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"bowout/test/lab"
)

func TestReportersThatAreBrokenCostNeitherTheDrainNorTheRelease(t *testing.T) {
	t.Parallel()
	for name, breakDisk := range map[string]string{
		"full disk":      "mount -t tmpfs -o size=4k tmpfs /var/lib/bowout && { cat /dev/zero >/var/lib/bowout/filler; true; }",
		"read-only disk": "mount -t tmpfs -o ro,mode=0755 tmpfs /var/lib/bowout",
	} {
		t.Run(name, func(t *testing.T) {
			s := scene(t)
			web, shipper := s.Deploy(webApp(2)), s.Deploy(logShipper())
			// Nothing accepts on this port, so a call to the webhook is never answered.
			silent := listenOnAnyPort(t).Addr().String()
			proxy := s.Proxy()
			hung := proxy.Answer(func(r *http.Request) bool {
				return strings.HasSuffix(r.URL.Path, "/events") || strings.HasSuffix(r.URL.Path, "/status")
			}, func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body); <-r.Context().Done() })
			h := bootNode(s, lab.Settings{"window": "5m", "api-server": proxy.URL, "webhook-url": "http://" + silent + "/s3cret", "metrics-address": silent})
			h.Must("sh", "-c", "systemctl stop bowout && "+breakDisk+" && systemctl start bowout")
			waitHostProtected(t, h)

			// The window and the unit's stop time-out both outlast the wait for the host.
			rebootNode(h)
			mustBeEvicted(t, web, shipper)
			lab.AssertOrder(t, web, shipper)
			mustSay(t, h.Journal(), "could not keep the report")
			mustSay(t, h.Journal(), "released the host")
			mustNotSay(t, h.Journal(), "s3cret")
			mustNotSay(t, h.Journal(), "timed out. Killing")
			if hung.Hits() == 0 {
				t.Error("no report was ever held up, so this test shows nothing")
			}
		})
	}
}

func TestTheReportOfADrainThatWasResumedListsEveryPod(t *testing.T) {
	s := scene(t)
	quick, slow := s.Deploy(webApp(1)), s.Deploy(lab.Workload{Name: "slow", Stop: 5 * time.Second})
	h := bootNode(s, nil)
	h.Reboot()
	lab.Wait(t, "the report of the first exit", func() bool { return strings.Contains(h.Run("bowout", "report").Stdout, "1 exited") })
	h.Must("systemctl", "kill", "--signal=KILL", "bowout")
	h.WaitDown()
	h.Boot()
	mustSay(t, oneLine(h.Must("bowout", "report")), "resumed", "drained after", "2 exited", quick[0].Name, slow[0].Name)
	mustNotSay(t, h.Journal(), "missed")
}
