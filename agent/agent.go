// Package agent is bowout's one event loop. It feeds the state machine with what
// the host, the cloud and the cluster report, and starts what the machine asks
// for. It decides nothing, and it never waits on any of them.
package agent

import (
	"context"
	"time"

	"bowout/agent/engine"
	"bowout/agent/engine/pass"
	"bowout/agent/engine/turn"
	"bowout/agent/task"
)

// Cluster is the API server, as far as one node needs it. Every method returns
// once its context ends.
type Cluster interface {
	// Follow reports the Node and its pods until ctx ends, through any failure.
	Follow(ctx context.Context, report func(pass.Event))
	// Reconnect must not block.
	Reconnect(on bool)
	Stop(ctx context.Context, stop pass.Stop) pass.Answer
	WritePod(ctx context.Context, write pass.WritePod) pass.Answer
	Mark(ctx context.Context, mark pass.Mark) pass.Marked
	OnlyNode(ctx context.Context) bool
	WatchBudgets(ctx context.Context, namespace string, report func(pass.Event))
	ResolveVolumes(ctx context.Context, pod pass.ResolveVolumes) pass.VolumesResolved
	TakeSlot(ctx context.Context, take pass.TakeSlot) pass.SlotAnswered
	FreeSlot(ctx context.Context) pass.SlotAnswered
	Survey(ctx context.Context, survey pass.Survey) pass.Surveyed
}

// Host holds the delay lock.
type Host interface {
	Run(ctx context.Context, report func(pass.Host))
	// ReleaseBy must not block.
	ReleaseBy(at time.Time)
}

// Cloud is a cloud's metadata service.
type Cloud interface {
	Feeds() []string
	Run(ctx context.Context, report func(pass.Feed))
	Acknowledge(ctx context.Context, id string) error
}

// Memory is what a process leaves on the host for the next.
type Memory interface {
	// Run reports what the last process left, and then stores what it is told until ctx ends.
	Run(ctx context.Context, report func(pass.Event))
	// None of these may block.
	RememberPods(pods pass.RememberPods)
	RememberGraces(graces pass.RememberGraces)
	RememberCordon(cordon pass.RememberCordon)
}

// Runtime stops pods through the host. Every method returns once its context ends.
type Runtime interface {
	// Recall reports whether an earlier process left the kubelet stopped.
	Recall(ctx context.Context) (pass.TakeOverRecalled, bool)
	TakeOver(ctx context.Context, take pass.TakeOver) pass.TookOver
	StopInPlace(ctx context.Context, stop pass.StopInPlace) pass.StoppedInPlace
	Unmount(ctx context.Context, unmount pass.Unmount) pass.Unmounted
	HandBack(ctx context.Context) pass.HandedBack
}

// Pauser pauses the kubelet for a handover.
type Pauser interface {
	Pause(ctx context.Context, pause pass.PauseKubelet) pass.KubeletPaused
	// Resume also ends a pause that an earlier process began.
	Resume(ctx context.Context) pass.KubeletResumed
}

// Workloads is what a handover and a surge need of the API server.
type Workloads interface {
	FindServices(ctx context.Context, find pass.FindServices) pass.ServicesFound
	// AwaitEndpoint returns when there is one, or ctx ends.
	AwaitEndpoint(ctx context.Context, await pass.AwaitEndpoint)
	Surge(ctx context.Context, surge pass.Surge) pass.Answer
}

// Hooks runs the host's hooks for a drain and for the restore after it.
type Hooks interface {
	Recall() pass.HooksRecalled
	// Remember and List change nothing once their context has ended.
	Remember(ctx context.Context, remember pass.RememberHooks)
	List(ctx context.Context, list pass.ListHooks) pass.HooksListed
	// Run kills the hook when ctx ends, unless the agent is exiting.
	Run(ctx context.Context, run pass.RunHook, exiting func() bool) pass.HookEnded
}

// Reporter is told what happens. Neither method may block.
type Reporter interface {
	Note(note pass.Note)
	Status(status pass.Status)
}

