package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"bowout/agent"
	"bowout/agent/engine/cause"
	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/problem"
)

// api is the API server's health, and what the credentials allow.
type api struct {
	kubelet, onlyNode, sealPolicy bool
	down, labelsForbidden         bool
	downSince                     time.Time
	// stall is a time in which requests to stop a pod are held up.
	stall span
	// balanced is true if the cluster has a Service of type LoadBalancer.
	balanced bool
	// recordForbidden refuses any change to the record, as when the annotations are full.
	recordForbidden bool
	// skew is how far its clock is ahead of the host's.
	skew time.Duration
	// errors is the share of requests that fail, and latency the most seconds that one way takes.
	errors, latency float64
}

// process is one run of the agent or of a command: its connection to the model.
type process struct {
	w       *world
	name    string
	manual  *cause.ManualDrain
	restore bool
	cancel  context.CancelFunc
	dead    bool

	report  func(pass.Event)
	budgets func(pass.Event)
	host    func(pass.Host)
	feed    func(pass.Feed)
	// session counts the watches. Events still queued for an earlier watch are dropped.
	session   int
	watching  bool
	lastEvent time.Time
	// heardAt is when the process last had an event from its watch, or a request accepted.
	heardAt time.Time
	// spokenToAt is when its watch last showed that the API server answers.
	spokenToAt time.Time
	// sawCordon is true if the Node was cordoned when its watch last showed it.
	sawCordon bool

	// toldOf is when each pod first reached the process, by UID.
	toldOf map[string]time.Time
	// toldStopping is when it had heard all that shows the kubelet to be stopping a pod.
	toldStopping map[string]time.Time
	// sawGoodAt is when its watch last showed the condition as good.
	sawGoodAt time.Time
	// passed holds the pods whose dry run has passed.
	passed  map[string]bool
	streaks map[string]streak
	// endedAt is the end of the last drain that it reported. Only its loop uses it.
	endedAt time.Time
}

func (p *process) isAgent() bool { return p.manual == nil && !p.restore }

// cutOff reports whether the process has no way to the API server.
func (p *process) cutOff() bool {
	k := &p.w.kubelet
	return p.w.api.down || p.isAgent() && k.stopped && k.costs.API
}

func (w *world) newProcess(name string) (*process, context.Context) {
	ctx, cancel := context.WithCancel(context.Background())
	p := &process{w: w, name: name, cancel: cancel, toldOf: map[string]time.Time{}, streaks: map[string]streak{},
		toldStopping: map[string]time.Time{}, passed: map[string]bool{}}
	w.processes = append(w.processes, p)
	return p, ctx
}

func (p *process) kill() {
	p.dead, p.watching = true, false
	p.cancel()
}

// submit drops what a killed process does while its goroutines wind down.
func (p *process) submit(key string, begin func()) {
	p.w.submit(p.name+key, func() {
		if !p.dead {
			begin()
		}
	})
}

func (w *world) delay() time.Duration { return w.between(0.001, w.api.latency) }

func (w *world) setAPIDown(down bool) {
	w.logf("the API server is down: %t", down)
	if down && !w.api.down {
		w.api.downSince = time.Now()
	}
	w.api.down = down
	w.seen["outage in a shutdown"] = w.seen["outage in a shutdown"] || w.host.shutdown != nil
	for _, p := range w.processes {
		if down && p.watching {
			p.relist()
		}
	}
}

func (w *world) broadcast(event pass.Event) {
	for _, p := range w.processes {
		p.deliver(event)
	}
}

// deliver sends an event down the watch: late, but in order.
func (p *process) deliver(event pass.Event) {
	if !p.watching {
		return
	}
	at, session := time.Now().Add(p.w.delay()), p.session
	if at.After(p.lastEvent) {
		p.lastEvent = at
	}
	p.w.after(time.Until(p.lastEvent), func() {
		if p.session == session && !p.dead {
			p.noteEvent(event)
			p.report(event)
		}
	})
}

func (p *process) noteEvent(event pass.Event) {
	p.heardAt = time.Now()
	var pods []*model.Pod
	switch e := event.(type) {
	case pass.NodeSeen:
		p.sawCordon, p.spokenToAt = e.Node.Marks.Cordoned, time.Now()
		if e.Node.Condition("KernelDeadlock").Status == "False" {
			p.sawGoodAt = time.Now()
		}
	case pass.PodsListed:
		pods, p.spokenToAt = e.Pods, time.Now()
	case pass.PodSeen:
		pods, p.spokenToAt = append(pods, e.Pod), time.Now()
	}
	for _, pod := range pods {
		if pod.Terminating() && (p.w.kubelet.old || pod.ObservedGeneration == pod.Generation) {
			p.toldStopping[pod.UID] = cmp.Or(p.toldStopping[pod.UID], time.Now())
		}
		if p.toldOf[pod.UID].IsZero() {
			p.toldOf[pod.UID] = time.Now()
		}
	}
}

