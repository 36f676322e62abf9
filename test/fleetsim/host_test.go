package fleetsim

import (
	"fmt"
	"slices"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/engine/turn"
	"bowout/agent/model"
)

// host is one machine, with its Node and its pods.
type host struct {
	*world
	facts    model.PeerFacts
	settings turn.Settings
	slots    int

	// agentless takes no turns, and is only cordoned when someone reboots it.
	agentless                                   bool
	neverReturns, needSurvives, deletedWhileOff bool
	// reboots is true if the host gets a need of a reboot at some time.
	reboots                 bool
	budgetOpens, checksPass time.Time

	object   *model.Node
	peer     model.Peer
	bootID   string
	boots    int
	sentinel pass.SentinelSeen
	shutdown *pass.Shutdown
	// sick is true while the Node has the condition that drains it.
	sick bool
	// stuck is true while the host stays off for want of an operator.
	stuck    bool
	workload *model.Pod
	daemon   *model.Pod
	job      *model.Pod
	// db and update are nil on a host that has none.
	db     *member
	update *update
	agent  *process

	books
}

func (h *host) log(format string, args ...any) {
	h.trace = append(h.trace, fmt.Sprintf("%12s %s: ", h.now.Sub(h.start).Round(time.Millisecond), h.facts.Name)+fmt.Sprintf(format, args...))
}

func (h *host) register() {
	h.object = &model.Node{Name: h.facts.Name, UID: fmt.Sprint("uid-", h.version), ControlPlane: h.facts.ControlPlane}
	h.change(func(*model.Node) {})
}

// change stores a new version of the Node, and tells all who watch.
func (h *host) change(edit func(*model.Node)) {
	if h.object == nil {
		return
	}
	before, n := h.peer, *h.object
	edit(&n)
	h.version++
	n.Version, n.Peer = h.version, h.facts
	n.Peer.Ready, n.Peer.Cordoned, n.Peer.Parked = n.Ready(), n.Marks.Cordoned, false
	facts := n.Peer
	facts.Parked = h.facts.Parked
	h.object, h.peer = &n, model.NewPeer(facts, n.Turn)
	h.keepBooks(before)
	h.publish()
	h.startMember()
}

func (h *host) publish() {
	if h.agent != nil {
		h.agent.watchNode(pass.NodeSeen{Node: h.object})
	}
	for _, other := range h.hosts {
		if other.agent != nil {
			other.agent.watchQueue()
			other.agent.watchSlots()
		}
	}
}

func (h *host) reportReady(n *model.Node, ready bool) {
	status := map[bool]string{true: "True", false: "Unknown"}[ready]
	n.Conditions = []model.StatusCondition{{Type: "Ready", Status: status, Heartbeat: h.now}, h.sickness()}
	if ready {
		n.BootID = h.bootID
	}
}

func (h *host) sickness() model.StatusCondition {
	return model.StatusCondition{Type: sickness, Status: map[bool]string{true: "True", false: "False"}[h.sick]}
}

func (h *host) setSick(sick bool) {
	h.log("is sick: %t", sick)
	h.sick = sick
	h.change(func(n *model.Node) { n.Conditions = []model.StatusCondition{n.Condition("Ready"), h.sickness()} })
}

// fallSick lasts until a while after the node is cordoned, unless it passes by itself.
func (h *host) fallSick() {
	if h.workload == nil && !h.reboots {
		h.workload = h.pod("web", "ReplicaSet")
		h.workload.UID += h.now.String()
		h.agent.deliver(0, pass.PodSeen{Pod: h.workload})
	}
	h.setSick(true)
	if h.chance(0.3) {
		h.after(h.upTo(pick(h.world, time.Second, time.Minute)), func() { h.setSick(false) })
	}
	h.mendOnceCordoned()
}

func (h *host) mendOnceCordoned() {
	h.after(h.upTo(5*time.Minute), func() {
		if h.object != nil && h.object.Marks.Cordoned {
			h.setSick(false)
		} else if h.sick {
			h.mendOnceCordoned()
		}
	})
}

// peersFor lists the Nodes that a kind of claim is judged by.
func (w *world) peersFor(kind pass.ClaimKind) []model.Peer {
	return slices.DeleteFunc(w.peers(), func(p model.Peer) bool { return kind == pass.ForSlot && p.Token == "" })
}

func (w *world) peers() (peers []model.Peer) {
	for _, h := range w.hosts {
		if h.object != nil {
			peers = append(peers, h.peer)
		}
	}
	return peers
}

func (h *host) pod(name, kind string) *model.Pod {
	return &model.Pod{UID: name + h.bootID, Namespace: "default", Name: name, Node: h.facts.Name, Ready: true, Created: h.now,
		Owner: model.Owner{Kind: kind, Name: name}, Grace: 30 * time.Second}
}

func (h *host) pods() (pods []*model.Pod) {
	for _, pod := range []*model.Pod{h.workload, h.daemon, h.job} {
		if pod != nil {
			pods = append(pods, pod)
		}
	}
	if h.db != nil && h.db.pod != nil {
		pods = append(pods, h.db.pod)
	}
	return pods
}

