package inplace

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/fstest"
	"time"

	"google.golang.org/grpc"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"bowout/agent"
	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/task"
	"bowout/systemd"
)

var _ agent.Runtime = (*Runtime)(nil)

// node is a host's systemd and container runtime. The runtime is served on a real socket.
type node struct {
	runtimeapi.UnimplementedRuntimeServiceServer
	t      *testing.T
	dir    string
	server *grpc.Server

	mu sync.Mutex
	// log lists what changed the host.
	log        []string
	unit       string
	service    systemd.Service
	guard      *systemd.Guard
	stopping   bool
	sandboxes  []*runtimeapi.PodSandbox
	containers []*fakeContainer
	mounts     []systemd.Mount
	// faults holds what a call does first, by the name of its method. It runs without the lock.
	faults map[string]func(context.Context) error
	// kubeletIgnores holds the signals that do not end the kubelet.
	kubeletIgnores []syscall.Signal
	noScopes       bool
	// busyPath cannot be unmounted.
	busyPath string
}

type fakeContainer struct {
	name, pod   string
	annotations map[string]string
	mounts      []*runtimeapi.Mount
	// deaf ignores SIGTERM. Others exit with code.
	deaf     bool
	code     int32
	finished time.Time
	// lag is how long the runtime takes to record its exit.
	lag time.Duration
}

// newNode also runs the test beside the others.
func newNode(t *testing.T) *node {
	t.Helper()
	t.Parallel()
	return startNode(t)
}

func startNode(t *testing.T) *node {
	t.Helper()
	dir, err := os.MkdirTemp("", "cri") //nolint:usetesting // A test's own directory is too long for a socket.
	if err != nil {
		t.Fatal(err)
	}
	n := &node{
		t: t, dir: dir, server: grpc.NewServer(), faults: map[string]func(context.Context) error{},
		unit: "kubelet.service", service: systemd.Service{State: "active", MainPID: 7},
	}
	runtimeapi.RegisterRuntimeServiceServer(n.server, n)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "unix", n.socket())
	if err != nil {
		t.Fatal(err)
	}
	go func() { _ = n.server.Serve(listener) }()
	t.Cleanup(func() {
		n.server.Stop()
		_ = os.RemoveAll(dir)
	})
	return n
}

func (n *node) socket() string { return filepath.Join(n.dir, "cri.sock") }

// process is what a new agent has.
func (n *node) process() *Runtime {
	return newRuntime(Options{RunDir: n.dir, Socket: n.socket()}, n, fstest.MapFS{})
}

func (n *node) takenOver() *Runtime {
	n.t.Helper()
	r := n.process()
	if took := r.TakeOver(n.t.Context(), pass.TakeOver{All: true, Accepts: model.KubeletCosts{Hooks: true}}); took.Failure.Code != "" {
		n.t.Fatal(took.Failure)
	}
	n.edit(func() { n.log = nil })
	return r
}

func (n *node) addPod(uid string, containers ...*fakeContainer) *runtimeapi.PodSandbox {
	sandbox := &runtimeapi.PodSandbox{
		Id: uid, Metadata: &runtimeapi.PodSandboxMetadata{Uid: uid, Namespace: "shop", Name: uid},
		Labels: map[string]string{"io.kubernetes.pod.uid": uid}, CreatedAt: time.Now().UnixNano(),
	}
	n.edit(func() {
		for _, c := range containers {
			c.pod = uid
		}
		n.sandboxes, n.containers = append(n.sandboxes, sandbox), append(n.containers, containers...)
	})
	return sandbox
}

func appWithHook(hook string) *fakeContainer {
	return &fakeContainer{name: "app", annotations: map[string]string{"io.kubernetes.container.preStopHandler": hook}}
}

func (n *node) edit(change func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	change()
}

func (n *node) fault(method string, fault func(context.Context) error) {
	n.edit(func() { n.faults[method] = fault })
}

