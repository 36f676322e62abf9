package check

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/host/hook"
	"bowout/agent/host/inplace"
	"bowout/agent/model"
	"bowout/agent/problem"
	"bowout/agent/report/history"
	"bowout/systemd"
)

func healthy() Facts {
	f := Facts{
		Host: Host{
			BootID: "b1", Locked: true, Version: 257, Window: time.Minute, Limit: time.Minute, ManageLogind: true,
			LimitFile: systemd.LimitFile{Path: systemd.DropIn, Limit: time.Minute},
			Holder:    "systemd unit, pid 1", Verdict: &history.Verdict{Protected: true},
		},
		Cluster: Cluster{Node: &model.Node{Name: "worker-1", BootID: "b1"}, Sealed: true},
		Cloud:   Cloud{Setting: "none"},
	}
	for _, need := range Needs() {
		f.Cluster.Rights = append(f.Cluster.Rights, Right{need, true})
	}
	return f
}

func TestEachFaultIsFoundWithItsFixAndOnlySomeEndProtection(t *testing.T) {
	refused := errors.New("refused")
	for name, c := range map[string]struct {
		edit func(*Facts)
		// want is each finding that is not ok.
		want string
	}{
		"nothing wrong":           {func(*Facts) {}, ""},
		"agent stopped":           {func(f *Facts) { f.Host.Holder, f.Host.Verdict, f.Host.Locked = "", nil, false }, "agent:failed:no-agent lock:failed:no-lock"},
		"lock held, cannot drain": {func(f *Facts) { f.Host.Verdict = &history.Verdict{Problems: []string{"no kubeconfig"}} }, "agent:failed:cannot-drain"},
		"lock with no agent":      {func(f *Facts) { f.Host.Holder, f.Host.Verdict = "", nil }, "agent:failed:agent-elsewhere"},
		"idle setting":            {func(f *Facts) { f.Doubts = []string{"it has no effect"} }, "settings:warning:setting-ineffective"},
		"logind hangs":            {func(f *Facts) { f.Host.Logind = systemd.ErrNoReply }, "lock:failed:logind-hung"},
		"limit is short":          {func(f *Facts) { f.Host.Limit = 5 * time.Second }, "limit:warning:limit-not-loaded"},
		"limit is off":            {func(f *Facts) { f.Host.Limit = 0 }, "limit:failed:limit-not-loaded"},
		"kubelet's shutdown":      {func(f *Facts) { f.Host.KubeletLock = true }, "kubelet:warning:kubelet-shutdown"},
		"DaemonSet":               {func(f *Facts) { f.Host.Holder = "DaemonSet pod, pid 1" }, "bypass:warning:not-a-unit"},
		"two agents":              {func(f *Facts) { f.Host.Standby = "DaemonSet pod, pid 2" }, "agent:warning:second-agent"},
		"scopes unordered": {func(f *Facts) {
			f.Host.Verdict.Warnings = []string{"any words; a fix"}
			f.Host.Verdict.Faults = []problem.Problem{problem.Warn(problem.UnitsUnordered, "any words", "a fix")}
		}, "bypass:warning:units-unordered"},
		"the agent's own code": {func(f *Facts) {
			f.Host.Verdict = &history.Verdict{Problems: []string{"none"}, Faults: []problem.Problem{problem.Fail(problem.KubeconfigMissing, "none", "")}}
		}, "agent:failed:kubeconfig-missing"},
		"limit is overridden": {func(f *Facts) {
			f.Host.Limit, f.Host.LimitFile.Limit = 5*time.Second, 5*time.Second
			f.Host.Verdict.Faults = []problem.Problem{problem.Warn(problem.LimitOverridden, "short", "raise it")}
		}, "limit:warning:limit-overridden"},
		"another machine's Node":      {func(f *Facts) { f.Cluster.Node.BootID = "b2" }, "node:warning:node-foreign"},
		"corrupt record":              {func(f *Facts) { f.Cluster.Node.Marks.Record = "{" }, "node:warning:record-unreadable"},
		"only check is cut off":       {func(f *Facts) { f.Cluster = Cluster{Problem: refused} }, "node:warning:cluster-lost"},
		"no word and no cluster":      {func(f *Facts) { f.Host.Verdict, f.Cluster = nil, Cluster{Problem: refused} }, "agent:warning:agent-silent node:failed:cluster-lost"},
		"may not evict":               {func(f *Facts) { f.Cluster.Rights[3].Allowed = false }, "permissions:failed:rights-missing"},
		"may not record Events":       {func(f *Facts) { f.Cluster.Rights[6].Allowed = false }, "permissions:warning:rights-limited"},
		"no seal policy":              {func(f *Facts) { f.Cluster.Sealed = false }, "seal:warning:seal-missing"},
		"seal policy unseen":          {func(f *Facts) { f.Cluster.SealUnknown = refused }, "seal:note:seal-unknown"},
		"a kubelet, with the seal":    {func(f *Facts) { f.Cluster.Kubelet = true }, ""},
		"a way in place":              {func(f *Facts) { f.InPlace = &InPlace{} }, ""},
		"in place is off":             {func(f *Facts) { f.InPlace = &InPlace{Off: true} }, "in-place:note:in-place-off"},
		"the pod may lack the socket": {func(f *Facts) { f.InPlace = &InPlace{AgentApart: true} }, "in-place:note:not-a-unit"},
		"wrong socket": {func(f *Facts) {
			f.InPlace = &InPlace{Probed: inplace.Probed{Failure: problem.Warn(problem.RuntimeUnreachable, "no socket", "set it")}}
		}, "in-place:warning:runtime-unreachable"},
		"no hooks": {func(f *Facts) {
			f.InPlace = &InPlace{Probed: inplace.Probed{Warning: problem.Warn(problem.HooksSkipped, "no hook runs", "")}}
		}, "in-place:note:hooks-skipped"},
		"hooks": {func(f *Facts) {
			f.Hooks = Hooks{Strays: []string{"pre"}, Files: []hook.File{
				{Point: "before", Name: "a"}, {Point: "before", Name: "a~", Ignored: "a backup"},
				{Point: "after", Name: "b", Refusal: problem.Warn(problem.HostHookRefused, "writable", "chmod")},
			}}
		}, "hooks:note:host-hook-ignored hooks:warning:host-hook-refused hooks:warning:host-hook-ignored"},
		"the pod may not see the hooks": {func(f *Facts) { f.Hooks = Hooks{AgentApart: true, Files: []hook.File{{Point: "before", Name: "a"}}} }, "hooks:note:not-a-unit"},
		"a handover can work":           {func(f *Facts) { f.Handover.Longest = time.Second }, ""},
		"a handover cannot": {func(f *Facts) {
			f.Handover, f.Cluster.Forecast.NoHandover = Handover{time.Second, false, problem.Warn(problem.HandoverImpossible, "k3s", "sleep")}, "k3s"
		}, "handover:warning:handover-impossible"},
		"nobody asked for the handover that cannot work": {func(f *Facts) {
			f.Handover = Handover{time.Second, true, problem.Warn(problem.HandoverImpossible, "k3s", "sleep")}
		}, "handover:note:handover-impossible"},
		"requests fail, and no handover could help": {func(f *Facts) {
			f.Handover.Failure, f.Cluster.Forecast.NoHandover = problem.Warn(problem.HandoverImpossible, "k3s", "sleep"), "k3s"
			f.Cluster.Forecast.Concerns = []model.Concern{{Kind: model.NoOtherReplica, Text: "Alone", Fix: "add one"}}
		}, "requests:warning:no-other-replica requests:note:handover-impossible"},
		"Services unseen": {func(f *Facts) { f.Cluster.Forecast.ServicesUnknown = "refused" }, "requests:note:services-unknown"},
		"feed down": {func(f *Facts) {
			f.Cloud = Cloud{Setting: "aws", Provider: "aws", Feeds: []pass.Feed{{Name: "aws-spot", Problem: "timeout"}}}
		}, "cloud:warning:feed-unreadable"},
	} {
		facts := healthy()
		c.edit(&facts)
		result := Judge(facts)
		var got []string
		for _, f := range result.Findings {
			if f.Level == OK {
				continue
			}
			if got = append(got, f.Check+":"+string(f.Level)+":"+string(f.Code)); f.Fix == "" {
				t.Errorf("%s: %+v names no fix", name, f)
			}
		}
		if strings.Join(got, " ") != c.want || result.Protected == strings.Contains(c.want, "failed") {
			t.Errorf("%s: got %v, protected %t; want %s", name, got, result.Protected, c.want)
		}
	}
}

