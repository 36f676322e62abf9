package observe

import (
	"context"
	"fmt"
	"sync"
	"time"

	"bowout/agent/engine/forecast"
	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/problem"
	"bowout/agent/report/history"
	"bowout/agent/text"
)

const (
	// readTimeout bounds the reading of budgets and Services, and exitReadTimeout how long that may delay an exit.
	readTimeout, exitReadTimeout = 30 * time.Second, time.Second / 2
	// exitSaveTimeout is how long an exit waits for the disk.
	exitSaveTimeout = 3 * time.Second

	unread = "they could not be read in time"
)

// missedDrain is a drain that would have begun.
type missedDrain struct {
	at     time.Time
	causes []model.Cause
	facts  forecast.Facts
	// podsUnknown says why the facts have no pods, if they were never listed.
	podsUnknown string
}

// recorder tells of each missed drain and saves its report, apart from the loop.
type recorder struct {
	agent    Agent
	underWay sync.WaitGroup
	// saving lets one report be written at a time, as the store needs.
	saving sync.Mutex
}

// record does not block. Nothing holds the host, so the report is first saved from what is
// in memory, and only then again with what the API server says of budgets and Services.
func (r *recorder) record(ctx context.Context, drain missedDrain) {
	r.underWay.Go(func() {
		// The reading outlives ctx for a moment, since the SIGTERM of a shutdown comes just after its signal.
		reading, end := context.WithTimeout(context.WithoutCancel(ctx), readTimeout)
		defer end()
		defer context.AfterFunc(ctx, func() { time.AfterFunc(exitReadTimeout, end) })()

		first := drain.facts
		first.BudgetsUnknown, first.ServicesUnknown = unread, unread
		made := forecast.Make(first, drain.at)
		made.PodsUnknown = drain.podsUnknown
		r.tellPods(drain, made)
		r.save(drain, made)
		if facts, ok := r.complete(reading, drain.facts); ok {
			made = forecast.Make(facts, drain.at)
			r.save(drain, made)
		}
		for _, concern := range made.Concerns {
			if !concern.Paced {
				text := problem.Warn(concern.Code, concern.Summary(), concern.Fix).String()
				r.tell(drain, pass.Note{Kind: pass.NoteWould, Warning: true, Code: concern.Code, Text: text})
			}
		}
	})
}

// knownPods is a Cluster whose pods are those that there were when the cause arose.
type knownPods struct {
	Cluster
	facts forecast.Facts
}

func (k knownPods) Pods(context.Context) ([]*model.Pod, error) { return k.facts.Pods, nil }

func (r *recorder) complete(ctx context.Context, facts forecast.Facts) (forecast.Facts, bool) {
	if facts.NoAPIServer {
		return facts, false
	}
	read, err := forecast.Gather(ctx, knownPods{r.agent.Cluster, facts}, &model.Node{Name: facts.Node})
	facts.OnlyNode = facts.OnlyNode || read.OnlyNode // false is also the answer to a request that failed
	facts.Budgets, facts.BudgetsUnknown = read.Budgets, read.BudgetsUnknown
	facts.Backends, facts.SurgeObstacles, facts.ServicesUnknown = read.Backends, read.SurgeObstacles, read.ServicesUnknown
	return facts, err == nil && ctx.Err() == nil
}

func (r *recorder) save(drain missedDrain, forecast model.Forecast) {
	r.saving.Lock()
	defer r.saving.Unlock()
	if err := r.agent.Save(history.FromForecast(r.agent.BootID, drain.causes, drain.at, drain.facts.Pods, forecast)); err != nil {
		r.tell(drain, pass.Note{Kind: pass.NoteWould, Warning: true, Code: problem.ReportFailed, Text: err.Error() + "; make state-dir writable"})
	}
}

func (r *recorder) tellPods(drain missedDrain, forecast model.Forecast) {
	text := fmt.Sprintf("would stop %s and leave %d", text.Count(forecast.Stops(), "pod"), len(forecast.Pods)-forecast.Stops())
	if drain.podsUnknown != "" {
		text = "would not know the pods: " + drain.podsUnknown
	}
	r.tell(drain, pass.Note{Kind: pass.NoteDryRun, Text: "a drain for " + model.DescribeCauses(drain.causes) + " " + text + "; nothing is done, and bowout report on the host has the details"})
	for _, pod := range forecast.Pods {
		status := &pass.PodStatus{Namespace: pod.Namespace, Name: pod.Name, Tier: pod.Tier}
		r.tell(drain, pass.Note{Kind: pass.NoteWould, Pod: status, Text: status.ID() + ": would " + wouldDo(pod) + ": " + pod.Reason})
	}
}

func wouldDo(pod model.ForecastPod) string {
	switch {
	case pod.Verdict == model.Leave:
		return "leave it"
	case pod.Verdict != model.Evict:
		return "wait for it"
	case pod.Method == model.InPlace:
		return fmt.Sprintf("stop it in place with %gs of grace", pod.GraceSeconds)
	}
	return fmt.Sprintf("evict it with %gs of grace", pod.GraceSeconds)
}

func (r *recorder) tell(drain missedDrain, note pass.Note) {
	note.At, note.Node, note.Text = time.Now(), drain.facts.Node, "dry run: "+note.Text
	r.agent.Reporter.Note(note)
}

// finish waits for the reports that are under way, but not for a dead disk.
func (r *recorder) finish() {
	done := make(chan struct{})
	go func() {
		r.underWay.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(exitSaveTimeout):
	}
}
