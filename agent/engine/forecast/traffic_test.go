package forecast

import (
	"strings"
	"testing"
	"time"

	"bowout/agent/engine/plan"
	"bowout/agent/model"
)

// served is a node with one of the Deployment web's replicas, which has no preStop hook.
func served() Facts {
	return Facts{
		Node: "worker-1", Window: 2 * time.Minute,
		Pods: []*model.Pod{{
			UID: "1", Namespace: "shop", Name: "web-abc-1", Node: "worker-1", Ready: true, Grace: 30 * time.Second,
			Owner: model.Owner{Kind: "ReplicaSet", Name: "web-abc"}, Labels: map[string]string{"pod-template-hash": "abc"}, Annotations: map[string]string{},
		}},
		Backends: map[string]model.Backend{"1": {Services: []string{"web"}}},
	}
}

func TestEachWayToFailRequestsGetsOnlyTheCuresThatWouldWork(t *testing.T) {
	type edits []func(*Facts)
	sleeps := func(f *Facts) { f.Pods[0].HasPreStop = true }
	backend := func(edit func(*model.Backend)) func(*Facts) {
		return func(f *Facts) {
			b := f.Backends["1"]
			edit(&b)
			f.Backends["1"] = b
		}
	}
	alone := backend(func(b *model.Backend) { b.Alone = true })
	sole := func(strategy model.Strategy) func(*Facts) {
		return backend(func(b *model.Backend) { b.Alone, b.Only, b.Sole, b.Strategy = true, true, true, strategy })
	}
	auto := func(f *Facts) {
		f.Policy.Handover, f.Policy.AutoHandover, f.Policy.MinHold, f.Policy.AutoMinHold = plan.LongestPause, true, plan.AutoMinHold, true
	}
	k3s := func(f *Facts) { f.NoHandover = "k3s" }
	handover := func(f *Facts) { f.Policy.Handover = 10 * time.Second }
	closed := func(f *Facts) {
		f.Budgets = []model.Budget{{Namespace: "shop", Name: "web", Selects: func(map[string]string) bool { return true }, Expected: 1, Healthy: 1, Needed: 1}}
	}
	annotated := func(key, value string) func(*Facts) {
		return func(f *Facts) { f.Pods[0].Annotations["bowout.dev/"+key] = value }
	}
	stateful := func(f *Facts) {
		f.Pods[0].Owner.Kind = "StatefulSet"
		backend(func(b *model.Backend) { b.NoReplacement = f.Pods[0].WhyNoReplacement() })(f)
	}
	local := backend(func(b *model.Backend) { b.Local = true })
	for name, c := range map[string]struct {
		edits edits
		// kinds are those of all concerns, and ends is the end of the last one's fix.
		kinds, ends string
	}{
		"no hook":                                {nil, "stops-while-routed", "set handover to auto"},
		"the defaults":                           {edits{auto}, "", ""},
		"a sole replica that may run twice":      {edits{auto, sole(model.Rolling)}, "", ""},
		"whose strategy is unread":               {edits{auto, sole("")}, "no-other-replica", "--read-deployments | kubectl apply -f -"},
		"or is read only by the caller":          {edits{auto, sole(model.Rolling), func(f *Facts) { f.StrategiesHidden = true }}, "no-other-replica", "--read-deployments | kubectl apply -f -"},
		"or who has no Deployment":               {edits{auto, sole(""), func(f *Facts) { f.Pods[0].Labels = nil }}, "no-other-replica", "if two copies may run"},
		"a singleton":                            {edits{auto, sole(model.Recreate)}, "no-other-replica", "on another node"},
		"that is annotated":                      {edits{auto, sole(model.Recreate), annotated("handover", "true")}, "", ""},
		"a pod that opts out":                    {edits{auto, annotated("handover", "false")}, "stops-while-routed", "bowout.dev/handover"},
		"a mistyped wish":                        {edits{auto, annotated("handover", "yes")}, "wish-ignored", "pod template"},
		"a sole replica on k3s":                  {edits{auto, k3s, sole(model.Rolling)}, "no-other-replica", "with a preStop sleep of 5 s"},
		"a Local Service with a balancer":        {edits{auto, local, func(f *Facts) { f.Balanced = true }}, "", ""},
		"no Service":                             {edits{func(f *Facts) { f.Backends = nil }}, "", ""},
		"a DaemonSet's metrics":                  {edits{func(f *Facts) { f.Pods[0].Owner.Kind = "DaemonSet" }}, "", ""},
		"a pod that is not Ready":                {edits{func(f *Facts) { f.Pods[0].Ready = false }}, "", ""},
		"a Local Service, and no handover":       {edits{local}, "stops-while-routed", "set handover to auto"},
		"a surge of a bare ReplicaSet":           {edits{sleeps, func(f *Facts) { f.Pods[0].Labels = nil }, alone, closed}, "budget-never-opens no-other-replica", "on another node"},
		"a closed budget, and no right to surge": {edits{sleeps, alone, closed, func(f *Facts) { f.NoSurge = "no" }}, "budget-never-opens no-other-replica", "surge=true"},
		"two budgets":                            {edits{sleeps, alone, closed, func(f *Facts) { f.Budgets = append(f.Budgets, f.Budgets[0]) }}, "two-budgets no-other-replica", "bowout.dev/surge=true"},
		"a hook":                                 {edits{sleeps}, "", ""},
		"a handover":                             {edits{handover, alone}, "", ""},
		"a Local Service":                        {edits{handover, local}, "stops-while-routed", "that the balancer needs"},
		"with min-hold":                          {edits{handover, local, func(f *Facts) { f.Policy.MinHold = 7 * time.Second }}, "", ""},
		"k3s":                                    {edits{handover, k3s}, "stops-while-routed", "sleep of 5 s"},
		"no time to spare":                       {edits{handover, func(f *Facts) { f.Window = 32 * time.Second }}, "stops-while-routed", "time for a handover"},
		"one replica":                            {edits{sleeps, alone}, "no-other-replica", "set handover to auto"},
		"one of a StatefulSet":                   {edits{alone, handover, stateful}, "no-other-replica", "on another node"},
		"a closed budget":                        {edits{sleeps, alone, handover, closed}, "budget-never-opens no-other-replica", "bowout.dev/surge=true"},
		"which is ignored":                       {edits{alone, handover, closed, annotated("budgets", "ignore")}, "budget-never-opens", "maxUnavailable"},
		"a surge":                                {edits{sleeps, alone, closed, annotated("surge", "true")}, "budget-closed", ""},
		"a surge with no rights":                 {edits{sleeps, annotated("surge", "true"), func(f *Facts) { f.NoSurge = "no" }}, "surge-failed", "its credentials"},
		"a StatefulSet's surge":                  {edits{sleeps, stateful, annotated("surge", "true")}, "wish-ignored", "pod template"},
		"a mistyped mode":                        {edits{sleeps, annotated("budgets", "never")}, "wish-ignored", "pod template"},
	} {
		facts := served()
		for _, edit := range c.edits {
			edit(&facts)
		}
		var kinds []string
		var last model.Concern
		for _, last = range Make(facts, time.Now()).Concerns {
			kinds = append(kinds, string(last.Kind))
		}
		if strings.Join(kinds, " ") != c.kinds || !strings.HasSuffix(last.Fix, c.ends) {
			t.Errorf("%s: got %v, and last %+v", name, kinds, last)
		}
	}
}

func TestPodsUnderOneBudgetKeepTheirOwnModes(t *testing.T) {
	facts := served()
	kept := *facts.Pods[0]
	kept.UID, kept.Name, kept.Annotations = "2", "web-abc-2", map[string]string{"bowout.dev/budgets": "always"}
	facts.Pods, facts.Backends = append(facts.Pods, &kept), nil
	facts.Budgets = []model.Budget{{Namespace: "shop", Name: "web", Selects: func(map[string]string) bool { return true }, Expected: 2, Healthy: 2, Needed: 2}}
	if got := Make(facts, time.Now()).Concerns; len(got) != 2 || got[0].OverrideSeconds == nil || got[1].OverrideSeconds != nil {
		t.Errorf("got %+v", got)
	}
}
