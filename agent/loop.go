package agent

import (
	"context"
	"sync"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/engine/turn"
	"bowout/agent/task"
)

// A pass and a status each go over every pod, and a drain has a few events for each
// pod. So the pauses between them grow with the number of pods, or the cost would be quadratic.
const (
	passPausePerPod   = 20 * time.Microsecond
	statusPausePerPod = time.Millisecond
	leastStatusPause  = 100 * time.Millisecond
)

// exitTimeout is how long an exit waits for a task that ignores its context.
const exitTimeout = time.Second / 2

// Watchdog has Alive called from the loop itself, so that systemd sees it stick. With no Every it is off.
type Watchdog struct {
	Alive func()
	Every time.Duration
}

// decider is an engine.Engine or an engine.Observer.
type decider interface {
	Apply(event pass.Event, now time.Time)
	Decide(now time.Time) pass.Decision
	Status() pass.Status
}

type loop struct {
	engine   decider
	reporter Reporter
	watchdog Watchdog
	// start begins an effect, and must not block.
	start func(context.Context, pass.Effect)
	// findFeeds returns nil if there is no cloud to listen to.
	findFeeds func(providerID string) Feeds
	// statusAwaited reports whether a command needs the status in order to exit.
	statusAwaited func() bool

	inbox inbox
	tasks task.Runner

	nodeName string
	hasCloud bool
	// providerID is the last one for which a cloud was sought; nil before the Node is read.
	providerID *string
	// published is when the reporter last got the status.
	published time.Time
	// draining is how many pods that status had in a drain under way.
	draining int
}

func newLoop(engine decider, reporter Reporter) *loop {
	return &loop{
		engine: engine, reporter: reporter, inbox: inbox{ready: make(chan struct{}, 1)},
		findFeeds: func(string) Feeds { return nil }, statusAwaited: func() bool { return false },
	}
}

// follow starts a source of events.
func (l *loop) follow(ctx context.Context, name string, source func(context.Context, func(pass.Event))) {
	l.tasks.Go(ctx, task.Key{Kind: name}, func(ctx context.Context) { source(ctx, l.inbox.put) })
}

func (l *loop) followHost(ctx context.Context, host HostWatcher) {
	l.follow(ctx, "host", func(ctx context.Context, report func(pass.Event)) {
		host.Run(ctx, func(seen pass.Host) { report(pass.HostSeen{Host: seen}) })
	})
}

func (l *loop) followSentinels(ctx context.Context, reboots turn.Settings, sentinels Sentinels) {
	if reboots.Mode != turn.WhenNeeded {
		return
	}
	l.follow(ctx, "sentinels", func(ctx context.Context, report func(pass.Event)) {
		sentinels.WatchSentinels(ctx, func(seen pass.SentinelSeen) { report(seen) })
	})
}

// ask starts a call, in place of any that has the same key. Its result comes back through the inbox.
func (l *loop) ask(ctx context.Context, key task.Key, call func(context.Context) pass.Event) {
	l.tasks.Go(ctx, key, func(ctx context.Context) {
		// A call that was replaced, or that the exit cut short, has no result worth reporting.
		if result := call(ctx); ctx.Err() == nil {
			l.inbox.put(result)
		}
	})
}

// run makes passes until ctx ends or done, which sees each published status, says so.
func (l *loop) run(ctx context.Context, done func(pass.Status) bool) {
	alive := time.Tick(l.watchdog.Every)
	timer := time.NewTimer(0)
	defer timer.Stop()
	for last := false; !last; {
		select {
		case <-alive:
			l.watchdog.Alive()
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
		l.engine.Apply(event, now)
		if seen, ok := event.(pass.NodeSeen); ok && seen.Node != nil {
			l.nodeName = seen.Node.Name
			l.followProvider(ctx, seen.Node.ProviderID)
		}
	}
	decision := l.engine.Decide(now)
	for _, effect := range decision.Effects {
		l.start(ctx, effect)
	}

	wake = decision.Wake
	next := l.published.Add(max(leastStatusPause, time.Duration(l.draining)*statusPausePerPod))
	if !now.Before(next) || ctx.Err() != nil || l.urgent(decision.Notes) {
		status = new(l.engine.Status())
		l.published, l.draining = now, 0
		if status.Phase == pass.PhaseDraining {
			l.draining = len(status.Drain.Pods)
		}
		l.reporter.Status(*status)
	} else if wake.IsZero() || next.Before(wake) {
		wake = next
	}
	for _, note := range decision.Notes {
		l.reporter.Note(note)
	}
	return wake, status
}

// urgent reports whether the reporter needs the status to make sense of the notes,
// or a command waits for it in order to exit.
func (l *loop) urgent(notes []pass.Note) bool {
	for _, note := range notes {
		switch note.Kind {
		case pass.NoteStarted, pass.NoteFinished, pass.NoteLate, pass.NoteReleased, pass.NoteRestored,
			pass.NoteProtected, pass.NoteUnprotected, pass.NoteObserved, pass.NoteDryRun:
			return true
		case pass.NoteTier:
			return true // The reporter must list the tier's pods before any can go, in case this process is killed.
		default:
		}
	}
	return l.statusAwaited()
}

func (l *loop) followProvider(ctx context.Context, providerID string) {
	if l.hasCloud || l.providerID != nil && *l.providerID == providerID {
		return
	}
	l.providerID = &providerID
	l.seekCloud(ctx, providerID)
	if !l.hasCloud {
		l.engine.Apply(pass.FeedsChosen{}, time.Now())
	}
}

func (l *loop) seekCloud(ctx context.Context, providerID string) {
	feeds := l.findFeeds(providerID)
	if feeds == nil {
		return
	}
	l.hasCloud = true
	l.engine.Apply(pass.FeedsChosen{Names: feeds.Feeds()}, time.Now())
	l.follow(ctx, "cloud", func(ctx context.Context, report func(pass.Event)) {
		feeds.Run(ctx, func(feed pass.Feed) { report(pass.FeedSeen{Feed: feed}) })
	})
}

// inbox is a queue that never blocks its writers, since one of them holds the lock.
type inbox struct {
	mu     sync.Mutex
	events []pass.Event
	ready  chan struct{}
}

func (i *inbox) put(event pass.Event) {
	i.mu.Lock()
	i.events = append(i.events, event)
	i.mu.Unlock()
	select {
	case i.ready <- struct{}{}:
	default:
	}
}

func (i *inbox) take() []pass.Event {
	i.mu.Lock()
	defer i.mu.Unlock()
	events := i.events
	i.events = nil
	return events
}
