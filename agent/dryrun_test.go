package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"bowout/agent/engine"
	"bowout/agent/engine/cause"
	"bowout/agent/engine/pass"
	"bowout/agent/engine/plan"
	"bowout/agent/engine/turn"
	"bowout/agent/model"
	"bowout/agent/problem"
)

// world is every adapter of one observer. Its node has the pods web and logs, and a budget that can never open.
type world struct {
	t       *testing.T
	cluster func(pass.Event)
	host    func(pass.Host)
	feed    func(pass.Feed)
	file    func(pass.SentinelSeen)
	stop    func()
	// silent keeps the API server from answering for budgets.
	silent   bool
	onlyNode bool
	saveErr  error

	mu     sync.Mutex
	saved  []engine.MissedDrain
	log    string
	status pass.Status
}

func start(t *testing.T, reboots turn.Settings) *world {
	t.Helper()
	w := &world{t: t}
	options := engine.Options{BootID: "boot", Window: time.Minute, Conditions: []cause.ConditionRule{{Type: "Broken", Status: "True", For: time.Minute}}}
	options.Reboots, options.Policy = reboots, plan.Policy{InPlace: plan.InPlaceAuto}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		DryRun{
			Options: options, NodeName: "setting", Cluster: w, Reporter: w, Save: w.save, Sentinels: w, FindCloud: func(string) Feeds { return w },
			Host: scriptedHost(func(report func(pass.Host)) {
				w.host = report
				report(pass.Host{Known: true})
			}),
		}.Run(ctx)
	})
	w.stop = func() { cancel(); running.Wait() }
	t.Cleanup(w.stop)
	synctest.Wait()
	return w
}

func (w *world) Follow(_ context.Context, report func(pass.Event))                { w.cluster = report }
func (w *world) Run(_ context.Context, report func(pass.Feed))                    { w.feed = report }
func (*world) Feeds() []string                                                    { return []string{"spot"} }
func (w *world) OnlyNode(context.Context) bool                                    { return w.onlyNode }
func (w *world) WatchSentinels(_ context.Context, report func(pass.SentinelSeen)) { w.file = report }
func (*world) Pods(context.Context) ([]*model.Pod, error)                         { return nil, nil }
func (*world) SurgeObstacle(context.Context, *model.Pod) string                   { return "" }
func (*world) FindServices(context.Context, pass.FindServices) (found pass.ServicesFound) {
	return found
}
func (*world) HasBalancer(context.Context) (bool, error) { return false, nil }

func (w *world) Budgets(ctx context.Context, _ string) ([]model.Budget, error) {
	if w.silent {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return []model.Budget{{Namespace: "shop", Name: "all", Expected: 1, Needed: 1, Selects: func(map[string]string) bool { return true }}}, nil
}

func (w *world) Note(note pass.Note) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.log += note.Text + "\n"
}

func (w *world) Status(status pass.Status) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.status = status
}

func (w *world) save(drain engine.MissedDrain) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.saved = append(slices.DeleteFunc(w.saved, func(old engine.MissedDrain) bool { return old.At.Equal(drain.At) }), drain)
	return w.saveErr
}

func (w *world) seeNode(n model.Node) {
	n.Name, n.UID, n.BootID = "worker-1", "1", "boot"
	w.cluster(pass.NodeSeen{Node: &n})
}

func (w *world) list() *world {
	pod := func(name, kind string) *model.Pod {
		return &model.Pod{UID: name, Namespace: "shop", Name: name, Node: "worker-1", Ready: true, Grace: 10 * time.Second, Owner: model.Owner{Kind: kind}}
	}
	w.cluster(pass.Identified{Node: "worker-1"})
	w.seeNode(model.Node{})
	w.cluster(pass.PodsListed{Pods: []*model.Pod{pod("gone", "ReplicaSet"), pod("logs", "DaemonSet")}})
	w.cluster(pass.PodGone{UID: "gone"})
	w.cluster(pass.PodSeen{Pod: pod("web", "ReplicaSet")})
	synctest.Wait()
	return w
}

