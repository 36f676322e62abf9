package sim

import (
	"fmt"
	"slices"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
)

// node is the Node object, and who really set its marks.
type node struct {
	model.Node
	foreignCordon, foreignLabel bool
	// racedCordon is true if an operator cordoned while the agent's cordon with no record was on its way,
	// or before the agent had heard that bowout's last one was lifted. Nothing may then tell the two apart.
	racedCordon bool
	// foreignValue is a load-balancer label that does not exclude the node.
	foreignValue model.Label
	// slotFreeAt is when another node gives up the only slot.
	slotFreeAt time.Time
}

// register creates the Node, in place of any that there was.
func (n *node) register(w *world) {
	w.logf("the Node is registered")
	if n.UID != "" {
		w.history.operatorInterfered = true
	}
	*n = node{Node: model.Node{Name: nodeName, UID: fmt.Sprint("node-", n.Version), Version: n.Version, BootID: n.BootID,
		Conditions: n.Conditions, VolumesInUse: n.VolumesInUse}, slotFreeAt: w.began.Add(oneOf(&w.scheduler, 0, 0, 15*time.Second))}
	if n.Version == 0 {
		n.foreignCordon, n.foreignLabel = w.chance(0.1), w.chance(0.1)
		n.Marks.Cordoned, n.Marks.Excluded = n.foreignCordon, n.foreignLabel
		if !n.foreignLabel && w.chance(0.1) {
			n.foreignValue = model.Label{Set: true, Value: "false"}
			n.Marks.OtherExclude = n.foreignValue
		}
	}
	n.changed(w)
}

func (n *node) claimants() []model.Peer {
	peers := []model.Peer{model.NewPeer(model.PeerFacts{Name: n.Name}, n.Turn)}
	if time.Now().Before(n.slotFreeAt) {
		peers = append(peers, model.Peer{PeerFacts: model.PeerFacts{Name: "worker-10"}, Slot: model.SlotClaim{Token: "t", Limit: 1, Admitted: true}})
	}
	return peers
}

func (n *node) changed(w *world) {
	n.Version++
	seen := n.Node
	w.broadcast(pass.NodeSeen{Node: &seen})
	w.recreatePods()
}

func (n *node) set(w *world, kind, status string) {
	now := time.Now().Truncate(time.Second)
	n.Conditions = slices.DeleteFunc(slices.Clone(n.Conditions), func(c model.StatusCondition) bool { return c.Type == kind })
	n.Conditions = append(n.Conditions, model.StatusCondition{Type: kind, Status: status, Heartbeat: now, Since: now})
	n.changed(w)
}

func (n *node) setCondition(w *world, status string) {
	w.logf("KernelDeadlock=%s", status)
	if status == "False" {
		w.history.conditionGoodAt = time.Now()
	}
	n.set(w, "KernelDeadlock", status)
}

func (n *node) cordon(w *world) {
	if !n.Marks.Cordoned {
		w.logf("an operator cordons")
		missedUncordon := w.agent != nil && w.agent.sawCordon && !w.history.healthyAPI
		n.Marks.Cordoned, n.foreignCordon, n.racedCordon = true, true, w.memory.cordon == n.UID || missedUncordon
		n.changed(w)
	}
}

func (n *node) uncordon(w *world) {
	if n.Marks.Cordoned {
		w.logf("an operator uncordons")
		n.Marks.Cordoned, n.foreignCordon = false, false
		w.history.operatorInterfered, w.seen["lifted cordon"] = true, true
		n.changed(w)
	}
}

// setLabel is an operator setting the load-balancer label. While the record claims
// that label, the Node cannot show who set it, so it still counts as bowout's.
func (n *node) setLabel(w *world) {
	if n.Marks.Excluded || n.foreignValue.Set {
		return
	}
	w.logf("an operator sets the load-balancer label")
	record, _ := model.ParseRecord(n.Marks.Record)
	n.Marks.Excluded, n.foreignLabel = true, record == nil || !record.Marks.Exclude
	w.see("operator's label", n.foreignLabel)
	n.changed(w)
}

func (n *node) removeLabel(w *world) {
	if n.Marks.Excluded && !n.foreignValue.Set {
		w.logf("an operator removes the load-balancer label")
		n.Marks.Excluded, n.foreignLabel, w.history.labelRemovedAt = false, false, time.Now()
		n.changed(w)
	}
}

func (n *node) hold(w *world) {
	w.logf("an operator sets the hold")
	n.Held = true
	n.changed(w)
}

func (n *node) release(w *world) {
	n.Held = false
	n.changed(w)
}

// write is the API server's side of a patch, which holds only if the marks are as the writer saw them.
func (n *node) write(w *world, by *process, mark pass.Mark) pass.Marked {
	result := pass.Marked{Mark: mark, Answer: pass.Answer{Kind: pass.Accepted}}
	uncordons := mark.From.Marks.Cordoned && !mark.To.Cordoned
	switch {
	case mark.From.UID != n.UID || mark.From.Marks != n.Marks || uncordons && n.Held:
		result.Answer.Kind = pass.Replaced
	case w.api.kubelet && by.isAgent() && mark.To.Tainted != n.Marks.Tainted:
		return pass.Marked{Mark: mark, Answer: pass.Answer{Kind: pass.Forbidden}}
	case w.api.labelsForbidden && by.isAgent() && (mark.To.Seal != n.Marks.Seal || mark.To.Excluded != n.Marks.Excluded):
		w.see("forbidden label", true)
		return pass.Marked{Mark: mark, Answer: pass.Answer{Kind: pass.Forbidden}}
	case w.api.recordForbidden && mark.To.Record != n.Marks.Record:
		w.see("forbidden record", true)
		return pass.Marked{Mark: mark, Answer: pass.Answer{Kind: pass.Forbidden}}
	default:
		w.logf("%s marks: %+v", by.name, mark.To)
		w.checkMarks(mark.To)
		if uncordons {
			w.history.uncordonedAt = time.Now()
		}
		n.Marks = mark.To
		n.changed(w)
	}
	result.Node = new(n.Node)
	return result
}
