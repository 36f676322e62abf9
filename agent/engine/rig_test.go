package engine_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"bowout/agent/engine"
	"bowout/agent/engine/cause"
	"bowout/agent/engine/pass"
	"bowout/agent/model"
)

const s, ms = time.Second, time.Millisecond

// rig drives an engine by hand. Unless told to hold them, it answers every write
// to the Node, relist and request for a slot. All other effects are kept for the
// test to look at.
type rig struct {
	*testing.T
	options engine.Options
	m       *engine.Engine
	now     time.Time
	wake    time.Time
	node    model.Node
	pods    []*model.Pod
	effects []pass.Effect
	notes   []pass.Note

	holdWrites, holdLists, holdSlots bool
	// balanced is true if the cluster has a Service of type LoadBalancer.
	balanced bool
	// rivals are the other Nodes that claim a slot.
	rivals []model.Peer
	// refuse fails the writes for which it returns an answer.
	refuse func(pass.Mark) pass.Answer
	// writes counts the answered writes, failed ones included.
	writes     int
	reconnects []bool
	// graces and bareCordon are what the host has been asked to remember.
	graces     []pass.Grant
	bareCordon string
	// podWrites lists the answered writes to pods, as in "remove logs".
	podWrites []string
}

func newRig(t *testing.T, options engine.Options, pods ...*model.Pod) *rig {
	t.Helper()
	options.Window, options.BootID = time.Minute, "boot-1"
	if options.Policy.Budgets == "" {
		options.Policy.Budgets = model.UntilDeadline
	}
	r := &rig{T: t, options: options, now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), pods: pods}
	r.node = model.Node{Name: "worker-1", UID: "node", BootID: "boot-1",
		Conditions: []model.StatusCondition{{Type: "Ready", Status: "True", Heartbeat: r.now}}}
	r.restart(nil)
	r.pass(time.Minute)
	return r
}

// start replaces the engine with one that knows nothing.
func (r *rig) start() { r.m, r.effects, r.reconnects = engine.New(r.options, r.now), nil, nil }

// restart replaces the engine with one that knows only the Node, its pods and the host.
func (r *rig) restart(shutdown *pass.Shutdown) {
	r.start()
	held := r.holdLists
	r.holdLists = true // no list comes before the client knows its node
	r.send(r.recalled(), pass.CordonRecalled{NodeUID: r.bareCordon}, host(shutdown), pass.FeedsChosen{Names: []string{"spot"}})
	r.holdLists = held
	r.connect()
}

func (r *rig) recalled() pass.Event { return pass.GracesRecalled{Grants: r.graces} }

func host(shutdown *pass.Shutdown) pass.HostSeen {
	return pass.HostSeen{Host: pass.Host{Locked: true, Known: true, Shutdown: shutdown}}
}

func (r *rig) connect() {
	r.send(pass.Identified{Node: "worker-1"}, pass.NodeSeen{Node: new(r.node), Listed: true}, pass.PodsListed{Pods: r.pods})
}

// reboot starts the agent of a new boot, whose kubelet has not reported yet.
func (r *rig) reboot() {
	r.options.BootID = "boot-2"
	r.restart(nil)
}

// command starts `bowout drain` in place of the agent.
func (r *rig) command(drain cause.ManualDrain) {
	r.options.Manual = &drain
	r.start()
	r.options.Manual = nil
	r.connect()
}

func (r *rig) send(events ...pass.Event) {
	r.Helper()
	for passes := 0; passes == 0 || len(events) > 0; passes++ {
		wantOrder(r, "the engine to come to rest", passes, "<", 50)
		for _, event := range events {
			r.m.Apply(event, r.now)
		}
		decision := r.m.Decide(r.now)
		r.wake, r.notes, events = decision.Wake, append(r.notes, decision.Notes...), nil
		r.want(r.wake.IsZero() || r.wake.After(r.now), "no wake in the past")
		for _, effect := range decision.Effects {
			if answer := r.serve(effect); answer != nil {
				events = append(events, answer)
			} else {
				r.effects = append(r.effects, effect)
			}
		}
	}
}

