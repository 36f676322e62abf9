package fleet

import (
	"cmp"
	"slices"
	"time"

	"bowout/agent/engine/turn"
	"bowout/agent/model"
	"bowout/agent/sorting"
)

// Edit is a change to one Node's marks.
type Edit struct {
	Node *model.Node
	// Apply returns the marks that the Node should have. After a conflict it is
	// applied again, to the marks that the Node has by then.
	Apply func(model.TurnMarks) model.TurnMarks
}

// Ask returns the edits that request reboots. The workers' come first, so that no control-plane
// node finds itself the only one with a need. If ordered, the nodes go in the order given.
func Ask(nodes []*model.Node, request model.RebootRequest, ordered bool) []Edit {
	nodes = WorkersFirst(nodes)
	edits := make([]Edit, len(nodes))
	request.Since = request.Since.Truncate(time.Millisecond)
	for i, n := range nodes {
		edits[i] = ask(n, request)
		if ordered {
			request.Since = request.Since.Add(time.Millisecond)
		}
	}
	return edits
}

func ask(n *model.Node, request model.RebootRequest) Edit {
	hadRequest := HasRequest(n)
	return Edit{n, func(marks model.TurnMarks) model.TurnMarks {
		switch old := model.ParseRebootRequest(marks.Request); {
		case old.Since.IsZero() && hadRequest:
			// It has been met meanwhile, and to ask again would be a second reboot.
		case old.Since.IsZero():
			marks.Request = request.Encode()
		default:
			// A new time ends the wait after a turn that was undone. Otherwise it would only cost the node its place.
			if stateOf(marks.State).Retry.After(request.Since) {
				old.Since = request.Since
			}
			old.Now, old.Named = old.Now || request.Now, old.Named || request.Named
			marks.Request = old.Encode()
		}
		return marks
	}}
}

// WorkersFirst returns the nodes with the control plane moved to the end.
func WorkersFirst(nodes []*model.Node) []*model.Node {
	place := map[bool]int{false: 0, true: 1}
	return sorting.Collect(slices.Values(nodes), func(a, b *model.Node) int {
		return cmp.Compare(place[a.Peer.ControlPlane], place[b.Peer.ControlPlane])
	})
}

// HasRequest reports whether the Node has a request that an agent would act on.
func HasRequest(n *model.Node) bool { return !model.ParseRebootRequest(n.Turn.Request).Since.IsZero() }

// Cancel removes a Node's request.
func Cancel(n *model.Node) Edit {
	return Edit{n, func(marks model.TurnMarks) model.TurnMarks {
		marks.Request = ""
		return marks
	}}
}

// Release removes the claim that the Node was read with, and no later one. The
// request goes too, or a node that never went down would take another turn.
func Release(n *model.Node) Edit {
	return Edit{n, func(marks model.TurnMarks) model.TurnMarks {
		if marks.Turn == n.Turn.Turn {
			marks = marks.WithoutTurn()
			marks.Request = ""
		}
		return marks
	}}
}

// Unable says why a node's agent is known not to reboot on request, and what to do. It is empty if it may.
func Unable(n *model.Node) string {
	const turnOn = "set reboots: on-request or correct what bowout check names, and restart the agent"
	agent, known := model.AgentOf(n)
	switch {
	case !known:
		return ""
	case !turn.Mode(agent.Settings["reboots"]).On():
		return "reboots is off there: " + turnOn
	case agent.Settings["dry-run"] == "true":
		return "its agent changes nothing: turn dry-run off, and restart the agent"
	}
	return ""
}
