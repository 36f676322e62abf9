package fleet

import (
	"cmp"
	"encoding/json"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"bowout/agent/engine/turn"
	"bowout/agent/model"
	"bowout/agent/sorting"
	"bowout/agent/text"
	"bowout/agent/when"
)

// The steps that an operator's write begins, and that last until the agent has seen it.
const (
	Requested model.RebootStep = "requested"
	Released  model.RebootStep = "released"
)

// Need is a node's need of a reboot, and how far it has come.
type Need struct {
	// Step is empty for a claim whose state cannot be read.
	Step model.RebootStep `json:"step"`
	// Need is the sentinel file, or "requested".
	Need  string    `json:"need"`
	Since time.Time `json:"since,omitzero"`
	// Requested is the time of the Node's request, and Now is true if that skips the window.
	Requested time.Time `json:"requested,omitzero"`
	Now       bool      `json:"now,omitempty"`
	HasTurn   bool      `json:"hasTurn,omitempty"`
	// Waiting completes "waiting for ...". Rule is set if that is other nodes.
	Waiting string    `json:"waiting,omitempty"`
	Rule    turn.Rule `json:"rule,omitempty"`
	Opens   time.Time `json:"opens,omitzero"`
	Due     time.Time `json:"due,omitzero"`
	// Tries counts the turns that were undone, and Undone says why the last one was.
	Tries  int    `json:"tries,omitempty"`
	Undone string `json:"undone,omitempty"`
	// Halt says why the node's turn keeps all others from beginning, if it does.
	Halt string `json:"halt,omitempty"`
}

// stateOf is model.ParseRebootState without the fields of a newer agent. To gather those is most of its cost, and no command writes a state.
func stateOf(text string) (state model.RebootState) {
	if text == "" || json.Unmarshal([]byte(text), &state) != nil {
		return model.RebootState{}
	}
	return state
}

// NeedOf returns what one Node says of its need, or nil if it has none. What a
// queued node waits for takes the other Nodes to tell, so it is left out.
func NeedOf(n *model.Node, now time.Time) *Need {
	marks := n.Turn
	if marks.State == "" && marks.Request == "" && marks.Turn == "" {
		return nil
	}
	state, request, peer := stateOf(marks.State), model.ParseRebootRequest(marks.Request), model.NewPeer(n.Peer, marks)
	need := &Need{
		Step: state.Step, Need: state.Need, Since: state.Since, Requested: request.Since, Now: request.Now,
		HasTurn: peer.HasTurn(), Waiting: state.Waiting, Opens: state.Opens, Due: state.Due, Tries: state.Tries, Undone: state.Undone,
	}
	switch {
	case state.Step == "" && need.HasTurn:
		need.Waiting = "the label " + model.TurnLabel + " to be removed, since no agent's state goes with it"
	case state.Step == "" && request.Since.IsZero():
		return nil
	case peer.Halts(now):
		need.Halt = haltText(n, state)
	case !need.HasTurn && !request.Since.IsZero() && !request.Since.Equal(state.Requested):
		*need = Need{
			Step: Requested, Need: cmp.Or(state.Need, string(Requested)), Since: when.Soonest(state.Since, request.Since),
			Requested: request.Since, Now: request.Now, Waiting: "its agent to answer",
		}
	case !need.HasTurn && state.Token != "":
		need.Step, need.Due, need.Waiting = Released, time.Time{}, "its agent to tidy up"
	case !state.Expires.IsZero() && now.After(state.Expires.Add(clockSkew)):
		need.Waiting = "its agent, which has fallen silent: run bowout check on the node"
	case state.Step == model.StepRebooting:
		need.Waiting = cmp.Or(need.Waiting, "the node to come back")
	}
	return need
}

func haltText(n *model.Node, state model.RebootState) string {
	due := text.Clock(state.Due)
	switch {
	case state.Step == model.StepFailed:
		return state.Failure()
	case state.Step == model.StepClaimed || state.Step == model.StepDraining:
		return "its drain was to be over by " + due + ", and its agent has not ended it"
	case state.Step == model.StepUndoing:
		return "its drain was undone, all was to have recovered by " + due + ", and it waits for " + state.Waiting
	case n.BootID == state.BootID:
		return "it was to be back by " + due + ", and has not reported a new boot"
	case !n.Ready():
		return "it was to be back by " + due + ", and is not Ready"
	}
	return "it was to be back by " + due + ", and waits for " + cmp.Or(state.Waiting, "its agent to end the turn")
}

