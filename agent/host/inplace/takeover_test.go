package inplace

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/problem"
	"bowout/agent/task"
	"bowout/systemd"
	"bowout/test/compat"
)

func TestTheGuardIsArmedBeforeTheKubeletStopsAndGoesAfterItStarts(t *testing.T) {
	n := newNode(t)
	n.addPod("web", &fakeContainer{name: "app"})
	r := n.process()
	r.HandBack(t.Context())
	n.wantLog()

	r.TakeOver(t.Context(), pass.TakeOver{All: true, Deadline: time.Now().Add(time.Hour)})
	if n.guard.After < time.Hour {
		t.Errorf("the guard fires after %s, before the deadline", n.guard.After)
	}
	for range 2 {
		if back := r.HandBack(t.Context()); back.Failure.Code != "" {
			t.Fatal(back.Failure)
		}
	}
	n.wantLog("arm", "stop kubelet", "start kubelet", "disarm")
	if _, stopped := n.process().Recall(t.Context()); stopped {
		t.Error("a later process recalls a takeover that has ended")
	}
}

func TestAnAgentThatDiesAtAnyStepLeavesTheKubeletToTheGuardAndToTheNextProcess(t *testing.T) {
	t.Parallel()
	for _, step := range []string{"Arm", "StopAlone", "Kill", "Stopping", "Start", "Disarm"} {
		t.Run("before "+step, func(t *testing.T) {
			n := newNode(t)
			n.addPod("web", &fakeContainer{name: "app"})
			if step == "Kill" {
				n.kubeletIgnores = []syscall.Signal{syscall.SIGTERM}
			}
			alive, die := context.WithCancel(t.Context())
			n.fault(step, func(context.Context) error { die(); return nil })
			r := n.process()
			r.TakeOver(alive, pass.TakeOver{All: true})
			r.HandBack(alive)
			if alive.Err() == nil {
				t.Fatal("the step was not reached")
			}
			left := !n.service.Running()
			if left && n.guard == nil {
				t.Error("the kubelet is stopped with no guard")
			}

			n.fault(step, nil)
			next := n.process()
			if recalled, stopped := next.Recall(t.Context()); stopped != left || recalled.All != left {
				t.Errorf("recalled %v, %v, and the kubelet is %s", recalled, stopped, n.service.State)
			}
			next.HandBack(t.Context())
			if !n.service.Running() {
				t.Errorf("the next process left the kubelet %+v", n.service)
			}
		})
	}
}

func TestWithNoWayNothingIsChangedAndTheProbeSaysWhy(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		spoil func(*node, *Runtime)
		code  problem.Code
		text  string
	}{
		"an inactive kubelet": {func(n *node, _ *Runtime) { n.service.State = "inactive" }, problem.KubeletInactive, "kubelet.service is not active"},
		"no systemd":          {func(n *node, _ *Runtime) { n.fault("Units", refuse) }, problem.KubeletInactive, "refused"},
		"no socket":           {func(n *node, r *Runtime) { r.sockets = []string{n.dir + "/none"} }, problem.RuntimeUnreachable, "there is no socket at"},
		"a folder":            {func(n *node, r *Runtime) { r.sockets = []string{n.dir} }, problem.RuntimeUnreachable, "is not a socket"},
		"a hung runtime":      {func(n *node, _ *Runtime) { n.fault("ListContainers", hang) }, problem.RuntimeUnreachable, "no answer in time"},
		"another runtime":     {func(n *node, _ *Runtime) { n.containers = nil }, problem.ContainersNotFound, "has no container of any pod"},
		"a bound agent":       {func(n *node, _ *Runtime) { n.service.BindsAgent = true }, problem.KubeletNotStopped, "would stop bowout"},
		"k3s with cgroupfs":   {func(n *node, _ *Runtime) { n.unit, n.noScopes = "k3s.service", true }, problem.ContainersNotFound, "no scope"},
		"k3s that kills all":  {func(n *node, _ *Runtime) { n.unit, n.service.KillsAll = "k3s.service", true }, problem.KubeletNotStopped, "shims"},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t)
			n.addPod("web", &fakeContainer{name: "app"})
			r := n.process()
			c.spoil(n, r)
			probed := r.Probe(t.Context())
			for _, got := range []problem.Problem{probed.Failure, r.TakeOver(t.Context(), pass.TakeOver{All: true}).Failure} {
				if got.Code != c.code || !strings.Contains(got.Text, c.text) || got.Fix == "" || probed.Mechanism != "" {
					t.Errorf("got %#v and the mechanism %q", got, probed.Mechanism)
				}
			}
			n.wantLog()
		})
	}
}

