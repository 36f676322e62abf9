package fleetsim

import (
	"fmt"
	"slices"
	"time"

	"bowout/agent/engine"
	"bowout/agent/engine/cause"
	"bowout/agent/engine/pass"
	"bowout/agent/engine/plan"
	"bowout/agent/model"
	"bowout/agent/when"
)

// process is one life of a host's agent: the real engine, with the model for its adapters.
type process struct {
	*host
	engine *engine.Engine
	wake   time.Time
	follow pass.FollowQueue
	// watched is the Node that is watched for the queue, which is empty for all of them.
	watched *string
	// slotWatches counts the watches of the slots. followsSlots is true while the last one runs.
	slotWatches  int
	followsSlots bool
	// nodeSeen, queueSeen and slotsSeen are when each watch has caught up, since a watch keeps its order.
	nodeSeen, queueSeen, slotsSeen time.Time
}

func (h *host) startAgent() {
	p := &process{host: h, engine: engine.New(engine.Options{
		HookTimeout: map[bool]time.Duration{true: time.Minute}[h.update != nil],
		Policy:      plan.Policy{Budgets: model.UntilDeadline}, Window: time.Minute, BootID: h.bootID, Reboots: h.settings, Seed: h.Uint64(),
		Conditions: []cause.ConditionRule{{Type: sickness, Status: "True"}}, Slots: h.slots,
	}, h.now)}
	h.agent = p
	h.after(0, func() {
		p.step(h.hostSeen(), h.sentinel, pass.FeedsChosen{}, pass.GracesRecalled{}, pass.CordonRecalled{},
			pass.Identified{Node: h.facts.Name, Kubelet: true}, pass.NodeSeen{Node: h.object, Listed: true}, pass.PodsListed{Pods: h.pods()})
	})
}

func (p *process) deliver(after time.Duration, event pass.Event) {
	if p != nil {
		p.after(after, func() { p.step(event) })
	}
}

func (p *process) step(events ...pass.Event) {
	if p.agent != p {
		return
	}
	for _, event := range events {
		p.engine.Apply(event, p.now)
	}
	decision := p.engine.Decide(p.now)
	for _, note := range decision.Notes {
		p.log("says: %s", note.Text)
	}
	for _, effect := range decision.Effects {
		p.serve(effect)
	}
	if len(decision.Effects) > 0 && p.faulty(p.crashRate) {
		p.crash()
		return
	}
	if wake := decision.Wake; !wake.IsZero() && (wake.Before(p.wake) || !p.wake.After(p.now)) {
		p.wake = wake
		p.after(wake.Sub(p.now), func() {
			if p.wake.Equal(wake) {
				p.step()
			}
		})
	}
}

func (p *process) crash() {
	h, boot := p.host, p.bootID
	h.log("the agent dies")
	if h.object != nil {
		h.reached["a crash at the step "+string(model.ParseRebootState(h.object.Turn.State).Step)]++
	}
	if h.object != nil && h.peer.Slot.Exists() {
		h.reached[fmt.Sprint("a crash with a slot admitted: ", h.peer.Slot.Admitted)]++
	}
	h.agent = nil
	h.after(h.upTo(pick(h.world, time.Second, time.Second, 3*time.Minute)), func() {
		if h.bootID == boot {
			h.startAgent()
		}
	})
}

func (p *process) latency() time.Duration { return p.upTo(50 * time.Millisecond) }

func (p *process) behind(last *time.Time) time.Duration {
	lag := p.latency()
	if p.faulty(0.3) {
		lag = p.upTo(p.lag)
	}
	*last = when.Later(*last, p.now.Add(lag))
	return last.Sub(p.now)
}

func (p *process) watchNode(seen pass.NodeSeen) { p.deliver(p.behind(&p.nodeSeen), seen) }

func (p *process) watchQueue() {
	follow, peers := p.follow, p.peers()
	i := slices.IndexFunc(peers, func(peer model.Peer) bool { return peer.Name == p.facts.Name })
	if follow.Rank == 0 || i < 0 {
		return
	}
	self, seen := peers[i], pass.QueueSeen{Peers: peers}
	self.Rank = follow.Rank
	if ahead := model.NearestPeer(peers, self, p.now); ahead.Name != "" {
		seen = pass.QueueSeen{Behind: ahead.Name}
	}
	if p.watched == nil || *p.watched != seen.Behind {
		p.watched, p.requests = &seen.Behind, p.requests+3 // its own Node, a list and a watch
	}
	p.after(p.behind(&p.queueSeen), func() {
		if p.follow == follow {
			p.step(seen)
		}
	})
}

func (p *process) watchSlots() {
	if !p.followsSlots {
		return
	}
	watch, seen := p.slotWatches, pass.QueueSeen{For: pass.ForSlot, Peers: p.peersFor(pass.ForSlot)}
	p.after(p.behind(&p.slotsSeen), func() {
		if p.slotWatches == watch {
			p.step(seen)
		}
	})
}