func shutdown() *pass.Shutdown {
	return &pass.Shutdown{Action: "reboot", Since: time.Now(), Deadline: time.Now().Add(time.Minute)}
}

// expect holds the saved reports to one line each: the causes, the time to the deadline, and each pod's method.
func (w *world) expect(want ...string) {
	w.t.Helper()
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	var got []string
	for _, r := range w.saved {
		line := []string{model.DescribeCauses(r.Causes), fmt.Sprint(r.Forecast.WindowSeconds)}
		for _, pod := range r.Forecast.Pods {
			line = append(line, pod.Name+"="+string(pod.Method))
		}
		got = append(got, strings.Join(line, " "))
	}
	if !slices.Equal(got, want) {
		w.t.Fatalf("saved %q, want %q. The log:\n%s", got, want, w.log)
	}
}

func (w *world) expectLog(lines ...string) {
	w.t.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, line := range lines {
		if n := strings.Count(w.log, line); n != 1 {
			w.t.Errorf("%q is %d times in:\n%s", line, n, w.log)
		}
	}
}

func (w *world) lastStatus() pass.Status {
	time.Sleep(leastStatusPause)
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.status
}

func TestEachCauseIsForecastOnceAndAsItsOwnDrainWouldGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := start(t, turn.Settings{}).list()
		if !problem.OnlyObserved(w.lastStatus().Problems) || w.lastStatus().Protected {
			t.Errorf("the status is %+v", w.lastStatus())
		}
		w.seeNode(model.Node{Conditions: []model.StatusCondition{{Type: "Broken", Status: "True"}}})
		w.expect()
		time.Sleep(time.Hour)
		w.cluster(pass.PodGone{UID: "another"})
		want := []string{"condition (Broken=True) 0 web=eviction logs="}
		w.expect(want...)
		w.expectLog("dry run: shop/web: would evict it with 10s of grace", "dry run: shop/logs: would leave it", "shop/all can never open")

		w.seeNode(model.Node{Conditions: []model.StatusCondition{{Type: "Broken", Status: "False"}}})
		w.feed(pass.Feed{Name: "spot", Notices: []pass.Notice{{ID: "a", Detail: "at risk", Advice: true}}})
		time.Sleep(time.Second)
		w.feed(pass.Feed{Name: "spot", Notices: []pass.Notice{{ID: "b", Detail: "spot", At: time.Now().Add(2 * time.Minute)}}})
		time.Sleep(time.Second)
		if len(w.lastStatus().Causes) != 0 || len(w.lastStatus().Observed) != 1 || w.lastStatus().Phase != pass.PhaseInService {
			t.Errorf("the status is %+v", w.lastStatus())
		}
		down := shutdown()
		down.PowerCut = true
		w.host(pass.Host{Known: true, Shutdown: down})
		w.expect(append(want, "advice (at risk) 0 web=eviction logs=", "notice (spot) 120 web=eviction logs=eviction",
			"shutdown (reboot), notice (spot) 60 web=in-place logs=in-place")...)
	})
}

func TestAShutdownIsSavedBeforeTheAPIServerIsAskedAnything(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := start(t, turn.Settings{}).list()
		w.silent = true
		w.host(pass.Host{Known: true, Shutdown: shutdown()})
		w.expect("shutdown (reboot) 60 web=eviction logs=eviction")
		stopped := time.Now()
		w.stop()
		if took, unknown := time.Since(stopped), w.saved[0].Forecast.BudgetsUnknown; took != exitReadTimeout || unknown != "they could not be read in time" {
			t.Errorf("the exit took %s, and of budgets the report says %q", took, unknown)
		}
	})
}

func TestAShutdownThatFirstShowsInTheStopIsSavedBeforeTheExit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := start(t, turn.Settings{}).list()
		w.cluster(pass.ClusterLost{Problem: problem.Fail(problem.ClusterLost, "no route", "")})
		w.host(pass.Host{Known: true, Shutdown: shutdown()})
		w.stop()
		w.expect("shutdown (reboot) 60 web=in-place logs=in-place")
		if problem.OnlyObserved(w.lastStatus().Problems) {
			t.Errorf("with no API server, the problems are only %v", w.lastStatus().Problems)
		}
	})
}