func TestOneCommandFixesWhatAKubeletsCredentialsLack(t *testing.T) {
	facts := healthy()
	facts.Cluster.Kubelet, facts.Cluster.SealUnknown = true, errors.New("refused")
	for i, right := range facts.Cluster.Rights {
		facts.Cluster.Rights[i].Allowed = right.Resource != budgetsResource
	}
	var got []string
	for _, f := range Judge(facts).Findings {
		if strings.Contains(f.Fix, "bowout manifest") {
			got = append(got, string(f.Code))
		}
	}
	if want := "rights-limited seal-unknown"; strings.Join(got, " ") != want {
		t.Errorf("the manifest is the fix for %v, want %s", got, want)
	}
}

func TestTheSealIsAskedForOnlyWhereTheKubeletWouldRun(t *testing.T) {
	for cloud, want := range map[string]bool{"": false, "aws": true} {
		facts := healthy()
		facts.Cluster.Sealed, facts.Cloud.Provider = false, cloud
		facts.InPlace = &InPlace{Probed: inplace.Probed{Mechanism: inplace.ByRuntime}}
		if got := slices.ContainsFunc(Judge(facts).Findings, func(f Finding) bool { return f.Code == problem.SealMissing }); got != want {
			t.Errorf("with the cloud %q, a warning of the seal: %t", cloud, got)
		}
	}
}