func hang(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func refuse(context.Context) error { return errors.New("refused") }

// call runs a method's fault, and then its body under the lock.
func (n *node) call(ctx context.Context, method string, body func()) error {
	var fault func(context.Context) error
	n.edit(func() { fault = n.faults[method] })
	if fault != nil {
		if err := fault(ctx); err != nil {
			return err
		}
	}
	if ctx.Err() == nil {
		n.edit(body)
	}
	return ctx.Err()
}

func (n *node) note(format string, args ...any) { n.log = append(n.log, fmt.Sprintf(format, args...)) }

func (n *node) wantLog(want ...string) {
	n.t.Helper()
	n.mu.Lock()
	defer n.mu.Unlock()
	if !slices.Equal(n.log, want) {
		n.t.Errorf("the host saw %q, want %q", n.log, want)
	}
}

func (n *node) container(id string) *fakeContainer {
	return n.containers[slices.IndexFunc(n.containers, func(c *fakeContainer) bool { return c.name == id })]
}

func (c *fakeContainer) receive(signal syscall.Signal) {
	switch {
	case !c.finished.IsZero():
	case signal == syscall.SIGKILL:
		c.finished, c.code = time.Now(), 137
	case !c.deaf:
		c.finished = time.Now()
	}
}

func (c *fakeContainer) state() runtimeapi.ContainerState {
	if c.finished.IsZero() || c.lag > 0 && time.Since(c.finished) < c.lag {
		return runtimeapi.ContainerState_CONTAINER_RUNNING
	}
	return runtimeapi.ContainerState_CONTAINER_EXITED
}

func (n *node) Version(context.Context, *runtimeapi.VersionRequest) (*runtimeapi.VersionResponse, error) {
	return &runtimeapi.VersionResponse{RuntimeName: "fake", RuntimeVersion: "1"}, nil
}

func (n *node) ListPodSandbox(ctx context.Context, _ *runtimeapi.ListPodSandboxRequest) (*runtimeapi.ListPodSandboxResponse, error) {
	answer := &runtimeapi.ListPodSandboxResponse{}
	return answer, n.call(ctx, "ListPodSandbox", func() { answer.Items = n.sandboxes })
}

func (n *node) PodSandboxStatus(context.Context, *runtimeapi.PodSandboxStatusRequest) (*runtimeapi.PodSandboxStatusResponse, error) {
	return &runtimeapi.PodSandboxStatusResponse{Status: &runtimeapi.PodSandboxStatus{Linux: &runtimeapi.LinuxPodSandboxStatus{
		Namespaces: &runtimeapi.Namespace{Options: &runtimeapi.NamespaceOption{Network: runtimeapi.NamespaceMode_NODE}},
	}}}, nil
}

func (n *node) ListContainers(ctx context.Context, _ *runtimeapi.ListContainersRequest) (*runtimeapi.ListContainersResponse, error) {
	answer := &runtimeapi.ListContainersResponse{}
	return answer, n.call(ctx, "ListContainers", func() {
		for _, c := range n.containers {
			answer.Containers = append(answer.Containers, &runtimeapi.Container{
				Id: c.name, PodSandboxId: c.pod, Metadata: &runtimeapi.ContainerMetadata{Name: c.name}, State: c.state(),
				Labels: map[string]string{"io.kubernetes.pod.uid": c.pod}, Annotations: maps.Clone(c.annotations),
			})
		}
	})
}

func (n *node) ContainerStatus(ctx context.Context, request *runtimeapi.ContainerStatusRequest) (*runtimeapi.ContainerStatusResponse, error) {
	answer := &runtimeapi.ContainerStatusResponse{}
	return answer, n.call(ctx, "ContainerStatus", func() {
		c := n.container(request.GetContainerId())
		answer.Status = &runtimeapi.ContainerStatus{State: c.state(), ExitCode: c.code, FinishedAt: c.finished.UnixNano(), Mounts: c.mounts}
	})
}

func (n *node) RemoveContainer(ctx context.Context, request *runtimeapi.RemoveContainerRequest) (*runtimeapi.RemoveContainerResponse, error) {
	return &runtimeapi.RemoveContainerResponse{}, n.call(ctx, "RemoveContainer", func() { n.note("remove %s", n.container(request.GetContainerId()).name) })
}

func (n *node) StopContainer(ctx context.Context, request *runtimeapi.StopContainerRequest) (*runtimeapi.StopContainerResponse, error) {
	var c *fakeContainer
	err := n.call(ctx, "StopContainer", func() {
		c = n.container(request.GetContainerId())
		n.note("stop %s", c.name)
		c.receive(syscall.SIGTERM)
	})
	if err == nil && c.deaf {
		task.Sleep(ctx, time.Duration(request.GetTimeout())*time.Second)
		if err = ctx.Err(); err == nil {
			n.edit(func() { c.receive(syscall.SIGKILL) })
		}
	}
	return &runtimeapi.StopContainerResponse{}, err
}

func (n *node) ExecSync(ctx context.Context, request *runtimeapi.ExecSyncRequest) (*runtimeapi.ExecSyncResponse, error) {
	answer := &runtimeapi.ExecSyncResponse{Stderr: []byte("hunter2")}
	return answer, n.call(ctx, "ExecSync", func() {
		n.note("exec %s", request.GetCmd()[0])
		if request.GetCmd()[0] == "false" {
			answer.ExitCode = 1
		}
	})
}

func (n *node) Units(ctx context.Context, _ []string) (units []systemd.Unit, err error) {
	err = n.call(ctx, "Units", func() { units = []systemd.Unit{{Name: n.unit, Active: !n.service.Stopped()}} })
	return units, err
}

func (n *node) UnitOf(context.Context, uint32) (string, error) { return "", os.ErrNotExist }

func (n *node) Service(ctx context.Context, _ string) (service systemd.Service, err error) {
	err = n.call(ctx, "Service", func() { service = n.service })
	return service, err
}

func (n *node) signalKubelet(signal syscall.Signal) {
	if signal == syscall.SIGCONT || slices.Contains(n.kubeletIgnores, signal) {
		return
	}
	n.service.State, n.service.MainPID = "inactive", 0
	if n.unit == "k3s.service" {
		n.faults["ListPodSandbox"], n.faults["ListContainers"] = refuse, refuse
	}
}

func (n *node) StopAlone(ctx context.Context, _ string) error {
	return n.call(ctx, "StopAlone", func() {
		n.note("stop kubelet")
		n.service.State = "deactivating"
		n.signalKubelet(syscall.SIGTERM)
	})
}

func (n *node) Start(ctx context.Context, _ string) error {
	return n.call(ctx, "Start", func() {
		n.note("start kubelet")
		n.service.State, n.service.MainPID = "active", 8
	})
}

func (n *node) Kill(ctx context.Context, unit string, whom systemd.Processes, signal syscall.Signal) error {
	return n.call(ctx, "Kill", func() {
		if id, ok := strings.CutPrefix(strings.TrimSuffix(unit, ".scope"), "crio-"); ok {
			n.note("%s %s", id, signal)
			n.container(id).receive(signal)
		} else {
			n.note("kubelet's %s %s", whom, signal)
			n.signalKubelet(signal)
		}
	})
}

func (n *node) RunningUnits(ctx context.Context, patterns ...string) (units []string, err error) {
	err = n.call(ctx, "RunningUnits", func() {
		for _, c := range n.containers {
			name := "crio-" + c.name + ".scope"
			matches := func(pattern string) bool { ok, _ := path.Match(pattern, name); return ok }
			if c.finished.IsZero() && !n.noScopes && slices.ContainsFunc(patterns, matches) {
				units = append(units, name)
			}
		}
	})
	return units, err
}

func (n *node) Stopping(ctx context.Context) (stopping bool, action string, err error) {
	err = n.call(ctx, "Stopping", func() { stopping = n.stopping })
	return stopping, "", err
}

func (n *node) Booted(context.Context) (time.Time, error) { return time.Now().Add(-time.Hour), nil }

func (n *node) Arm(ctx context.Context, guard systemd.Guard) error {
	return n.call(ctx, "Arm", func() {
		n.note("arm")
		n.guard = &guard
	})
}

func (n *node) Disarm(ctx context.Context, _ string) error {
	return n.call(ctx, "Disarm", func() {
		n.note("disarm")
		n.guard = nil
	})
}

func (n *node) Mounts(ctx context.Context) (mounts []systemd.Mount, err error) {
	err = n.call(ctx, "Mounts", func() { mounts = slices.Clone(n.mounts) })
	return mounts, err
}

func (n *node) Run(ctx context.Context, script systemd.Script) error {
	ctx, cancel := context.WithTimeout(ctx, script.Limit)
	defer cancel()
	return n.call(ctx, "Run", func() {
		n.note("unmount %s", strings.Join(script.Args, " "))
		n.mounts = slices.DeleteFunc(n.mounts, func(m systemd.Mount) bool { return slices.Contains(script.Args, m.Path) && m.Path != n.busyPath })
	})
}