// write sends a request that may be lost, may lose its answer, or may land long after the agent has given up on it.
func (p *process) write(land func() pass.Event, failure pass.Event) {
	p.requests++
	if !p.faulty(p.faultRate) {
		p.after(p.latency(), func() { p.deliver(p.latency(), land()) })
		return
	}
	p.deliver(p.upTo(5*time.Second), failure)
	if p.chance(0.7) {
		p.after(p.upTo(pick(p.world, time.Second, 2*time.Minute)), func() { land() })
	}
}

func (p *process) serve(effect pass.Effect) {
	if answer := p.answerAboutWorkloads(effect); answer != nil {
		p.requests++
		p.deliver(p.latency(), answer)
	}
	p.serveHooks(effect)
	switch e := effect.(type) {
	case pass.WriteTurn:
		p.write(func() pass.Event { return p.writeTurn(e) }, pass.TurnWritten{For: e.For, Problem: "no answer"})
	case pass.Mark:
		p.write(func() pass.Event { return p.mark(e) }, pass.Marked{Mark: e, Answer: pass.Answer{Kind: pass.Unreachable}})
	case pass.ListPeers:
		p.requests++
		if p.faulty(p.faultRate) {
			p.deliver(p.upTo(5*time.Second), pass.PeersListed{For: e.For, Problem: "no answer"})
		} else {
			p.after(p.latency(), func() { p.deliver(p.upTo(time.Second), pass.PeersListed{For: e.For, Peers: p.peersFor(e.For)}) })
		}
	case pass.FollowQueue:
		if e.For == pass.ForSlot {
			p.slotWatches, p.followsSlots = p.slotWatches+1, e.Rank != 0
			p.watchSlots()
		} else {
			p.follow, p.watched = e, nil
			p.watchQueue()
		}
	case pass.RunCheckHooks:
		p.deliver(p.upTo(3*time.Second), pass.CheckHooksRan{Refusal: map[bool]string{true: "the check hook"}[p.now.Before(p.checksPass)]})
	case pass.Reboot:
		p.deliver(p.latency(), pass.RebootAnswered{DryRun: e.DryRun})
		if !e.DryRun {
			p.beginShutdown()
		}
	case pass.Release:
		p.releaseAt(e.At)
	case pass.Reconnect:
		p.after(p.latency(), func() { p.step(pass.PodsListed{Pods: p.pods()}) })
	case pass.CountNodes:
		p.deliver(p.latency(), pass.NodesCounted{Only: len(p.peers()) == 1})
	case pass.Stop:
		answer, latency := p.evict(e), p.latency()
		if answer.Kind == pass.BudgetClosed {
			latency += 20 * time.Second // to spend the run on turns, and not on retries
		}
		p.deliver(latency, pass.Answered{Stop: e, Answer: answer})
	}
}

func (h *host) writeTurn(write pass.WriteTurn) pass.TurnWritten {
	if h.object == nil || h.object.UID != write.From.UID || h.object.Turn != write.From.Turn {
		return pass.TurnWritten{For: write.For, Problem: "the test of the patch failed"}
	}
	h.change(func(n *model.Node) { n.Turn = write.To })
	return pass.TurnWritten{For: write.For, Node: h.object}
}

func (h *host) mark(mark pass.Mark) pass.Marked {
	switch {
	case h.object == nil:
		return pass.Marked{Mark: mark, Answer: pass.Answer{Kind: pass.NotFound}}
	case h.object.UID != mark.From.UID || h.object.Marks != mark.From.Marks:
		return pass.Marked{Mark: mark, Node: h.object, Answer: pass.Answer{Kind: pass.Replaced}}
	}
	h.change(func(n *model.Node) { n.Marks = mark.To })
	return pass.Marked{Mark: mark, Node: h.object, Answer: pass.Answer{Kind: pass.Accepted}}
}

func (h *host) evict(stop pass.Stop) pass.Answer {
	pod := &h.daemon
	switch stop.Name {
	case "web":
		pod = &h.workload
	case "job":
		pod = &h.job
	case "db":
		pod = &h.db.pod
	}
	switch {
	case *pod == nil:
		return pass.Answer{Kind: pass.NotFound}
	case pod == &h.workload && h.now.Before(h.budgetOpens) && !h.alone:
		if stop.Delete {
			h.fail("%s overrode a budget", h.facts.Name)
		}
		return pass.Answer{Kind: pass.BudgetClosed, Budget: "default/web"}
	}
	h.judgeEviction(stop.Name)
	if stop.Name == "db" {
		h.stopMember()
	}
	*pod = nil
	h.after(h.upTo(500*time.Millisecond), func() { h.agent.deliver(0, pass.PodGone{UID: stop.UID}) })
	return pass.Answer{Kind: pass.Accepted}
}
