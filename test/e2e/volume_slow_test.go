//go:build lab && slow

package e2e

import (
	"testing"

	"bowout/test/lab"
)

func TestAStorageServerStaysUntilItsClientHasUnmounted(t *testing.T) {
	s := scene(t)
	client := deployWithVolume(t, s)
	server := s.Deploy(lab.Workload{Name: "nfs", Stop: stopTime, Labels: map[string]string{"bowout.dev/tier": "app-support"}})
	h := bootNode(s, nil)

	h.Reboot()
	lab.Wait(t, "the client to go", client.Gone)
	lab.Consistently(t, quietPeriod, "the server runs", server.Untouched)
	reportVolumesInUse(t, s.Node)
	h.WaitDown()
	lab.AssertClean(t, client, server)
}