func TestOneOfThePodsThatAreNeededMustBeFound(t *testing.T) {
	n := newNode(t)
	n.addPod("web", &fakeContainer{name: "app"})
	n.addPod("empty")
	if took := n.process().TakeOver(t.Context(), pass.TakeOver{Need: []string{"other", "empty"}}); took.Failure.Code != problem.ContainersNotFound {
		t.Errorf("got %v", took.Failure)
	}
	n.wantLog()
}

func TestTheProbeFindsTheRuntimeInUseBesideOneThatHangsAndOneThatIsIdle(t *testing.T) {
	n := newNode(t)
	n.addPod("web", &fakeContainer{name: "app"})
	hung, idle := startNode(t), startNode(t)
	hung.fault("ListPodSandbox", hang)
	n.fault("ListPodSandbox", func(ctx context.Context) error { task.Sleep(ctx, 50*time.Millisecond); return ctx.Err() })
	r := n.process()
	r.sockets = []string{hung.socket(), idle.socket(), "unix://" + n.socket()}
	want := Probed{Mechanism: ByRuntime, Unit: "kubelet.service", Socket: n.socket(), Runtime: "fake 1", Pods: 1}
	if diff := cmp.Diff(want, r.Probe(t.Context())); diff != "" {
		t.Error(diff)
	}
	n.wantLog()
}

func TestTheKubeletIsStoppedDespiteFaultsOrRunsAsBefore(t *testing.T) {
	t.Parallel()
	ignore := func(signals ...syscall.Signal) func(*node) {
		return func(n *node) { n.kubeletIgnores, n.service.KillsAll = signals, true }
	}
	noGuard := func(n *node) { n.fault("Arm", refuse) }
	for name, c := range map[string]struct {
		spoil  func(*node)
		bypass bool
		code   problem.Code
		log    []string
	}{
		"it ignores SIGTERM": {spoil: ignore(syscall.SIGTERM), log: []string{"arm", "stop kubelet", "kubelet's all killed"}},
		"it outlives SIGKILL": {spoil: ignore(syscall.SIGTERM, syscall.SIGKILL), code: problem.KubeletNotStopped,
			log: []string{"arm", "stop kubelet", "kubelet's all killed", "start kubelet", "disarm"}},
		"no guard starts":        {spoil: noGuard, code: problem.KubeletNotStopped, log: []string{"start kubelet", "disarm"}},
		"systemd starts no unit": {spoil: noGuard, bypass: true, log: []string{"kubelet's main terminated", "kubelet's main continued"}},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t)
			n.addPod("web", &fakeContainer{name: "app"})
			c.spoil(n)
			if took := n.process().TakeOver(t.Context(), pass.TakeOver{All: true, Bypass: c.bypass}); took.Failure.Code != c.code {
				t.Errorf("got %v", took.Failure)
			}
			n.wantLog(c.log...)
		})
	}
}

func TestTheGuardStaysUnlessTheKubeletWasStarted(t *testing.T) {
	n := newNode(t)
	n.addPod("web", &fakeContainer{name: "app"})
	r := n.takenOver()
	n.stopping = true
	r.HandBack(t.Context())
	n.stopping = false
	n.fault("Start", refuse)
	if back := r.HandBack(t.Context()); back.Failure.Code != problem.KubeletNotStarted {
		t.Errorf("got %v", back.Failure)
	}
	n.wantLog()
}

