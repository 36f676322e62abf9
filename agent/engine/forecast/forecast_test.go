package forecast

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/engine/plan"
	"bowout/agent/model"
)

func all(map[string]string) bool { return true }

func kinds(forecast model.Forecast) string {
	var found []string
	for _, c := range forecast.Concerns {
		found = append(found, string(c.Kind))
	}
	return strings.Join(found, " ")
}

func TestWhatABudgetMeansForAPod(t *testing.T) {
	unready := func(f *Facts) { f.Pods[0].Ready = false }
	kept := func(f *Facts) { f.Pods[0].Owner, f.Policy.InPlace = model.Owner{}, plan.InPlaceAuto }
	for name, c := range map[string]struct {
		edit   func(*Facts)
		budget model.Budget
		want   model.ConcernKind
	}{
		"a kept pod asks it too":             {kept, model.Budget{Expected: 2, Healthy: 1, Needed: 1}, model.BudgetClosed},
		"an unready pod of a healthy set":    {unready, model.Budget{Expected: 2, Healthy: 1, Needed: 1}, ""},
		"an unready pod where none is asked": {unready, model.Budget{Expected: 1}, model.UnreadyProtected},
		"a pod that is already terminating":  {func(f *Facts) { f.Pods[0].GraceEnds = time.Now().Add(time.Second) }, model.Budget{Expected: 1, Needed: 1}, ""},
	} {
		facts := served()
		c.budget.Namespace, c.budget.Selects = "shop", all
		facts.Backends, facts.Budgets = nil, []model.Budget{c.budget}
		c.edit(&facts)
		if got := kinds(Make(facts, time.Now())); got != string(c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAConcernNamesTheEarliestOverrideOfItsPods(t *testing.T) {
	for _, graces := range [][]time.Duration{{10 * time.Second, 30 * time.Second}, {30 * time.Second, 10 * time.Second}} {
		facts := served()
		second := *facts.Pods[0]
		second.UID, second.Name = "2", "web-abc-2"
		facts.Pods, facts.Backends = append(facts.Pods, &second), nil
		facts.Pods[0].Grace, second.Grace = graces[0], graces[1]
		facts.Budgets = []model.Budget{{Namespace: "shop", Selects: all, Expected: 2, Healthy: 2, Needed: 2}}
		if got := *Make(facts, time.Now()).Concerns[0].OverrideSeconds; got != 89 {
			t.Errorf("with the graces %v: got %v, want 89", graces, got)
		}
	}
}

func TestAPodThatIsLeftHasNoGraceAndIsNotShownAsHeld(t *testing.T) {
	facts := served()
	facts.Pods[0].Owner, facts.NoWay, facts.Policy.InPlace = model.Owner{}, true, plan.InPlaceAuto
	if got := Make(facts, time.Now()).Pods[0]; got.Verdict != model.Leave || got.GraceSeconds != 0 {
		t.Errorf("got %+v", got)
	}
}

func TestWithNoAPIServerAPodThatIsLeftSaysWhy(t *testing.T) {
	for want, edit := range map[string]func(*Facts){
		"only a shutdown stops pods in place": func(f *Facts) { f.HostUp = &HostUp{} },
		"no way to stop it in place":          func(f *Facts) { f.NoWay = true },
		"stop-in-place is never":              func(f *Facts) { f.Policy.InPlace = plan.InPlaceNever },
	} {
		facts := served()
		facts.NoAPIServer, facts.BudgetsUnknown, facts.Policy = true, "forbidden", plan.Policy{InPlace: plan.InPlaceAuto, Handover: time.Second}
		edit(&facts)
		got := Make(facts, time.Now())
		if !strings.HasSuffix(got.Pods[0].Reason, want) || got.BudgetsUnknown != "" || got.HandoverSeconds != 0 {
			t.Errorf("want %q and no word of budgets or a handover, got %+v", want, got)
		}
	}
}

func TestLoadBalancersAreWaitedForOnlyIfTheyAreTold(t *testing.T) {
	for name, c := range map[string]struct {
		edit  func(*Facts)
		start float64
	}{
		"a shutdown":    {func(*Facts) {}, 5},
		"a notice":      {func(f *Facts) { f.HostUp = &HostUp{GoingDown: true} }, 5},
		"a condition":   {func(f *Facts) { f.HostUp = &HostUp{} }, 0},
		"a power cut":   {func(f *Facts) { f.PowerCut = true }, 0},
		"no API server": {func(f *Facts) { f.NoAPIServer = true }, 0},
	} {
		facts := served()
		facts.Policy = plan.Policy{Settle: 5 * time.Second, InPlace: plan.InPlaceAuto}
		c.edit(&facts)
		if got := Make(facts, time.Now()).Tiers[0].StartSeconds; got != c.start {
			t.Errorf("%s: the first tier starts after %v s, want %v", name, got, c.start)
		}
	}
}

func TestWhyThereIsNoHandoverIsSaidOnlyWhereItMatters(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(*Facts)
		want string
	}{
		"requests would fail":    {func(*Facts) {}, "k3s"},
		"none would":             {func(f *Facts) { f.Backends = nil }, ""},
		"it is set":              {func(f *Facts) { f.Backends, f.Policy.Handover = nil, time.Second }, "k3s"},
		"the kubelet shuts down": {func(f *Facts) { f.KubeletShutdown = true }, "the kubelet's own graceful shutdown is on"},
	} {
		facts := served()
		facts.NoHandover = "k3s"
		c.edit(&facts)
		if got := Make(facts, time.Now()); got.NoHandover != c.want || got.HandoverSeconds != facts.Policy.Handover.Seconds() {
			t.Errorf("%s: got %q and %v s, want %q", name, got.NoHandover, got.HandoverSeconds, c.want)
		}
	}
}

// cluster has two pods behind the Services "lonely" and "shared". Reads of the parts in broken fail.
type cluster struct {
	broken []string
	mu     sync.Mutex
	reads  []string
}

func (c *cluster) read(part string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.reads = append(c.reads, part)
	if slices.Contains(c.broken, part) {
		return errors.New("no " + part)
	}
	return nil
}

func (c *cluster) Pods(context.Context) ([]*model.Pod, error) {
	return []*model.Pod{
		pod("db", "1", "a", func(p *model.Pod) { p.Claims = []string{"local"} }),
		pod("web", "1", "a", func(p *model.Pod) {
			p.Claims, p.Annotations = []string{"remote"}, map[string]string{"bowout.dev/surge": "true"}
		}),
	}, c.read("pods")
}

func (c *cluster) Budgets(context.Context, string) ([]model.Budget, error) {
	return []model.Budget{{}}, c.read("budgets")
}

func (*cluster) OnlyNode(context.Context) bool { return false }

func (c *cluster) FindServices(context.Context, pass.FindServices) (found pass.ServicesFound) {
	if err := c.read("services"); err != nil {
		found.Failure.Text = err.Error()
		return found
	}
	return pass.ServicesFound{Pods: []model.Backend{{UID: "db1a", Services: []string{"lonely", "shared"}, Alone: true}, {UID: "web1a", Services: []string{"shared"}}}}
}

func (c *cluster) HasBalancer(context.Context) (bool, error) { return true, c.read("balancer") }

func (*cluster) SurgeObstacle(context.Context, *model.Pod) string { return "an obstacle" }

func (*cluster) ResolveVolumes(_ context.Context, pod pass.ResolveVolumes) pass.VolumesResolved {
	return pass.VolumesResolved{Local: pod.Claims[0] == "local"}
}

func TestGatherReadsEachThingOnce(t *testing.T) {
	c := &cluster{}
	facts, err := Gather(t.Context(), c, &model.Node{Name: "a"})
	slices.Sort(c.reads)
	if want := []string{"balancer", "budgets", "pods", "services"}; !facts.Balanced || err != nil || !slices.Equal(c.reads, want) {
		t.Fatalf("read %q, want %q; the error is %v", c.reads, want, err)
	}
	if !facts.Backends["db1a"].Alone || facts.Backends["web1a"].Alone {
		t.Errorf("only db is alone in a Service, but got %+v", facts.Backends)
	}
	if !facts.Pods[0].LocalVolume || facts.Pods[1].LocalVolume {
		t.Errorf("only db has a local volume, but got %+v and %+v", facts.Pods[0], facts.Pods[1])
	}
	if len(facts.SurgeObstacles) != 1 || facts.SurgeObstacles["web1a"] == "" {
		t.Errorf("only web asks for a surge, but got %v", facts.SurgeObstacles)
	}
}

func TestGatherSaysWhatItCouldNotRead(t *testing.T) {
	for _, part := range []string{"budgets", "services", "balancer"} {
		facts, err := Gather(t.Context(), &cluster{broken: []string{part}}, &model.Node{})
		if unknown := facts.BudgetsUnknown + facts.ServicesUnknown; err != nil || !strings.HasSuffix(unknown, "no "+part) {
			t.Errorf("%s: got %q and the error %v", part, unknown, err)
		}
	}
	if _, err := Gather(t.Context(), &cluster{broken: []string{"pods"}}, &model.Node{}); err == nil {
		t.Error("a forecast with no pods is no error")
	}
}

func TestWhatAListingSaysOfAPodsReplicas(t *testing.T) {
	for name, c := range map[string]struct {
		other             func(*model.Pod)
		alone, only, sole bool
	}{
		"Ready":                {func(*model.Pod) {}, false, false, false},
		"on the same node":     {func(p *model.Pod) { p.Node = "a" }, true, false, false},
		"not Ready":            {func(p *model.Pod) { p.Ready = false }, true, true, false},
		"terminating":          {func(p *model.Pod) { p.GraceEnds = time.Now() }, true, true, true},
		"finished":             {func(p *model.Pod) { p.Finished = true }, true, true, true},
		"another Deployment's": {func(p *model.Pod) { p.Name = "canary-1" }, false, false, true},
		"without the port":     {func(p *model.Pod) { p.PortNames = []string{"metrics"} }, true, true, true},
	} {
		replica := func(p *model.Pod) { p.Name, p.PortNames = p.Owner.Name+"-"+p.UID, []string{"http"} }
		listing := model.Listing{
			Pods:     []*model.Pod{pod("web", "1", "a", replica), pod("web", "1", "b", func(p *model.Pod) { replica(p); c.other(p) })},
			Services: []model.Service{{Namespace: "shop", Name: "web", Selector: map[string]string{"app": "web"}, PortNames: []string{"http"}, Local: true}},
		}
		got := NewIndex(listing).Facts(&model.Node{Name: "a"}).Backends["web1a"]
		if got.Alone != c.alone || got.Only != c.only || got.Sole != c.sole || !got.Local {
			t.Errorf("with a replica that is %s: got %+v", name, got)
		}
	}
}

func TestAFewOfAServicesEndpointsTellWhatAllWould(t *testing.T) {
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		owners := []string{"a", "a-1", "b", strings.Repeat("c", 60) + "1", strings.Repeat("c", 60) + "2"}
		service := model.Service{Namespace: "shop", Name: "all", Selector: map[string]string{"team": "shop"}}
		listing := model.Listing{Services: []model.Service{service}}
		for i := range 1 + random.IntN(12) {
			p := pod("web", fmt.Sprint(i), fmt.Sprint(random.IntN(3)), func(p *model.Pod) { p.Labels, p.Ready = service.Selector, random.IntN(3) == 0 })
			p.Owner.Name = owners[random.IntN(len(owners))]
			p.Name = fmt.Sprintf("%.58s%d", p.Owner.Name+"-", i)
			listing.Pods = append(listing.Pods, p)
			service.Endpoints = append(service.Endpoints, model.Endpoint{Pod: p.Name, Node: p.Node, Ready: p.Ready})
		}
		index := NewIndex(listing)
		for _, p := range listing.Pods {
			got, want := index.Facts(&model.Node{Name: p.Node}).Backends[p.UID], model.BackendOf(p, []*model.Service{&service}, index.objects("shop"))
			if !reflect.DeepEqual(got, want) {
				t.Fatalf("seed %d, pod %s: got %+v, want %+v from %+v", seed, p.Name, got, want, service.Endpoints)
			}
		}
	}
}

func TestWhatIsUnknownHidesOnlyTheHarmsThatRestOnIt(t *testing.T) {
	var tally Tally
	tally.Add(model.Forecast{BudgetsUnknown: "budgets", ServicesUnknown: "services"}, nil)
	for harm, want := range map[Harm]string{DropsRequests: "services", BlocksDrain: "budgets", NeedsMoreTime: ""} {
		if got := tally.Plan().Unknown(harm); got != want {
			t.Errorf("%s: got %q, want %q", harm, got, want)
		}
	}
}
