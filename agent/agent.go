// Package agent is bowout's one event loop, which runs an [Agent], a [Command] or a [DryRun].
// It feeds the engine with what the host, the cloud and the cluster report, and starts what
// the engine asks for. It decides nothing, and waits for an adapter only at its exit.
package agent

import (
	"context"
	"time"

	"bowout/agent/engine"
	"bowout/agent/engine/pass"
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
	Survey(ctx context.Context, survey pass.Survey) pass.Surveyed
	FindServices(ctx context.Context, find pass.FindServices) pass.ServicesFound
	FollowEndpoints(ctx context.Context, follow pass.FollowEndpoints, report func(pass.Event))
	HasBalancer(ctx context.Context) (bool, error)
	Surge(ctx context.Context, surge pass.Surge) pass.Answer
}

// HostWatcher reports whether the host is going down, until ctx ends.
type HostWatcher interface {
	Run(ctx context.Context, report func(pass.Host))
}

// Host also holds the delay lock.
type Host interface {
	HostWatcher
	// ReleaseBy must not block.
	ReleaseBy(at time.Time)
}

// Feeds is the part of a cloud's metadata service that is read.
type Feeds interface {
	Feeds() []string
	Run(ctx context.Context, report func(pass.Feed))
}

// Cloud can also be told to go ahead.
type Cloud interface {
	Feeds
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
	RememberTurn(turn pass.RememberTurn)
}

// Runtime stops pods through the host. Every method returns once its context ends.
type Runtime interface {
	// Recall reports whether an earlier process left the kubelet stopped.
	Recall(ctx context.Context) (pass.TakeOverRecalled, bool)
	AwaitStopped(ctx context.Context, await pass.AwaitStopped) pass.PodsStopped
	TakeOver(ctx context.Context, take pass.TakeOver) pass.TookOver
	StopInPlace(ctx context.Context, stop pass.StopInPlace) pass.StoppedInPlace
	Unmount(ctx context.Context, unmount pass.Unmount) pass.Unmounted
	HandBack(ctx context.Context) pass.HandedBack
}

// Pauser pauses the kubelet for a handover.
type Pauser interface {
	Pause(ctx context.Context, pause pass.PauseKubelet) pass.KubeletPaused
	// AwaitExit returns when a container has exited, or ctx ends.
	AwaitExit(ctx context.Context, await pass.AwaitExit) pass.ContainerExited
	// Resume also ends a pause that an earlier process began.
	Resume(ctx context.Context) pass.KubeletResumed
}

// Hooks runs the host's hooks for a drain, for the restore after it, and before a reboot.
type Hooks interface {
	Recall() pass.HooksRecalled
	// Remember and List change nothing once their context has ended.
	Remember(ctx context.Context, remember pass.RememberHooks)
	List(ctx context.Context, list pass.ListHooks) pass.HooksListed
	// Run kills the hook when ctx ends, unless the agent is exiting.
	Run(ctx context.Context, run pass.RunHook, exiting func() bool) pass.HookEnded
	Check(ctx context.Context, node string, check pass.RunCheckHooks) pass.CheckHooksRan
}

// Reporter is told what happens. Neither method may block.
type Reporter interface {
	Note(note pass.Note)
	Status(status pass.Status)
}

// Turns is what turns and slots need of the API server. Every method returns once its context ends.
type Turns interface {
	WriteTurn(ctx context.Context, write pass.WriteTurn) pass.TurnWritten
	ListPeers(ctx context.Context, list pass.ListPeers) pass.PeersListed
	FollowQueue(ctx context.Context, follow pass.FollowQueue, report func(pass.Event))
	CheckEvictions(ctx context.Context, check pass.CheckEvictions) pass.EvictionsChecked
	CountHealthy(ctx context.Context, count pass.CountHealthy) pass.HealthyCounted
	Recount(ctx context.Context, recount pass.Recount) pass.Recounted
	CheckControlPlane(ctx context.Context) pass.ControlPlaneChecked
}

// Sentinels reports the files that ask for a reboot, until ctx ends.
type Sentinels interface {
	WatchSentinels(ctx context.Context, report func(pass.SentinelSeen))
}

// Rebooter can also reboot the host.
type Rebooter interface {
	Sentinels
	Reboot(ctx context.Context, reboot pass.Reboot) pass.RebootAnswered
}

// Agent protects a node. It needs every adapter that its settings call for.
type Agent struct {
	Options  engine.Options
	Cluster  Cluster
	Turns    Turns
	Reporter Reporter
	Host     Host
	Memory   Memory
	Runtime  Runtime
	Pauser   Pauser
	Rebooter Rebooter
	Hooks    Hooks
	// ProbeProxy is called only on a node that has a kube-proxy pod.
	ProbeProxy func(ctx context.Context, probe pass.ProbeProxy) pass.ProxyProbed
	// FindCloud returns the cloud to listen to, or nil if there is none. It is
	// called at the start with no provider ID, and then with the Node's.
	FindCloud func(providerID string) Cloud
	Watchdog  Watchdog
}

// Run protects the node until ctx ends.
func (a Agent) Run(ctx context.Context) {
	l := &actor{Agent: a, loop: newLoop(engine.New(a.Options, time.Now()), a.Reporter)}
	l.start, l.watchdog = l.startEffect, a.Watchdog
	l.findFeeds = func(providerID string) Feeds {
		l.cloud = a.FindCloud(providerID)
		return l.cloud
	}
	defer l.tasks.Wait(exitTimeout)
	l.followHost(ctx, a.Host)
	l.follow(ctx, "memory", a.Memory.Run)
	l.follow(ctx, "recall", func(ctx context.Context, report func(pass.Event)) {
		if recalled, ok := a.Runtime.Recall(ctx); ok {
			report(recalled)
		}
	})
	if a.Options.HookTimeout > 0 {
		l.follow(ctx, "recall hooks", func(_ context.Context, report func(pass.Event)) { report(a.Hooks.Recall()) })
	}
	// systemd would end a dead agent's pause too, but only at its limit.
	l.tasks.Go(ctx, task.Key{Kind: "pause"}, func(ctx context.Context) { a.Pauser.Resume(ctx) })
	l.followSentinels(ctx, a.Options.Reboots, a.Rebooter)
	l.seekCloud(ctx, "")
	l.follow(ctx, "cluster", a.Cluster.Follow)
	l.run(ctx, func(pass.Status) bool { return false })
}

// Command is the drain of `bowout drain`, which Options.Manual describes. It may run on any machine.
type Command struct {
	Options  engine.Options
	Cluster  Cluster
	Reporter Reporter
	// Pauser is for Options.Policy.Handover, which is zero unless the command runs on the node.
	Pauser Pauser
}

// Run drains until ctx ends or done, which sees each published status, says so.
// Once wanted has ended, it undoes the drain.
func (c Command) Run(ctx, wanted context.Context, done func(pass.Status) bool) {
	ctx, cancel := context.WithCancel(ctx)
	drainer := engine.New(c.Options, time.Now())
	l := &actor{Agent: Agent{Cluster: c.Cluster, Pauser: c.Pauser}, loop: newLoop(drainer, c.Reporter)}
	l.start, l.statusAwaited = l.startEffect, drainer.AtRest
	defer context.AfterFunc(wanted, func() { l.inbox.put(pass.Withdrawn{}) })()
	defer l.tasks.Wait(exitTimeout)
	defer cancel()
	l.follow(ctx, "cluster", c.Cluster.Follow)
	l.run(ctx, done)
}
