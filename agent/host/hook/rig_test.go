package hook

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"bowout/agent/engine/pass"
	"bowout/systemd"
)

// fakeSystemd runs each script for real, in a process group that stands in for its unit.
type fakeSystemd struct {
	root    string
	refusal error

	mu      sync.Mutex
	scripts map[*exec.Cmd]string
}

func (f *fakeSystemd) StartScript(ctx context.Context, script systemd.Script) error {
	if f.refusal != nil {
		return f.refusal
	}
	cmd := exec.CommandContext(context.WithoutCancel(ctx), "/bin/sh", "-c", script.Text, "sh", filepath.Join(f.root, script.Args[0]), script.Args[1])
	cmd.Dir, cmd.Env = f.root, append([]string{"PATH=" + os.Getenv("PATH")}, script.Env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := cmd.Start(); err != nil {
		return err
	}
	f.scripts[cmd] = script.Name
	go func() {
		_ = cmd.Wait()
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.scripts, cmd)
	}()
	return nil
}

func (f *fakeSystemd) ScriptRuns(_ context.Context, name string) (bool, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, running := range f.scripts {
		if strings.HasPrefix(running, name) {
			return true, nil
		}
	}
	return false, nil
}

func (f *fakeSystemd) StopScripts(_ context.Context, name string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	for cmd, running := range f.scripts {
		if strings.HasPrefix(running, name) {
			_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
			delete(f.scripts, cmd)
		}
	}
	return nil
}

// rig is a host under a temporary root, which is also its hooks' working directory.
type rig struct {
	*testing.T
	*Runner
	system *fakeSystemd
	notes  []string
}

func newRig(t *testing.T) *rig {
	t.Helper()
	r := &rig{T: t, system: &fakeSystemd{root: t.TempDir(), scripts: map[*exec.Cmd]string{}}}
	r.must(os.Chmod(r.system.root, 0o755))
	r.Runner = New(Options{
		System: r.system, Dir: Dir{Root: r.system.root, Path: "/etc/hooks.d", owner: uint32(os.Getuid())},
		RunDir: t.TempDir(), StateDir: t.TempDir(), Timeout: time.Hour,
		Note: func(note pass.Note) { r.notes = append(r.notes, note.Text) },
	})
	t.Cleanup(func() { _ = r.system.StopScripts(context.WithoutCancel(t.Context()), "") })
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) path(onHost string) string { return filepath.Join(r.system.root, onHost) }

// write makes an executable script, and returns where this process sees it.
func (r *rig) write(onHost, script string) string {
	r.Helper()
	r.must(os.MkdirAll(r.path(filepath.Dir(onHost)), 0o755))
	// A child that another test forks meanwhile would hold the file open, and make it too busy to run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	r.must(os.WriteFile(r.path(onHost), []byte("#!/bin/sh\n"+script+"\n"), 0o755))
	return r.path(onHost)
}

func (r *rig) hook(name, script string) string { return r.write("/etc/hooks.d/"+name, script) }

func (r *rig) read(onHost string) string {
	text, _ := os.ReadFile(r.path(onHost))
	return string(text)
}

// crash replaces the runner with one that knows only the files.
func (r *rig) crash() { r.Runner = New(r.Options) }

func (r *rig) runHook(ctx context.Context, name string, limit time.Duration, exiting bool) pass.Hook {
	point, name, _ := strings.Cut(name, "/")
	run := pass.RunHook{Point: pass.HookPoint(point), Name: name, Node: "worker-1", Limit: limit}
	return r.Runner.Run(ctx, run, func() bool { return exiting }).Hook
}

func (r *rig) finish(name string) pass.Hook { return r.runHook(r.Context(), name, time.Hour, false) }

// until returns a context that ends once a hook has made a file.
func (r *rig) until(onHost string) context.Context {
	ctx, cancel := context.WithCancel(r.Context())
	go func() {
		defer cancel()
		for ctx.Err() == nil && r.read(onHost) == "" {
			time.Sleep(time.Millisecond)
		}
	}()
	return ctx
}

func (r *rig) runs() bool {
	runs, _ := r.system.ScriptRuns(r.Context(), "")
	return runs
}

func (r *rig) results(list pass.ListHooks) string {
	var results []string
	for _, hook := range r.List(r.Context(), list).Hooks {
		results = append(results, hook.Name+"="+string(hook.Result))
	}
	return strings.Join(results, " ")
}

func (r *rig) logged(text string) int {
	return len(slices.DeleteFunc(slices.Clone(r.notes), func(note string) bool { return !strings.Contains(note, text) }))
}

func want[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %+v, want %+v", what, got, want)
	}
}

func wantPart(t *testing.T, what, got, part string) {
	t.Helper()
	if !strings.Contains(got, part) {
		t.Errorf("%s is %q, want it to have %q", what, got, part)
	}
}