func (h *host) boot() {
	h.boots++
	h.bootID, h.shutdown = fmt.Sprint(h.facts.Name, "-boot-", h.boots), nil
	h.workload, h.daemon = nil, h.pod("logs", "DaemonSet")
	if h.boots == 1 {
		h.workload = h.pod("web", "ReplicaSet")
	}
	if !h.agentless {
		h.startAgent()
	}
}

func (h *host) touchSentinel() {
	h.log("needs a reboot")
	h.sentinel, h.owed = pass.SentinelSeen{Path: "/run/reboot-required", Modified: h.now}, true
	if h.agent != nil {
		h.agent.deliver(h.upTo(2*time.Second), h.sentinel)
	}
}

func (h *host) request() {
	h.log("is asked to reboot")
	h.owed = true
	h.change(func(n *model.Node) { n.Turn.Request = model.RebootRequest{Since: h.now}.Encode() })
}

// release is an operator's word to go on without the node.
func (h *host) release() {
	h.change(func(n *model.Node) { n.Turn = n.Turn.WithoutTurn() })
}

func (h *host) pauseForAWhile() {
	h.change(func(n *model.Node) { n.Turn.Paused = "true" })
	h.after(h.upTo(20*time.Minute), func() { h.change(func(n *model.Node) { n.Turn.Paused = "" }) })
}

// failForAWhile takes the node out for a reason that has nothing to do with bowout.
func (h *host) failForAWhile() {
	if h.agent == nil || h.shutdown != nil {
		return
	}
	boot := h.bootID
	h.log("turns NotReady")
	h.change(func(n *model.Node) { h.reportReady(n, false) })
	h.after(h.upTo(20*time.Minute), func() {
		if h.bootID == boot {
			h.change(func(n *model.Node) { h.reportReady(n, true) })
		}
	})
}

func (h *host) rebootByHand() {
	h.log("is rebooted by hand")
	h.change(func(n *model.Node) { n.Marks.Cordoned = true })
	h.after(h.upTo(5*time.Minute), func() { h.change(func(n *model.Node) { n.Marks.Cordoned = false }) })
}

// cordonForAWhile is someone who begins to work on a node that is in service.
func (h *host) cordonForAWhile() {
	if h.object == nil || h.object.Marks.Cordoned || h.shutdown != nil {
		return
	}
	h.log("is cordoned by hand")
	h.reached["someone else's cordon at the step "+string(h.peer.Step)]++
	h.inUse = true
	h.change(func(n *model.Node) { n.Marks.Cordoned = true })
	h.after(h.upTo(30*time.Minute), func() {
		h.inUse = false
		h.change(func(n *model.Node) { n.Marks.Cordoned = false })
	})
}

// join adds a Node, which may take long to be Ready, or never be.
func (w *world) join(h *host) {
	h.log("joins")
	w.reached["a node that joins"]++
	w.hosts, h.facts.Joining = append(w.hosts, h), true
	h.register()
	if w.chance(0.7) {
		w.after(w.upTo(15*time.Minute), func() {
			h.facts.Joining = false
			h.boot()
			h.change(func(n *model.Node) { h.reportReady(n, true) })
		})
	}
}

func (h *host) hostSeen() pass.HostSeen {
	return pass.HostSeen{Host: pass.Host{Locked: true, Known: true, Shutdown: h.shutdown}}
}

func (h *host) beginShutdown() {
	if h.shutdown != nil {
		return
	}
	h.log("logind begins the reboot")
	h.judgeReboot()
	h.shutdown = &pass.Shutdown{Action: "reboot", Since: h.now, Deadline: h.now.Add(time.Minute)}
	h.agent.deliver(time.Millisecond, h.hostSeen())
	h.releaseAt(h.shutdown.Deadline)
}

func (h *host) releaseAt(at time.Time) {
	shutdown := h.shutdown
	h.after(max(0, at.Sub(h.now)), func() {
		if h.shutdown == shutdown && h.bootID != "" {
			h.powerOff()
		}
	})
}

func (h *host) powerOff() {
	h.log("is off")
	h.agent, h.bootID, h.job = nil, "", nil
	h.stopMember()
	if h.update != nil {
		h.update.last = pass.Hook{}
	}
	if !h.needSurvives {
		h.sentinel = pass.SentinelSeen{}
	}
	h.after(40*time.Second, func() {
		if h.bootID == "" {
			h.change(func(n *model.Node) { h.reportReady(n, false) })
		}
	})
	// A need that outlives both the boot and the Node has no record left, so it is a new need.
	if h.deletedWhileOff && !h.needSurvives {
		h.log("its Node is deleted")
		h.reached["a Node deleted in its turn"]++
		h.object, h.taken, h.takenSick, h.memberTaken = nil, false, false, false
		h.publish()
	}
	if h.stuck = h.neverReturns; h.stuck {
		h.reached["a node that does not return"]++
	} else {
		h.after(10*time.Second+h.upTo(2*time.Minute), h.comeBack)
	}
}

func (h *host) comeBack() {
	h.log("boots")
	h.boot()
	h.after(h.upTo(20*time.Second), func() {
		if h.object == nil {
			h.register()
		}
		h.change(func(n *model.Node) { h.reportReady(n, true) })
	})
}