func TestPodsAreDescribedOnceTheKubeletHasStopped(t *testing.T) {
	n := newNode(t)
	cni := n.addPod("cni", &fakeContainer{
		name: "agent", annotations: map[string]string{"io.kubernetes.pod.terminationGracePeriod": "7"},
		mounts: []*runtimeapi.Mount{
			{HostPath: "/var/lib/kubelet/pods/cni/etc-hosts"},
			{HostPath: "/etc/cni/net.d", Propagation: runtimeapi.MountPropagation_PROPAGATION_BIDIRECTIONAL},
		},
	})
	cni.Labels["pod-template-generation"] = "1"
	cni.Annotations = map[string]string{"bowout.dev/tier": "network", "large": "x", "kubernetes.io/config.source": "api"}
	n.mounts = []systemd.Mount{{Path: "/var/lib/kubelet/pods/cni/volumes/kubernetes.io~csi/pv/mount", Type: "ext4"}}
	n.addPod("etcd", &fakeContainer{name: "etcd", finished: time.Now()}).Annotations = map[string]string{"kubernetes.io/config.source": "file"}
	for _, old := range []*runtimeapi.PodSandbox{n.addPod("cni"), n.addPod("old", &fakeContainer{name: "old", finished: time.Now()})} {
		old.State, old.CreatedAt = runtimeapi.PodSandboxState_SANDBOX_NOTREADY, 1
	}
	n.fault("StopAlone", func(context.Context) error {
		n.addPod("late", &fakeContainer{name: "late"})
		return nil
	})

	want := []*model.Pod{
		{
			UID: "cni", Namespace: "shop", Name: "cni", Labels: map[string]string{"pod-template-generation": "1"},
			Annotations: map[string]string{"bowout.dev/tier": "network"}, Owner: model.Owner{APIVersion: "apps/v1", Kind: "DaemonSet"},
			HostNetwork: true, HostPaths: []string{"/etc/cni/net.d"}, SharesMounts: true, InlineCSI: true, Grace: 7 * time.Second,
		},
		{UID: "etcd", Namespace: "shop", Name: "etcd", HostNetwork: true, Static: true, Finished: true, Grace: 30 * time.Second},
		{UID: "late", Namespace: "shop", Name: "late", HostNetwork: true, Grace: 30 * time.Second},
	}
	got := n.process().TakeOver(t.Context(), pass.TakeOver{All: true}).Pods
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.IgnoreFields(model.Pod{}, "Created")); diff != "" {
		t.Error(diff)
	}
}

func TestALaterProcessGoesOnBySignalsWhereTheRuntimeHasGone(t *testing.T) {
	n := newNode(t)
	n.unit = "k3s.service"
	n.addPod("web", appWithHook(`{"exec":{"command":["hunter2"]}}`), &fakeContainer{name: "proxy", deaf: true})
	if probed := n.process().Probe(t.Context()); probed.Mechanism != BySignals || probed.Warning.Code != problem.HooksSkipped {
		t.Errorf("the probe says %+v", probed)
	}
	n.takenOver()
	if text, err := os.ReadFile(filepath.Join(n.dir, "takeover.json")); err != nil || strings.Contains(string(text), "hunter2") {
		t.Errorf("the record is missing or holds a hook: %v", err)
	}

	next := n.process()
	next.sockets = []string{startNode(t).socket()} // Docker's, say, which has no pods.
	if took := next.TakeOver(t.Context(), pass.TakeOver{All: true}); len(took.Pods) != 1 || took.Warning.Code != problem.HooksSkipped {
		t.Fatalf("got %+v", took)
	}
	got := next.StopInPlace(t.Context(), pass.StopInPlace{UID: "web", Grace: 3 * time.Second, Sidecars: []string{"proxy"}})
	if got.Failure.Code != "" || got.Hook != pass.HookSkipped || !got.Killed || got.HasExitCode {
		t.Errorf("got %+v", got)
	}
	n.wantLog("arm", "stop kubelet", "app terminated", "proxy terminated", "proxy killed")
}

func TestAKubeletIsNotStoppedAtACostThatWasNotAccepted(t *testing.T) {
	n := newNode(t)
	n.unit = "k3s.service"
	n.addPod("web", &fakeContainer{name: "app"})
	r := n.process()
	r.apiOnLoopback = func() bool { return true }
	took := r.TakeOver(t.Context(), pass.TakeOver{Accepts: model.KubeletCosts{Hooks: true}})
	if !took.Declined || took.Costs != (model.KubeletCosts{Hooks: true, API: true}) {
		t.Errorf("got %+v", took)
	}
	n.wantLog()
	if took = r.TakeOver(t.Context(), pass.TakeOver{Accepts: took.Costs}); took.Declined || len(took.Pods) != 1 {
		t.Errorf("got %+v", took)
	}
}

func TestTheTakeoverOfAnEarlierReleaseOpensWhole(t *testing.T) {
	left := New(Options{RunDir: compat.Dir(t, "e8a0bcc/run")}).current()
	if left == nil {
		t.Fatal("no takeover is found")
	}
	compat.WantWhole(t, "takeover.json", compat.Sample(t, "e8a0bcc/run/takeover.json"), left.record)
}