func TestPodsThatWereNeverListedAreUnknownAndNotNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := start(t, turn.Settings{})
		w.host(pass.Host{Known: true, Shutdown: shutdown()})
		w.expect("shutdown (reboot) 60")
		if w.expectLog("would not know the pods"); w.saved[0].Forecast.PodsUnknown == "" {
			t.Errorf("the report is %+v", w.saved[0].Forecast)
		}
	})
}

func TestARebootIsForecastOnceWhenItsTurnCouldFirstBegin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		windows, err := turn.ParseWindows("02:00+1h") // the bubble's clock starts at midnight
		if err != nil {
			t.Fatal(err)
		}
		w := start(t, turn.Settings{Mode: turn.WhenNeeded, Schedule: turn.Schedule{Windows: windows, Zone: time.UTC}}).list()
		w.file(pass.SentinelSeen{Path: "/run/reboot-required", Modified: time.Now()})
		time.Sleep(time.Hour)
		w.expect()
		w.expectLog("would wait for its window, which opens at 2000-01-01T02:00:00Z")
		time.Sleep(3 * time.Hour)
		w.seeNode(model.Node{}) // the window has closed again
		time.Sleep(3 * 24 * time.Hour)
		needed := "reboot (/run/reboot-required) 0 web=eviction logs="
		w.expect(needed)

		request := model.RebootRequest{Since: time.Now(), Now: true}.Encode()
		w.seeNode(model.Node{Turn: model.TurnMarks{Request: request, Paused: "true"}})
		w.expect(needed)
		w.seeNode(model.Node{Turn: model.TurnMarks{Request: request}})
		w.expect(needed, "reboot (requested) 0 web=eviction logs=")
	})
}

func (*world) ResolveVolumes(context.Context, pass.ResolveVolumes) pass.VolumesResolved {
	return pass.VolumesResolved{}
}

func TestARebootWaitsForWhatAnOperatorHasDoneToTheNode(t *testing.T) {
	for waiting, stopped := range map[string]model.Node{
		"the annotation bowout.dev/hold to be removed": {Held: true},
		"this node to be resumed":                      {Turn: model.TurnMarks{Paused: "true"}},
		"the fleet to be resumed":                      {Turn: model.TurnMarks{FleetPaused: "true"}},
	} {
		synctest.Test(t, func(t *testing.T) {
			w := start(t, turn.Settings{Mode: turn.WhenNeeded}).list()
			w.seeNode(stopped)
			w.file(pass.SentinelSeen{Path: "/run/reboot-required", Modified: time.Now()})
			time.Sleep(time.Hour)
			w.seeNode(stopped)
			w.expect()
			w.expectLog("the node would wait for " + waiting)
			w.seeNode(model.Node{})
			if got := w.last().Causes; len(got) != 1 || !model.EndsInReboot(got[0]) {
				t.Errorf("once nothing stops it, the causes are %v", got)
			}
		})
	}
}

func TestARequestIsNoNeedWhereRebootsAreOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := start(t, turn.Settings{}).list()
		w.seeNode(model.Node{Turn: model.TurnMarks{Request: model.RebootRequest{Since: time.Now()}.Encode()}})
		w.expect()
		if strings.Contains(w.log, "would wait") {
			t.Errorf("the log is:\n%s", w.log)
		}
	})
}

// last returns the latest report.
func (w *world) last() engine.MissedDrain {
	w.t.Helper()
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.saved) == 0 {
		w.t.Fatalf("nothing is saved. The log:\n%s", w.log)
	}
	return w.saved[len(w.saved)-1]
}