// serve returns the answer to an effect, or nil if that is left to the test.
func (r *rig) serve(effect pass.Effect) pass.Event {
	switch e := effect.(type) {
	case pass.Mark:
		if !r.holdWrites {
			return r.write(e)
		}
	case pass.Reconnect:
		r.reconnects = append(r.reconnects, e.On)
		if e.On && !r.holdLists {
			return pass.PodsListed{Pods: r.pods}
		}
	case pass.WritePod:
		if !r.holdWrites {
			return r.writePod(e)
		}
	case pass.FindServices:
		if r.options.Policy.Handover == 0 {
			return servicesByLabel(e)
		}
	case pass.FindBalancer:
		if !r.holdLists {
			return pass.BalancerFound{Found: r.balanced}
		}
	case pass.RememberGraces:
		r.graces = e.Grants
	case pass.RememberCordon:
		r.bareCordon = e.NodeUID
	case pass.WriteTurn:
		if e.For == pass.ForSlot && !r.holdSlots {
			return r.writeTurn(e)
		}
	case pass.FollowQueue:
		if e.For == pass.ForSlot && !r.holdSlots {
			return pass.QueueSeen{For: e.For, Peers: r.claims()}
		}
	case pass.ListPeers:
		if e.For == pass.ForSlot && !r.holdSlots {
			return pass.PeersListed{For: e.For, Peers: r.claims()}
		}
	}
	return nil
}

// claims are the rivals' and this node's.
func (r *rig) claims() []model.Peer {
	return append(slices.Clone(r.rivals), model.NewPeer(model.PeerFacts{Name: r.node.Name}, r.node.Turn))
}

func (r *rig) writeTurn(write pass.WriteTurn) pass.TurnWritten {
	if write.From.UID != r.node.UID || write.From.Turn != r.node.Turn {
		return pass.TurnWritten{For: write.For, Problem: "the test of the patch failed"}
	}
	r.node.Turn = write.To
	r.node.Version++
	return pass.TurnWritten{For: write.For, Node: new(r.node)}
}

// write does with a write to the Node what the API server would.
func (r *rig) write(mark pass.Mark) pass.Marked {
	r.writes++
	if r.refuse != nil {
		if answer := r.refuse(mark); answer.Kind != "" {
			return pass.Marked{Mark: mark, Answer: answer}
		}
	}
	if mark.From.Marks != r.node.Marks {
		return pass.Marked{Mark: mark, Node: new(r.node), Answer: pass.Answer{Kind: pass.Replaced}}
	}
	r.node.Marks = mark.To
	r.node.Version++
	return pass.Marked{Mark: mark, Node: new(r.node), Answer: pass.Answer{Kind: pass.Accepted}}
}

func (r *rig) writePod(write pass.WritePod) pass.PodWritten {
	r.podWrites = append(r.podWrites, string(write.Change)+" "+write.Name)
	if write.Change == pass.RemoveObject {
		r.removePod(write.UID)
	}
	return pass.PodWritten{Write: write, Answer: pass.Answer{Kind: pass.Accepted}}
}

// servicesByLabel puts a pod behind the Service that its label "service" names.
func servicesByLabel(find pass.FindServices) (found pass.ServicesFound) {
	for _, pod := range find.Pods {
		found.Pods = append(found.Pods, model.Backend{UID: pod.UID, Services: strings.Fields(pod.Labels["service"])})
	}
	return found
}

func (r *rig) failWrites(kind pass.AnswerKind) {
	r.refuse = func(pass.Mark) pass.Answer { return pass.Answer{Kind: kind} }
}