func (p *process) relist() {
	w := p.w
	p.session++
	p.watching, p.lastEvent = false, time.Time{}
	session := p.session
	w.after(w.delay(), func() {
		switch {
		case p.session != session || p.dead:
		case p.cutOff() || w.chance(w.api.errors):
			p.report(pass.ClusterLost{Problem: problem.Fail(problem.ClusterLost, "no answer", "")})
			w.after(w.between(0.2, 3), func() {
				if p.session == session {
					p.relist()
				}
			})
		default:
			var pods []*model.Pod
			for _, pod := range w.pods {
				if !pod.gone {
					pods = append(pods, pod.object(w))
				}
			}
			p.watching = true
			p.deliver(pass.Identified{Node: nodeName, Kubelet: w.api.kubelet && p.manual == nil})
			p.deliver(pass.NodeSeen{Node: new(w.node.Node), Listed: true})
			p.deliver(pass.PodsListed{Pods: pods})
		}
	})
}

// request is one round trip. It can fail on the way there, at the server, or on the way back.
func request[T any](ctx context.Context, p *process, key string, sent func(), serve func() T, failed func(pass.AnswerKind) T) T {
	w := p.w
	return blockingCall(ctx, &w.scheduler, p.name+key, func(reply func(T)) {
		if p.dead {
			return
		}
		if sent != nil {
			sent()
		}
		w.after(w.delay(), func() {
			var result T
			switch {
			case p.cutOff():
				result = failed(pass.Unreachable)
			case w.chance(w.api.errors):
				result = failed(oneOf(&w.scheduler, pass.ServerError, pass.Overloaded))
			default:
				if result = serve(); w.chance(w.api.errors / 3) {
					result = failed(pass.Unreachable)
				}
			}
			w.checkBackoff(p, key, answerKind(result))
			w.after(w.delay(), func() {
				if answerKind(result) == pass.Accepted {
					p.heardAt = time.Now()
				}
				reply(result)
			})
		})
	})
}

func (w *world) failure(kind pass.AnswerKind) pass.Answer {
	if kind == pass.Overloaded && w.chance(0.1) {
		return pass.Answer{Kind: kind, RetryAfter: time.Hour}
	}
	return pass.Answer{Kind: kind}
}

// answerKind is empty for the requests that are not retried until they succeed.
func answerKind(result any) pass.AnswerKind {
	switch r := result.(type) {
	case pass.Answer:
		return r.Kind
	case pass.Marked:
		return r.Answer.Kind
	case pass.TurnWritten:
		return pass.AnswerKind(r.Problem)
	case pass.PeersListed:
		return pass.AnswerKind(r.Problem)
	}
	return ""
}

func (p *process) Follow(ctx context.Context, report func(pass.Event)) {
	p.submit("follow", func() {
		p.report = report
		p.relist()
	})
	<-ctx.Done()
}

func (p *process) Reconnect(bool) { p.submit("reconnect", p.relist) }

func (p *process) Stop(ctx context.Context, stop pass.Stop) pass.Answer {
	if stall := p.w.api.stall; time.Now().After(stall.from) && time.Now().Before(stall.to) {
		time.Sleep(time.Until(stall.to))
	}
	return request(ctx, p, "stop"+stop.UID, func() { p.w.checkStop(p, stop) },
		func() pass.Answer { return p.w.stop(p, stop) },
		func(kind pass.AnswerKind) pass.Answer { return p.w.failure(kind) })
}

func (p *process) Mark(ctx context.Context, mark pass.Mark) pass.Marked {
	// A write that leaves out what was refused is another request. It follows at once, and has a streak of its own.
	from, to := mark.From.Marks, mark.To
	key := fmt.Sprint("mark", from.Record != to.Record, from.Tainted != to.Tainted, from.Seal != to.Seal || from.Excluded != to.Excluded)
	return request(ctx, p, key, func() { p.w.checkMarkRequest(p, mark) },
		func() pass.Marked { return p.w.node.write(p.w, p, mark) },
		func(kind pass.AnswerKind) pass.Marked {
			return pass.Marked{Mark: mark, Answer: p.w.failure(kind)}
		})
}

func (p *process) OnlyNode(ctx context.Context) bool {
	return request(ctx, p, "count", nil, func() bool { return p.w.api.onlyNode }, func(pass.AnswerKind) bool { return false })
}

