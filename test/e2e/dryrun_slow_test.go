//go:build lab && slow

package e2e

import (
	"strings"
	"testing"

	"bowout/test/lab"
)

func TestTheChartsPodIsReadyInADryRunAndKeepsItsReport(t *testing.T) {
	s := scene(t)
	web := s.Deploy(webApp(1))
	port := listenOnAnyPort(t)
	port.Close()
	_, number, _ := strings.Cut(port.Addr().String(), ":")
	installChart(t, s, "metrics.port="+number, "settings.dry-run=true")
	agent, h := agentPod(t, s, s.Namespace), s.Node.BareHost(257)
	runContainer(t, s, h, agent)
	h.PowerOn()
	s.Node.ReportReady(h.BootID)
	pod, _ := podAndToken(t, s, agent)
	lab.Wait(t, "the pod to be ready", func() bool { return probePasses(t, pod.Spec.Containers[0].ReadinessProbe) })
	assertHostUntouched(t, h)

	rebootNode(h)
	h.PowerOn()
	lab.Wait(t, "the report", func() bool { return lab.HasLine(oneLine(execInContainer(h, "report").Stdout), "DRY RUN", web[0].Name) })
	lab.AssertUntouched(t, web)
}

func TestTurningDryRunOnUndoesWhatTheAgentHadSetUpAndOffProtectsAgain(t *testing.T) {
	s := scene(t)
	web := s.Deploy(webApp(1))
	h := s.Node.Host(257)
	h.Boot()
	setDryRun := func(value string) { h.Write("/etc/bowout/config.yaml", "dry-run: "+value+"\n") }

	setDryRun("true")
	h.Must("systemctl", "restart", "bowout")
	waitUnitStatus(t, h, "observed, not protected")
	assertHostUntouched(t, h)

	setDryRun("false")
	h.Must("systemctl", "restart", "bowout")
	waitHostProtected(t, h)
	setDryRun("true")
	rebootNode(h)
	mustBeEvicted(t, web)
	bootObserved(t, h)
	awaitRestore(t, s.Node)
}
