// Package observe is the agent with dry-run on. It follows the same sources as the agent
// that protects a node, and for each cause it tells and saves what a drain would have done.
//
// It cannot change the host, the cluster or the cloud: every adapter that it is handed
// only reads, and its engine returns no effects.
package observe

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"bowout/agent/engine/forecast"
	"bowout/agent/engine/pass"
	"bowout/agent/engine/plan"
	"bowout/agent/engine/turn"
	"bowout/agent/model"
	"bowout/agent/report/history"
	"bowout/agent/when"
)

// Engine finds the causes.
type Engine interface {
	Apply(event pass.Event, now time.Time)
	Observe(now time.Time) pass.Observation
	Status() pass.Status
}

// Cluster is the part of the API server that is read.
type Cluster interface {
	Follow(ctx context.Context, report func(pass.Event))
	forecast.Cluster
	forecast.Services
}

// Cloud is a metadata service that cannot be told to go ahead.
type Cloud interface {
	Feeds() []string
	Run(ctx context.Context, report func(pass.Feed))
}

// Reporter is told what happens. Neither method may block, and Note must be safe for concurrent use.
type Reporter interface {
	Note(note pass.Note)
	Status(status pass.Status)
}

// Agent is what the loop is made of.
type Agent struct {
	Engine   Engine
	Cluster  Cluster
	Reporter Reporter
	// Host reports until ctx ends, and may report a shutdown once more before it returns.
	Host func(ctx context.Context, report func(pass.Host))
	// FindCloud returns the cloud to listen to, or nil. It is called at the start with no provider ID, and then with the Node's.
	FindCloud func(providerID string) Cloud
	// Sentinels reports until ctx ends. It is used only if the node reboots when needed.
	Sentinels func(ctx context.Context, report func(pass.SentinelSeen))
	// Save returns once a report is on the disk.
	Save func(report *history.Report) error

	Policy  plan.Policy
	Reboots turn.Settings
	// NodeName is the setting. It stands in for the Node's name until that is known.
	NodeName, BootID string
	// Alive is called from the loop itself every AliveEvery, so that a watchdog sees it stick.
	Alive      func()
	AliveEvery time.Duration
}

type loop struct {
	Agent
	recorder *recorder

	// mu guards inbox. arrived has a value while there may be something in it.
	mu      sync.Mutex
	inbox   []pass.Event
	arrived chan struct{}

	pods     map[string]*model.Pod
	onlyNode bool
	reboot   rebootNeed
	// told are the causes that stand and have had their forecast.
	told []model.Cause
	// sought lists the provider IDs for which no cloud was found, unless one has been.
	sought   []string
	hasCloud bool
}

// Run observes the node until ctx ends. It then returns once the last report is saved.
func (a Agent) Run(ctx context.Context) {
	l := &loop{Agent: a, recorder: &recorder{agent: a}, arrived: make(chan struct{}, 1), pods: map[string]*model.Pod{}}
	l.reboot.settings = a.Reboots
	defer l.recorder.finish()

	hostDone := make(chan struct{})
	go func() {
		defer close(hostDone)
		a.Host(ctx, func(host pass.Host) { l.put(pass.HostSeen{Host: host}) })
	}()
	go a.Cluster.Follow(ctx, l.put)
	if a.Reboots.Mode == turn.WhenNeeded {
		go a.Sentinels(ctx, func(seen pass.SentinelSeen) { l.put(seen) })
	}
	l.seekCloud(ctx, "")

	var alive <-chan time.Time
	if a.AliveEvery > 0 {
		alive = time.Tick(a.AliveEvery)
	}
	for wake := (<-chan time.Time)(nil); ; {
		select {
		case <-alive:
			a.Alive()
		case <-l.arrived:
			wake = l.pass(ctx)
		case <-wake:
			wake = l.pass(ctx)
		case <-hostDone:
			l.pass(ctx)
			return
		}
	}
}

func (l *loop) put(event pass.Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.inbox = append(l.inbox, event)
	select {
	case l.arrived <- struct{}{}:
	default:
	}
}

func (l *loop) take() (events []pass.Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	events, l.inbox = l.inbox, nil
	return events
}

