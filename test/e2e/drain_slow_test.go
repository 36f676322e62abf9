//go:build lab && slow

package e2e

import (
	"testing"

	"bowout/test/lab"
)

func TestADrainMadeOnTheNodeOutlivesAReboot(t *testing.T) {
	s := scene(t)
	web, shipper := s.Deploy(webApp(1)), s.Deploy(logShipper())
	h := bootNode(s, nil)

	h.Must("bowout", "drain")
	rebootNode(h)
	mustBeEvicted(t, web, shipper)
	h.Boot()
	lab.Wait(t, "the shutdown's own marks to go", func() bool { return len(s.Node.State().Marks()) == 1 })
	lab.Consistently(t, quietPeriod, "the node is cordoned", s.Node.Cordoned)
	h.Must("bowout", "restore")
	awaitRestore(t, s.Node)
}