// finishWrite answers the one write that was held, and holds no more.
func (r *rig) finishWrite() {
	r.Helper()
	marks := take[pass.Mark](r)
	wantEqual(r, "one write under way", len(marks), 1)
	r.holdWrites = false
	r.send(r.write(marks[0]))
}

// pass lets time go by, and wakes the engine only when it asked to be.
func (r *rig) pass(d time.Duration) {
	r.Helper()
	end := r.now.Add(d)
	for wakes := 0; !r.wake.IsZero() && !r.wake.After(end); wakes++ {
		wantOrder(r, "the engine to sleep", wakes, "<", 2000)
		r.now = r.wake
		r.send()
	}
	r.now = end
}

// next lets time go by until the engine asks for an effect of one type, and says how long that took.
func next[E pass.Effect](r *rig) ([]E, time.Duration) {
	r.Helper()
	for from, wakes := r.now, 0; ; wakes++ {
		if taken := take[E](r); len(taken) > 0 {
			return taken, r.now.Sub(from)
		}
		r.want(!r.wake.IsZero(), fmt.Sprintf("a %T", *new(E)))
		wantOrder(r, fmt.Sprintf("a %T", *new(E)), wakes, "<", 100)
		r.pass(r.wake.Sub(r.now))
	}
}

func (r *rig) changeNode(change func(*model.Node)) {
	change(&r.node)
	r.node.Version++
	r.send(pass.NodeSeen{Node: new(r.node)})
}

func (r *rig) setCondition(kind, status string) {
	r.changeNode(func(n *model.Node) {
		n.Conditions = slices.DeleteFunc(slices.Clone(n.Conditions), func(c model.StatusCondition) bool { return c.Type == kind })
		n.Conditions = append(n.Conditions, model.StatusCondition{Type: kind, Status: status, Heartbeat: r.now, Since: r.now})
	})
}

func (r *rig) shutDown(window time.Duration) *pass.Shutdown {
	shutdown := &pass.Shutdown{Action: "reboot", Since: r.now, Deadline: r.now.Add(window)}
	r.send(host(shutdown))
	return shutdown
}

func (r *rig) list(notices ...pass.Notice) {
	r.send(pass.FeedSeen{Feed: pass.Feed{Name: "spot", Notices: notices}})
}

// take removes and returns the effects of one type.
func take[E pass.Effect](r *rig) []E {
	var taken []E
	r.effects = slices.DeleteFunc(r.effects, func(effect pass.Effect) bool {
		e, ok := effect.(E)
		if ok {
			taken = append(taken, e)
		}
		return ok
	})
	return taken
}

// wantStops checks whom the engine has asked to stop since the last call.
func (r *rig) wantStops(names string) []pass.Stop {
	r.Helper()
	stops := take[pass.Stop](r)
	var got []string
	for _, stop := range stops {
		got = append(got, map[bool]string{true: "delete:"}[stop.Delete]+stop.Name)
	}
	if strings.Join(got, " ") != names {
		r.Fatalf("the requests are %q, want %q", got, names)
	}
	return stops
}

func (r *rig) answer(stops []pass.Stop, answer pass.Answer) {
	var events []pass.Event
	for _, stop := range stops {
		events = append(events, pass.Answered{Stop: stop, Answer: answer})
	}
	r.send(events...)
}

// accept grants the requests, and shows their pods terminating.
func (r *rig) accept(stops []pass.Stop) {
	var events []pass.Event
	for _, stop := range stops {
		events = append(events, pass.Answered{Stop: stop, Answer: pass.Answer{Kind: pass.Accepted}},
			r.changePod(stop.UID, r.terminate(stop.Grace)))
	}
	r.send(events...)
}

func (r *rig) terminate(grace time.Duration) func(*model.Pod) {
	return func(p *model.Pod) { p.GraceEnds, p.Granted = r.now.Add(grace), grace }
}

