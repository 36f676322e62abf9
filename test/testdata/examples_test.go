package machine_test

import (
	"testing"
	"time"

	"bowout/agent/machine"
)

func TestTheExampleCauseDrainsIsDismissedAndEnds(t *testing.T) {
	r := newRig(t, machine.Options{}, app("web"))
	r.changeNode(func(n *machine.Node) { n.Held = true })
	r.exit(r.wantStops("web"))
	r.restart(nil)
	r.want(r.m.Status().Phase == machine.PhaseDrained, "a drained node")
	r.changeNode(func(n *machine.Node) { n.Marks.Cordoned = false })
	r.want(r.inService(), "the cause dismissed")
	r.changeNode(func(n *machine.Node) { n.Held = false })
	r.want(r.node.Marks == machine.Marks{}, "no mark left")
}

func TestTheExampleGateHoldsTheNetworkUntilItsReserve(t *testing.T) {
	r := newRig(t, machine.Options{}, daemon("wires", "/etc/cni/net.d"))
	r.setCondition("RoutesAnnounced", "True")
	r.shutDown(61 * time.Second)
	r.pass(49 * time.Second)
	r.wantStops("")
	r.want(r.told("waiting for routes to be withdrawn"), "the reason in the log")
	r.pass(time.Second)
	r.wantStops("wires")
}