// pass takes in all that has arrived. The channel that it returns tells when the next is due, and may be nil.
func (l *loop) pass(ctx context.Context) <-chan time.Time {
	events, now := l.take(), time.Now()
	for _, event := range events {
		l.Engine.Apply(event, now)
		l.apply(ctx, event)
	}
	seen := l.Engine.Observe(now)
	l.Reporter.Status(l.Engine.Status())
	for _, note := range seen.Notes {
		l.Reporter.Note(note)
	}
	opens := l.reboot.addTo(&seen, l.Reporter, now)
	l.forecastNewCauses(ctx, seen, now)
	if wake := when.Soonest(seen.Wake, opens); !wake.IsZero() {
		return time.After(time.Until(wake))
	}
	return nil
}

func (l *loop) apply(ctx context.Context, event pass.Event) {
	switch e := event.(type) {
	case pass.PodsListed:
		clear(l.pods)
		for _, pod := range e.Pods {
			l.pods[pod.UID] = pod
		}
		// A shutdown may leave no time to ask.
		go func() { l.put(pass.NodesCounted{Only: l.Cluster.OnlyNode(ctx)}) }()
	case pass.PodSeen:
		l.pods[e.Pod.UID] = e.Pod
	case pass.PodGone:
		delete(l.pods, e.UID)
	case pass.NodesCounted:
		l.onlyNode = e.Only
	case pass.SentinelSeen:
		l.reboot.sentinel = e
	case pass.NodeSeen:
		if e.Node != nil {
			l.seekCloud(ctx, e.Node.ProviderID)
		}
	}
}

func (l *loop) seekCloud(ctx context.Context, providerID string) {
	if l.hasCloud || slices.Contains(l.sought, providerID) {
		return
	}
	cloud := l.FindCloud(providerID)
	if cloud == nil {
		l.sought = append(l.sought, providerID)
		return
	}
	l.hasCloud = true
	l.Engine.Apply(pass.FeedsChosen{Names: cloud.Feeds()}, time.Now())
	go cloud.Run(ctx, func(feed pass.Feed) { l.put(pass.FeedSeen{Feed: feed}) })
}

// forecastNewCauses records one drain for all the causes that stand, each time that one arises.
func (l *loop) forecastNewCauses(ctx context.Context, seen pass.Observation, now time.Time) {
	demand, view := seen.Demand, seen.View
	goingDown := !demand.Signal.IsZero()
	if awaitsPods := !view.EverListed && view.Lost.Code == ""; awaitsPods && !goingDown {
		return
	}
	arose := slices.ContainsFunc(demand.Active, func(c model.Cause) bool {
		told, ok := model.FindCause(l.told, c)
		return !ok || !told.Since.Equal(c.Since)
	})
	if l.told = demand.Active; !arose {
		return
	}
	facts := forecast.Facts{
		Node: cmp.Or(view.Name, l.NodeName), ControlPlane: view.ControlPlane, OnlyNode: l.onlyNode, Pods: slices.Collect(maps.Values(l.pods)),
		Policy: l.Policy, KubeletShutdown: demand.KubeletShutdown, PowerCut: demand.PowerCut, NoAPIServer: !view.Listed,
		Unprotected: true, Observed: true,
	}
	if demand.Bypass {
		facts.NoHandover = "the shutdown skipped logind"
	}
	if !goingDown {
		facts.HostUp = &forecast.HostUp{
			GoingDown: slices.ContainsFunc(demand.Active, func(c model.Cause) bool { return c.GoingDown }),
			Daemons:   demand.Daemons, DaemonsLate: demand.DaemonsLate, Reboot: slices.ContainsFunc(demand.Active, model.IsReboot),
		}
	}
	if !demand.Deadline.IsZero() {
		facts.Window = max(demand.Deadline.Sub(now).Round(time.Second), time.Second)
	}
	drain := missedDrain{at: now, causes: demand.Active, facts: facts}
	if !view.EverListed {
		drain.podsUnknown = cmp.Or(view.Lost.Text, "the API server had not answered yet")
	}
	l.recorder.record(ctx, drain)
}
