//go:build lab && slow

package e2e

import (
	"net/http"
	"testing"

	"bowout/test/lab"
)

// A turn holds up every other scene's, so this test runs alone.
func TestManifestPodSeesTheHostsSentinelAndRebootsIt(t *testing.T) {
	s := shared.Scene(t)
	web := s.Deploy(lab.Workload{Name: "web"})
	installChart(t, s, "metrics.port=19754", "apiServer="+s.Server, "settings.reboots=when-needed", "settings.reboot-soak=0s",
		"settings.parked-nodes=lab/scene!="+s.Namespace)
	agent := agentPod(t, s, s.Namespace)
	h := s.Node.BareHost(257)
	runContainer(t, s, h, agent)
	h.Boot()
	lab.Wait(t, "the lock", h.Locked)

	h.Must("touch", "/run/reboot-required")
	h.WaitDown()
	lab.AssertClean(t, web)
	h.Boot()
	lab.Wait(t, "the end of the turn", func() bool { return s.Node.Restored() && s.Node.State().Labels["bowout.dev/turn"] == "" })
	mustSay(t, s.Kubectl(t, "get", "events", "--field-selector=involvedObject.name="+s.Node.Name), "RebootProgress")
	pod, _ := podAndToken(t, s, agent)
	user := "system:serviceaccount:" + s.Namespace + ":" + pod.Spec.ServiceAccountName
	for _, r := range s.Requests(t, func(r lab.Request) bool { return r.User == user && r.Code == http.StatusForbidden }) {
		t.Errorf("the chart does not allow %s %s", r.Verb, r.URI)
	}
}
