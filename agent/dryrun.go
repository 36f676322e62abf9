package agent

import (
	"context"
	"sync"
	"time"

	"bowout/agent/engine"
	"bowout/agent/engine/forecast"
	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/problem"
	"bowout/agent/task"
)

const (
	// readTimeout bounds the reading of budgets and Services, and exitReadTimeout how long that may delay an exit.
	readTimeout, exitReadTimeout = 30 * time.Second, time.Second / 2
	// exitSaveTimeout is how long an exit waits for the disk.
	exitSaveTimeout = 3 * time.Second
)

// ClusterReader is the part of the API server that is read.
type ClusterReader interface {
	Follow(ctx context.Context, report func(pass.Event))
	forecast.Cluster
}

// DryRun observes a node: for each cause it tells and saves what a drain would have done.
// It cannot change the host, the cluster or the cloud, since its adapters only read.
type DryRun struct {
	Options engine.Options
	// NodeName is the setting. It stands in for the Node's name until that is known.
	NodeName string
	Cluster  ClusterReader
	// Reporter's Note must be safe for concurrent use.
	Reporter  Reporter
	Host      HostWatcher
	Sentinels Sentinels
	// FindCloud is as in an Agent.
	FindCloud func(providerID string) Feeds
	// Save returns once the report of a drain is on the disk. It replaces an earlier one of that drain.
	Save     func(drain engine.MissedDrain) error
	Watchdog Watchdog
}

// Run observes the node until ctx ends. It then returns once the last report is saved.
func (d DryRun) Run(ctx context.Context) {
	observer, reports := engine.NewObserver(d.Options, d.NodeName, time.Now()), &recorder{DryRun: d}
	defer reports.tasks.Wait(exitSaveTimeout)
	l := newLoop(observer, d.Reporter)
	l.watchdog, l.findFeeds = d.Watchdog, d.FindCloud
	l.start = func(ctx context.Context, effect pass.Effect) {
		switch effect.(type) {
		case pass.CountNodes:
			l.ask(ctx, task.Key{Kind: "count"}, func(ctx context.Context) pass.Event { return pass.NodesCounted{Only: d.Cluster.OnlyNode(ctx)} })
		case pass.SaveMissedDrain:
			reports.record(ctx, observer.MissedDrain())
		}
	}
	defer l.tasks.Wait(exitTimeout)
	l.followHost(ctx, d.Host)
	l.followSentinels(ctx, d.Options.Reboots, d.Sentinels)
	l.seekCloud(ctx, "")
	l.follow(ctx, "cluster", d.Cluster.Follow)
	l.run(ctx, func(pass.Status) bool { return false })
}

// recorder saves the reports of missed drains, apart from the loop.
type recorder struct {
	DryRun
	tasks task.Runner
	// saving lets one report be written at a time, as the store needs.
	saving sync.Mutex
}

// record does not block. Nothing holds the host, so the report is first saved from what is
// in memory, and only then again with what the API server says of budgets and Services.
func (r *recorder) record(ctx context.Context, drain engine.MissedDrain) {
	// The reading outlives ctx for a moment, since the SIGTERM of a shutdown comes just after its signal.
	r.tasks.Go(context.WithoutCancel(ctx), task.Key{ID: drain.At.String()}, func(reading context.Context) {
		reading, end := context.WithTimeout(reading, readTimeout)
		defer end()
		defer context.AfterFunc(ctx, func() { time.AfterFunc(exitReadTimeout, end) })()

		r.save(drain)
		if facts, ok := r.readRest(reading, drain.Facts); ok {
			drain.Forecast = forecast.Make(facts, drain.At)
			r.save(drain)
		}
		for _, concern := range drain.Forecast.Concerns {
			if !concern.Paced {
				r.warn(drain, problem.Warn(concern.Code, concern.Summary(), concern.Fix))
			}
		}
	})
}

// knownPods is a cluster whose pods are those that there were when the cause arose.
type knownPods struct {
	forecast.Cluster
	pods []*model.Pod
}

func (k knownPods) Pods(context.Context) ([]*model.Pod, error) { return k.pods, nil }

// readRest adds the facts that the agent does not follow.
func (r *recorder) readRest(ctx context.Context, facts forecast.Facts) (forecast.Facts, bool) {
	if facts.NoAPIServer {
		return facts, false
	}
	read, err := forecast.Gather(ctx, knownPods{r.Cluster, facts.Pods}, &model.Node{Name: facts.Node})
	facts.OnlyNode = facts.OnlyNode || read.OnlyNode // false is also the answer to a request that failed
	facts.Budgets, facts.BudgetsUnknown = read.Budgets, read.BudgetsUnknown
	facts.Backends, facts.SurgeObstacles, facts.ServicesUnknown, facts.Balanced = read.Backends, read.SurgeObstacles, read.ServicesUnknown, read.Balanced
	return facts, err == nil && ctx.Err() == nil
}

func (r *recorder) save(drain engine.MissedDrain) {
	r.saving.Lock()
	defer r.saving.Unlock()
	if err := r.Save(drain); err != nil {
		r.warn(drain, problem.Warn(problem.ReportFailed, err.Error(), "make state-dir writable"))
	}
}

func (r *recorder) warn(drain engine.MissedDrain, found problem.Problem) {
	r.Reporter.Note(pass.Note{
		At: time.Now(), Node: drain.Facts.Node, Kind: pass.NoteWould, Warning: true, Code: found.Code, Text: engine.DryRunPrefix + found.String(),
	})
}