// changePod changes a pod in the cluster, and returns the event that would tell of it.
func (r *rig) changePod(uid string, change func(*model.Pod)) pass.PodSeen {
	r.pods = slices.Clone(r.pods)
	i := slices.IndexFunc(r.pods, func(p *model.Pod) bool { return p.UID == uid })
	r.pods[i] = new(*r.pods[i])
	change(r.pods[i])
	return pass.PodSeen{Pod: r.pods[i]}
}

// removePod removes a pod from the cluster, and returns the event that would tell of it.
func (r *rig) removePod(uid string) pass.PodGone {
	r.pods = slices.DeleteFunc(slices.Clone(r.pods), func(p *model.Pod) bool { return p.UID == uid })
	return pass.PodGone{UID: uid}
}

// exit accepts the requests, and has their pods exit.
func (r *rig) exit(stops []pass.Stop) {
	r.accept(stops)
	for _, stop := range stops {
		r.send(r.removePod(stop.UID))
	}
}

func (r *rig) arrive(p *model.Pod) {
	r.pods = append(r.pods, p)
	r.send(pass.PodSeen{Pod: p})
}

func (r *rig) countNotes(matches func(pass.Note) bool) (n int) {
	for _, note := range r.notes {
		if matches(note) {
			n++
		}
	}
	return n
}

func (r *rig) noted(kind pass.NoteKind) int {
	return r.countNotes(func(n pass.Note) bool { return n.Kind == kind })
}

func (r *rig) said(text string) int {
	return r.countNotes(func(n pass.Note) bool { return strings.Contains(n.Text, text) })
}

func (r *rig) warned(kind pass.NoteKind) int {
	return r.countNotes(func(n pass.Note) bool { return n.Kind == kind && n.Warning })
}

func (r *rig) told(text string) bool { return r.said(text) > 0 }

func (r *rig) released() bool { return r.noted(pass.NoteReleased) > 0 }

func (r *rig) inService() bool { return !r.node.Marks.Cordoned && r.node.Marks.Record == "" }

func (r *rig) drain() *pass.DrainStatus {
	r.Helper()
	drain := r.m.Status().Drain
	r.want(drain != nil, "a drain")
	return drain
}

// pod is a pod's part in the drain.
func (r *rig) pod(name string) pass.PodStatus {
	r.Helper()
	pods := r.drain().Pods
	i := slices.IndexFunc(pods, func(p pass.PodStatus) bool { return p.Name == name })
	wantOrder(r, name+" in the status", i, ">=", 0)
	return pods[i]
}

func (r *rig) record() *model.Record {
	r.Helper()
	record, err := model.ParseRecord(r.node.Marks.Record)
	r.want(record != nil, "a record")
	wantEqual(r, "a record", err, nil)
	return record
}

// wantPhase checks the phase, and a phrase of what is waited for.
func (r *rig) wantPhase(phase pass.Phase, waiting string) {
	r.Helper()
	got := r.m.Status()
	wantEqual(r, "the phase", got.Phase, phase)
	r.wantPhrase("what is waited for", got.Waiting, waiting)
	if waiting == "" {
		wantEqual(r, "what is waited for", got.Waiting, "")
	}
}

func uncordon(n *model.Node) { n.Marks.Cordoned = false }

func app(name string) *model.Pod {
	return &model.Pod{UID: name, Namespace: "default", Name: name, Node: "worker-1", Grace: 10 * s, Ready: true,
		Owner: model.Owner{Kind: "ReplicaSet", Name: name, UID: name}}
}

func daemon(name string, hostPaths ...string) *model.Pod {
	p := app(name)
	p.Owner.Kind, p.HostPaths = "DaemonSet", hostPaths
	return p
}

func with(p *model.Pod, change func(*model.Pod)) *model.Pod {
	change(p)
	return p
}

func tier(wish string) func(*model.Pod) {
	return func(p *model.Pod) { p.Labels = map[string]string{"bowout.dev/tier": wish} }
}