// Agent is what the loop is made of. Only Cluster and Reporter are required.
type Agent struct {
	Machine  engine.Options
	Cluster  Cluster
	Reporter Reporter
	Host     Host
	Memory   Memory
	// Runtime is required unless Machine.Policy.InPlace is zero.
	Runtime Runtime
	// Pauser and Workloads are required unless Machine.Policy.Handover is zero. With no Workloads there is no surge.
	Pauser    Pauser
	Workloads Workloads
	// Turns answers requests for reboots even if Machine.Reboots is off. Rebooter is required unless that is.
	Turns    Turns
	Rebooter Rebooter
	// Hooks is required unless Machine.HookTimeout is zero.
	Hooks Hooks
	// CheckHooks is nil if there are no hooks to ask before a reboot.
	CheckHooks func(context.Context, pass.RunCheckHooks) pass.CheckHooksRan
	// FindCloud returns the cloud to listen to, or nil if there is none. It is
	// called at the start with no provider ID, and then with the Node's.
	FindCloud func(providerID string) Cloud
	// Alive is called from the loop itself every AliveEvery, so that a watchdog sees it stick.
	Alive      func()
	AliveEvery time.Duration
}

// Run protects the node until ctx ends.
func (a Agent) Run(ctx context.Context) {
	a.newLoop().run(ctx, func(pass.Status) bool { return false })
}

// RunCommand runs a command's drain until ctx ends or done, which sees each published
// status, says so. Once wanted has ended, the loop undoes the drain.
func (a Agent) RunCommand(ctx, wanted context.Context, done func(pass.Status) bool) {
	l := a.newLoop()
	defer context.AfterFunc(wanted, func() { l.inbox.put(pass.Withdrawn{}) })()
	l.run(ctx, done)
}

// A pass and a status each go over every pod, and a drain has a few events for each
// pod. So the pauses between them grow with the number of pods, or the cost would be quadratic.
const (
	passPausePerPod   = 20 * time.Microsecond
	statusPausePerPod = time.Millisecond
	leastStatusPause  = 100 * time.Millisecond
)

// exitTimeout is how long an exit waits for a task that ignores its context.
const exitTimeout = time.Second / 2

type loop struct {
	Agent
	machine *engine.Engine
	inbox   inbox
	tasks   task.Runner

	cloud Cloud
	// providerID is the last one for which a cloud was sought; nil before the Node is read.
	providerID *string
	// requests gives a key to each task that must replace no other.
	requests int
	// watched lists the namespaces whose budgets are watched.
	watched []string
	// published is when the reporter last got the status.
	published time.Time
	// draining is how many pods that status had in a drain under way.
	draining int
}

func (a Agent) newLoop() *loop {
	return &loop{Agent: a, machine: engine.New(a.Machine, time.Now()), inbox: newInbox()}
}

// run makes passes until ctx ends or done, which sees each published status, says so.
func (l *loop) run(ctx context.Context, done func(pass.Status) bool) {
	ctx, cancel := context.WithCancel(ctx)
	defer l.tasks.Wait(exitTimeout)
	defer cancel()

	if l.Host != nil {
		l.tasks.Go(ctx, task.Key{Kind: "host"}, func(ctx context.Context) {
			l.Host.Run(ctx, func(host pass.Host) { l.inbox.put(pass.HostSeen{Host: host}) })
		})
	}
	if l.Memory != nil {
		l.tasks.Go(ctx, task.Key{Kind: "memory"}, func(ctx context.Context) { l.Memory.Run(ctx, l.inbox.put) })
	}
	if l.Runtime != nil {
		l.tasks.Go(ctx, task.Key{Kind: "recall"}, func(ctx context.Context) {
			if recalled, ok := l.Runtime.Recall(ctx); ok {
				l.inbox.put(recalled)
			}
		})
	}
	if l.Machine.HookTimeout > 0 {
		l.tasks.Go(ctx, task.Key{Kind: "recall hooks"}, func(context.Context) { l.inbox.put(l.Hooks.Recall()) })
	}
	if l.Pauser != nil && l.Machine.Manual == nil {
		// systemd would end a dead agent's pause too, but only at its limit.
		l.tasks.Go(ctx, task.Key{Kind: "pause"}, func(ctx context.Context) { l.Pauser.Resume(ctx) })
	}
	if l.Machine.Reboots.Mode == turn.WhenNeeded {
		l.tasks.Go(ctx, task.Key{Kind: "sentinels"}, func(ctx context.Context) {
			l.Rebooter.WatchSentinels(ctx, func(seen pass.SentinelSeen) { l.inbox.put(seen) })
		})
	}
	l.seekCloud(ctx, "")
	l.tasks.Go(ctx, task.Key{Kind: "cluster"}, func(ctx context.Context) { l.Cluster.Follow(ctx, l.inbox.put) })

	var alive <-chan time.Time
	if l.AliveEvery > 0 {
		ticker := time.NewTicker(l.AliveEvery)
		defer ticker.Stop()
		alive = ticker.C
	}
	timer := time.NewTimer(0)
	defer timer.Stop()
	for last := false; !last; {
		select {
		case <-alive:
			l.Alive()
			continue
		case <-l.inbox.ready:
		case <-timer.C:
		case <-ctx.Done():
		}
		// One more pass, so that a release which ended the process is still reported.
		last = ctx.Err() != nil
		wake, status := l.pass(ctx)
		if status != nil && done(*status) {
			return
		}
		timer.Stop()
		if !wake.IsZero() {
			timer.Reset(time.Until(wake))
		}
		time.Sleep(time.Duration(l.draining) * passPausePerPod)
	}
}