// Needs returns the need of each Node that has one, by name. The Nodes must be all of the cluster's.
func Needs(nodes []model.LabelledNode, now time.Time) map[string]*Need {
	needs := map[string]*Need{}
	// queued has the places in nodes, by how their agents read the fleet.
	queued := map[reading][]int{}
	for i, n := range nodes {
		need := NeedOf(n.Node, now)
		if need == nil {
			continue
		}
		needs[n.Name] = need
		if need.Step == model.StepQueued && need.Waiting == "" {
			state := stateOf(n.Turn.State)
			by := reading{state.Parked, state.ZoneLabel}
			queued[by] = append(queued[by], i)
		}
	}
	for by, places := range queued {
		peers := peersOf(nodes, by)
		sorting.By(places, func(a, b int) int {
			return cmp.Or(cmp.Compare(peers[a].Rank, peers[b].Rank), cmp.Compare(peers[a].Name, peers[b].Name))
		})
		judge := queueJudge{turn.NewFleet(peers, now), now, map[likeness]turn.Wait{}}
		for _, i := range places {
			wait := judge.wait(peers[i])
			needs[peers[i].Name].Rule, needs[peers[i].Name].Waiting = wait.Rule, wait.Text
		}
	}
	return needs
}

// reading is an agent's parked-nodes and reboot-zone-label, by which it judges the fleet.
type reading struct{ parked, zoneLabel string }

func peersOf(nodes []model.LabelledNode, by reading) []model.Peer {
	parked, err := labels.Parse(by.parked)
	if err != nil || parked.Empty() {
		parked = labels.Nothing()
	}
	peers := make([]model.Peer, len(nodes))
	for i, n := range nodes {
		facts := n.Peer
		facts.Parked = parked.Matches(labels.Set(n.Labels))
		if by.zoneLabel != "" {
			facts.Zone = model.ZoneOf(n.Labels, by.zoneLabel)
		}
		peers[i] = model.NewPeer(facts, n.Turn)
	}
	return peers
}

// likeness is all that the rules read of a worker that is in service, but for its rank.
type likeness struct {
	zone  string
	limit model.Limit
}

func likenessOf(p model.Peer) likeness { return likeness{p.Zone, p.Limit} }

// isLikeOthers reports whether a likeness is all that the rules read of a node.
func isLikeOthers(p model.Peer) bool { return !p.ControlPlane && p.Out() == "" }

// queueJudge asks the rules once for all the nodes that are alike, since one
// answer can take a pass over the fleet. It must be asked in order of rank.
type queueJudge struct {
	fleet turn.Fleet
	now   time.Time
	known map[likeness]turn.Wait
}

func (j queueJudge) wait(p model.Peer) turn.Wait {
	if !isLikeOthers(p) {
		return j.fleet.Wait(p)
	}
	like := likenessOf(p)
	wait, ok := j.known[like]
	if ok {
		return wait
	}
	switch wait = j.fleet.Wait(p); {
	case wait.Rule != "":
		j.known[like] = wait
	case p.InQueue(j.now):
		j.known[like] = turn.Behind(p.Name)
	}
	return wait
}

// IsDue reports whether a reboot is still to come or to finish. None is once a turn has been released.
func (n *Need) IsDue() bool {
	return n != nil && (n.HasTurn || n.Step != Released && n.Step != model.StepFailed)
}

// Progress is the step, what it waits for and for how long, as one phrase.
func (n *Need) Progress() string {
	switch {
	case !n.HasTurn || n.Halt != "" || n.Due.IsZero():
		return n.stepText()
	case n.Step == model.StepClaimed || n.Step == model.StepDraining:
		return n.stepText() + "; the turn gives up at " + text.Clock(n.Due)
	}
	return n.stepText() + "; a halt unless over by " + text.Clock(n.Due)
}

func (n *Need) stepText() string {
	step := string(n.Step)
	switch {
	case n.Halt != "":
		return "halted: " + n.Halt
	case n.Step == "" || n.Step == model.StepWaiting:
		return "waiting for " + cmp.Or(n.Waiting, "its agent")
	case n.Step == Requested:
		return step
	case n.Waiting != "":
		return step + ", waiting for " + n.Waiting
	case n.Step == model.StepQueued:
		return "queued, and next"
	}
	return step
}
