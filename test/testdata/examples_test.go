package engine_test

import (
	"testing"
	"time"

	"bowout/agent/engine"
	"bowout/agent/engine/pass"
	"bowout/agent/model"
)

func TestTheExampleCauseDrainsIsDismissedAndEnds(t *testing.T) {
	r := newRig(t, engine.Options{}, app("web"))
	r.changeNode(func(n *model.Node) { n.Held = true })
	r.exit(r.wantStops("web"))
	r.restart(nil)
	r.want(r.m.Status().Phase == pass.PhaseDrained, "a drained node")
	r.changeNode(func(n *model.Node) { n.Marks.Cordoned = false })
	r.want(r.inService(), "the cause dismissed")
	r.changeNode(func(n *model.Node) { n.Held = false })
	r.want(r.node.Marks == model.Marks{}, "no mark left")
}

func TestTheExampleGateHoldsTheNetworkUntilItsReserve(t *testing.T) {
	r := newRig(t, engine.Options{}, daemon("wires", "/etc/cni/net.d"))
	r.setCondition("RoutesAnnounced", "True")
	r.shutDown(61 * time.Second)
	r.pass(49 * time.Second)
	r.wantStops("")
	r.want(r.told("waiting for routes to be withdrawn"), "the reason in the log")
	r.pass(time.Second)
	r.wantStops("wires")
}