// pass takes in all that has arrived and makes one decision. It returns when the
// next pass is due, and the status if it published one.
func (l *loop) pass(ctx context.Context) (wake time.Time, status *pass.Status) {
	events := l.inbox.take()
	now := time.Now()
	for _, event := range events {
		l.machine.Apply(event, now)
		if seen, ok := event.(pass.NodeSeen); ok && seen.Node != nil {
			l.followProvider(ctx, seen.Node.ProviderID)
		}
	}
	decision := l.machine.Decide(now)
	for _, effect := range decision.Effects {
		l.start(ctx, effect)
	}

	wake = decision.Wake
	next := l.published.Add(max(leastStatusPause, time.Duration(l.draining)*statusPausePerPod))
	if !now.Before(next) || ctx.Err() != nil || l.urgent(decision.Notes) {
		status = new(l.machine.Status())
		l.published, l.draining = now, 0
		if status.Phase == pass.PhaseDraining {
			l.draining = len(status.Drain.Pods)
		}
		l.Reporter.Status(*status)
	} else if wake.IsZero() || next.Before(wake) {
		wake = next
	}
	for _, note := range decision.Notes {
		l.Reporter.Note(note)
	}
	return wake, status
}

// urgent reports whether the reporter needs the status to make sense of the notes,
// or a command waits for it in order to exit.
func (l *loop) urgent(notes []pass.Note) bool {
	for _, note := range notes {
		switch note.Kind {
		case pass.NoteStarted, pass.NoteFinished, pass.NoteLate, pass.NoteReleased, pass.NoteRestored,
			pass.NoteProtected, pass.NoteUnprotected:
			return true
		case pass.NoteTier:
			return true // The reporter must list the tier's pods before any can go, in case this process is killed.
		default:
		}
	}
	return l.Machine.Manual != nil && l.machine.AtRest()
}

func (l *loop) followProvider(ctx context.Context, providerID string) {
	if l.cloud != nil || l.providerID != nil && *l.providerID == providerID {
		return
	}
	l.providerID = &providerID
	l.seekCloud(ctx, providerID)
	if l.cloud == nil {
		l.machine.Apply(pass.FeedsChosen{}, time.Now())
	}
}

func (l *loop) seekCloud(ctx context.Context, providerID string) {
	if l.FindCloud == nil {
		return
	}
	cloud := l.FindCloud(providerID)
	if cloud == nil {
		return
	}
	l.cloud = cloud
	l.machine.Apply(pass.FeedsChosen{Names: cloud.Feeds()}, time.Now())
	l.tasks.Go(ctx, task.Key{Kind: "cloud"}, func(ctx context.Context) {
		cloud.Run(ctx, func(feed pass.Feed) { l.inbox.put(pass.FeedSeen{Feed: feed}) })
	})
}