func (p *process) WatchBudgets(ctx context.Context, _ string, report func(pass.Event)) {
	p.submit("budgets", func() {
		if !p.w.api.kubelet {
			p.budgets = report
			for _, b := range p.w.budgets {
				p.w.adjust(b, 0)
			}
		}
	})
	<-ctx.Done()
}

func (p *process) WriteTurn(ctx context.Context, write pass.WriteTurn) pass.TurnWritten {
	n := &p.w.node
	return request(ctx, p, "claim", nil, func() pass.TurnWritten {
		if write.From.UID != n.UID || write.From.Turn != n.Turn {
			return pass.TurnWritten{For: write.For, Problem: string(pass.Replaced)}
		}
		n.Turn = write.To
		if n.Turn.SlotClaim().Admitted && !time.Now().Before(n.slotFreeAt) {
			p.w.history.tookSlot = true
		}
		n.changed(p.w)
		return pass.TurnWritten{For: write.For, Node: new(n.Node)}
	}, func(kind pass.AnswerKind) pass.TurnWritten {
		return pass.TurnWritten{For: write.For, Problem: string(kind)}
	})
}

func (p *process) ChangeTurn(ctx context.Context, change func(model.TurnMarks) model.TurnMarks) (bool, error) {
	n, err := p.Node(ctx)
	if err != nil {
		return false, err
	}
	if written := p.WriteTurn(ctx, pass.WriteTurn{From: *n, To: change(n.Turn)}); written.Problem != "" {
		return false, errors.New(written.Problem)
	}
	return true, nil
}

// slots is the part of agent.Turns that a node with reboots off calls.
type slots struct {
	*process
	onlyInTurns
}

type onlyInTurns struct{ agent.Turns }

func (p *process) ListPeers(ctx context.Context, list pass.ListPeers) pass.PeersListed {
	return request(ctx, p, "claims", nil, func() pass.PeersListed { return pass.PeersListed{For: list.For, Peers: p.w.node.claimants()} },
		func(kind pass.AnswerKind) pass.PeersListed {
			return pass.PeersListed{For: list.For, Problem: string(kind)}
		})
}

// FollowQueue reports the claims now, and again once the other node has given up its slot.
func (p *process) FollowQueue(ctx context.Context, follow pass.FollowQueue, report func(pass.Event)) {
	w := p.w
	for _, wait := range []bool{false, true} {
		report(blockingCall(ctx, &w.scheduler, p.name+"queue", func(reply func(pass.QueueSeen)) {
			delay := w.delay()
			if wait {
				delay += max(0, time.Until(w.node.slotFreeAt))
			}
			w.after(delay, func() { reply(pass.QueueSeen{For: follow.For, Peers: w.node.claimants()}) })
		}))
	}
}

func (p *process) Survey(ctx context.Context, _ pass.Survey) pass.Surveyed {
	return blockingCall(ctx, &p.w.scheduler, "survey", func(reply func(pass.Surveyed)) { reply(pass.Surveyed{}) })
}

func (p *process) Status(status pass.Status) {
	drain := status.Drain
	if drain == nil || drain.Outcome == "" || drain.Outcome == pass.OutcomeCancelled || drain.Ended.Equal(p.endedAt) {
		return
	}
	p.endedAt = drain.Ended
	p.submit(" status", func() {
		w := p.w
		w.checkReport(p, drain)
		if drain.Outcome != pass.OutcomeDrained && drain.Outcome != pass.OutcomeUnconfirmed {
			return
		}
		w.checkDrained(p, drain)
		if w.chance(0.25) {
			w.after(w.between(0, 3), w.landLatePod)
		}
	})
}

func (p *process) Note(note pass.Note) {
	if !p.w.tracing && note.Kind != pass.NoteOverridden && note.Kind != pass.NoteHandedOver {
		return
	}
	p.submit(" note", func() {
		if p.w.logf("  %s: %s", p.name, note.Text); note.Kind == pass.NoteOverridden {
			p.w.pod(note.Pod.UID).overridden = true
		} else if note.Kind == pass.NoteHandedOver {
			p.w.checkHandedOver(*note.Pod)
		}
	})
}

type lock struct{ *process }

func (l lock) Run(ctx context.Context, report func(pass.Host)) {
	l.submit("host", func() {
		l.host = report
		l.w.tellHost()
	})
	<-ctx.Done()
}

func (l lock) ReleaseBy(at time.Time) {
	l.submit("release", func() { l.w.releaseBy(l.process, at) })
}
