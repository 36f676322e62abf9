package fleet

import (
	"cmp"
	"time"

	"bowout/agent/model"
	"bowout/agent/sorting"
)

// answerWithin is how long a request may go unanswered. An agent that runs answers within a few seconds.
const answerWithin = 30 * time.Second

// Outcome is what became of one node. The names appear in JSON output, so they never change.
type Outcome string

// The outcomes.
const (
	// Pending has a need that still stands.
	Pending  Outcome = "pending"
	Rebooted Outcome = "rebooted"
	// Cancelled lost its need with no reboot, or had its turn released.
	Cancelled Outcome = "cancelled"
	// NeedSurvived has rebooted, still has its need, and was released.
	NeedSurvived Outcome = "need-survived"
	// Skipped has an agent that will not reboot it.
	Skipped Outcome = "skipped"
	// Unanswered has a request that no agent has taken up.
	Unanswered Outcome = "unanswered"
	Deleted    Outcome = "deleted"
)

// Result is the state of one node that is followed.
type Result struct {
	Node    string  `json:"node"`
	Outcome Outcome `json:"outcome"`
	// Text is for people.
	Text   string `json:"text"`
	Reboot *Need  `json:"reboot,omitempty"`
}

// Halt is a turn that keeps all others from beginning.
type Halt struct {
	Node string `json:"node"`
	Why  string `json:"why"`
}

// Follower keeps track of some nodes until each has rebooted, or will not.
type Follower struct {
	targets []*target
	halts   []Halt
}

type target struct {
	Result
	uid string
	// bootID is the boot that has the need.
	bootID       string
	hadRequest   bool
	controlPlane bool
	rank         int64
	// unansweredSince is zero unless the node's request awaits an answer.
	unansweredSince time.Time
	// told is the last text that Observe returned, and toldStep the step that went with it.
	told     string
	toldStep model.RebootStep
}

// Add follows a node's need, as the Node now shows it.
func (f *Follower) Add(n *model.Node) {
	t := &target{Result: Result{Node: n.Name, Outcome: Pending}, uid: n.UID, bootID: n.BootID, hadRequest: HasRequest(n), controlPlane: n.Peer.ControlPlane}
	// The node may have rebooted already, and be on its way back.
	state := stateOf(n.Turn.State)
	if state.Step != "" && (!t.hadRequest || state.Requested.Equal(model.ParseRebootRequest(n.Turn.Request).Since)) {
		t.bootID = state.BootID
	}
	f.targets = append(f.targets, t)
}

// Skip lists a node that was not asked.
func (f *Follower) Skip(name, why string) {
	f.targets = append(f.targets, &target{Result: Result{Node: name, Outcome: Skipped, Text: "not asked, since " + why}})
}

// Observe takes all of the cluster's Nodes, and returns the results that have changed in a way worth telling.
func (f *Follower) Observe(nodes []model.LabelledNode, now time.Time) (changed []Result) {
	needs, byName := Needs(nodes, now), make(map[string]*model.Node, len(nodes))
	f.halts = nil
	for _, n := range nodes {
		byName[n.Name] = n.Node
		if need := needs[n.Name]; need != nil && need.Halt != "" {
			f.halts = append(f.halts, Halt{n.Name, need.Halt})
		}
	}
	sorting.By(f.halts, func(a, b Halt) int { return cmp.Compare(a.Node, b.Node) })
	var first *target
	for _, t := range f.targets {
		// An agent may yet start while the others are followed.
		if t.Outcome == Pending || t.Outcome == Unanswered {
			t.observe(byName[t.Node], needs[t.Node], now)
		}
		if t.step() == model.StepQueued && (first == nil || t.goesBefore(first)) {
			first = t
		}
	}
	for _, t := range f.targets {
		// Every turn changes what all the queued nodes wait for, so only the first of them tells.
		result := t.Result
		if t.step() == model.StepQueued && t != first {
			if t.toldStep == model.StepQueued {
				continue
			}
			result.Text = string(model.StepQueued)
		}
		if result.Text != t.told {
			t.told, t.toldStep = result.Text, t.step()
			changed = append(changed, result)
		}
	}
	return changed
}

func (t *target) step() model.RebootStep {
	if t.Outcome != Pending || t.Reboot == nil {
		return ""
	}
	return t.Reboot.Step
}

func (t *target) goesBefore(other *target) bool {
	if t.controlPlane != other.controlPlane {
		return other.controlPlane
	}
	return t.rank < other.rank
}

func (t *target) observe(n *model.Node, need *Need, now time.Time) {
	if n == nil || n.UID != t.uid {
		t.Reboot, t.Outcome, t.Text = nil, Deleted, "its Node was deleted, and the request with it: ask again if it has come back"
		return
	}
	if need == nil || need.Step != Requested {
		t.unansweredSince = time.Time{}
	} else if t.unansweredSince.IsZero() {
		t.unansweredSince = now
	}
	t.Reboot, t.rank = need, model.NewPeer(n.Peer, n.Turn).Rank
	t.Outcome, t.Text = t.judge(n, need, now)
}

func (t *target) judge(n *model.Node, need *Need, now time.Time) (Outcome, string) {
	requestGone := need != nil && need.Requested.IsZero()
	switch {
	case need != nil && need.HasTurn:
		return Pending, need.Progress()
	case need != nil && need.Step == Released:
		return Cancelled, "its turn was released before it had ended"
	case requestGone && need.Step == model.StepFailed && n.BootID != t.bootID:
		return NeedSurvived, "rebooted, and " + need.Need + " is still there: find out what writes it"
	case (need == nil || requestGone && t.hadRequest) && n.BootID != t.bootID:
		return Rebooted, "rebooted"
	case need == nil || requestGone && t.hadRequest:
		return Cancelled, "cancelled, with no reboot"
	}
	stands := ""
	if !requestGone {
		stands = ". The request stands until bowout reboot --cancel " + n.Name
	}
	if why := Unable(n); why != "" {
		return Skipped, "will not reboot, since " + why + stands
	}
	if need.Step == Requested && now.Sub(t.unansweredSince) >= answerWithin {
		return Unanswered, "no agent has answered in " + answerWithin.String() + ": run bowout check on the node" + stands
	}
	return Pending, need.Progress()
}

// Results returns the state of each node, in the order in which they were added.
func (f *Follower) Results() []Result {
	results := make([]Result, len(f.targets))
	for i, t := range f.targets {
		results[i] = t.Result
	}
	return results
}

// With names the nodes that have an outcome.
func (f *Follower) With(outcome Outcome) (names []string) {
	for _, t := range f.targets {
		if t.Outcome == outcome {
			names = append(names, t.Node)
		}
	}
	return names
}

// Halts are those of the whole cluster, as last observed.
func (f *Follower) Halts() []Halt { return f.halts }