func TestAForecastGoesByHowTheHostGoesDown(t *testing.T) {
	type facts struct{ onlyNode, kubeletShutdown, noHandover, hostUp bool }
	for name, c := range map[string]struct {
		onlyNode, kubelet, bypass bool
		want                      facts
	}{
		"through logind":     {},
		"the only node":      {onlyNode: true, want: facts{onlyNode: true}},
		"the kubelet's lock": {kubelet: true, want: facts{kubeletShutdown: true}},
		"past logind":        {kubelet: true, bypass: true, want: facts{noHandover: true}},
	} {
		synctest.Test(t, func(t *testing.T) {
			w := start(t, turn.Settings{})
			w.onlyNode = c.onlyNode
			down := shutdown()
			down.Bypass = c.bypass
			w.list().host(pass.Host{Known: true, KubeletShutdown: c.kubelet, Shutdown: down})
			f := w.last().Facts
			if got := (facts{f.OnlyNode, f.KubeletShutdown, f.NoHandover != "", f.HostUp != nil}); got != c.want {
				t.Errorf("%s: got %+v, want %+v", name, got, c.want)
			}
			if got := w.last().Forecast; got.Node != "worker-1" || got.BudgetsUnknown+got.ServicesUnknown != "" {
				t.Errorf("%s: the forecast is %+v", name, got)
			}
		})
	}
}

func TestACauseWaitsForThePodsUnlessTheyCannotBeListed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := start(t, turn.Settings{})
		w.seeNode(model.Node{})
		w.feed(pass.Feed{Name: "spot", Notices: []pass.Notice{{ID: "a", Detail: "at risk", Advice: true}}})
		w.expect()
		w.cluster(pass.ClusterLost{Problem: problem.Fail(problem.ClusterLost, "no route", "")})
		if got := w.last().Forecast; got.PodsUnknown != "no route" || got.Node != "setting" {
			t.Errorf("the forecast is %+v", got)
		}
	})
}

func TestASecondShutdownHasAReportOfItsOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := start(t, turn.Settings{}).list()
		w.host(pass.Host{Known: true, Shutdown: shutdown()})
		time.Sleep(time.Second)
		w.cluster(pass.PodsListed{})
		w.host(pass.Host{Known: true, Shutdown: shutdown()})
		w.expect("shutdown (reboot) 60 web=eviction logs=eviction", "shutdown (reboot) 60")
		w.expectLog("dry run: a drain for shutdown (reboot) would stop 2 pods and leave 0", "would stop 0 pods")
	})
}

func TestAReportThatCannotBeSavedIsAWarning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := start(t, turn.Settings{})
		w.saveErr = errors.New("read-only")
		w.host(pass.Host{Known: true, Shutdown: shutdown()})
		synctest.Wait()
		w.expectLog("dry run: read-only; make state-dir writable")
	})
}

func TestAnEarlierAgentsDrainIsShownAndNotResumed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := start(t, turn.Settings{})
		record := `{"version":1,"bootID":"boot","causes":[{"kind":"condition","id":"Broken"}],"marks":{"cordon":true}}`
		w.seeNode(model.Node{Marks: model.Marks{Cordoned: true, Record: record}})
		if got := w.lastStatus().Phase; got != pass.PhaseInService {
			t.Errorf("before the start is over, the phase is %s", got)
		}
		w.cluster(pass.PodsListed{})
		if got := w.lastStatus(); got.Phase != pass.PhaseCordoned || len(got.Causes) != 1 {
			t.Errorf("the status is %+v", got)
		}
		w.expect()
	})
}

func TestAnEarlierAgentsTurnIsNotResumed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := start(t, turn.Settings{}).list()
		state := model.RebootState{Step: model.StepDraining, Token: "token", BootID: "boot", Began: time.Now(), Due: time.Now().Add(time.Hour)}
		w.seeNode(model.Node{Turn: model.TurnMarks{Turn: state.Token, State: state.Encode()}})
		w.expect()
	})
}

func TestTheConditionOfANodeThatIsRegisteredAnewIsANewCause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := start(t, turn.Settings{}).list()
		broken := []model.StatusCondition{{Type: "Broken", Status: "True"}}
		w.seeNode(model.Node{Conditions: broken})
		time.Sleep(time.Hour)
		w.cluster(pass.NodeSeen{Node: &model.Node{Name: "worker-1", UID: "2", BootID: "boot", Conditions: broken}})
		time.Sleep(time.Hour)
		const report = "condition (Broken=True) 0 web=eviction logs="
		w.expect(report, report)
	})
}
