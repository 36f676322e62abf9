//go:build lab

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"bowout/test/lab"
)

// writeHook installs a hook that first notes its run in a file which the agent's sandbox cannot write.
func writeHook(t *testing.T, h *lab.Host, name, script string) {
	t.Helper()
	path := "/etc/bowout/hooks.d/" + name
	h.Write(path, "#!/bin/sh\necho "+name+" $BOWOUT_CAUSE >>/root/hooks\n"+script+"\n")
	lab.Must(t, os.Chmod(filepath.Join(h.Root, path), 0o755))
}

func hookRuns(h *lab.Host) string {
	text, _ := os.ReadFile(filepath.Join(h.Root, "root/hooks"))
	return strings.ReplaceAll(strings.TrimSpace(string(text)), "\n", ", ")
}

func assertHookRuns(t *testing.T, h *lab.Host, want string) {
	t.Helper()
	if got := hookRuns(h); got != want {
		t.Errorf("the hooks that ran are %q, want %q", got, want)
	}
}

func mustSayEach(t *testing.T, text string, lines ...string) {
	t.Helper()
	for _, line := range lines {
		mustSay(t, text, line)
	}
}

func TestHooksRunOnceEachThroughACrashAndAReboot(t *testing.T) {
	onSystemd(t, []int{247, 257}, func(t *testing.T, s *lab.Scene, h *lab.Host) {
		app, shipper := appAndShipper(s, 0)
		writeHook(t, h, "before/10-first", `echo "hello from $BOWOUT_NODE_NAME"`)
		writeHook(t, h, "before/20-crash", "systemctl kill --signal=KILL bowout; until [ -e /root/go ]; do sleep 0.1; done")
		writeHook(t, h, "before/30-open", "")
		lab.Must(t, os.Chmod(filepath.Join(h.Root, "etc/bowout/hooks.d/before/30-open"), 0o777))
		writeHook(t, h, "drained/10-fails", "setsid sleep 1000 & echo $! >/root/child; echo no disk; exit 3")
		writeHook(t, h, "drained/10-fails.dpkg-old", "")
		writeHook(t, h, "drained/20-orphans", `! grep -qs sleep "/proc/$(cat /root/child)/cmdline"`)
		writeHook(t, h, "after/10-gate", "[ -e /root/well ] || { echo not well; exit 1; }")
		h.Configure(lab.Settings{"window": "10m", "hook-timeout": "5m"})
		h.Boot()
		waitHostProtected(t, h)
		mustSayEach(t, h.Run("bowout", "check", "-o", "json").Output, "before: 10-first, 20-crash", "30-open is refused", "10-fails.dpkg-old is not run")

		h.Reboot()
		h.WaitJournal("10-first is not run again")
		lab.AssertUntouched(t, app)
		h.Write("/root/go", "")
		assertDrainedInOrder(t, h, app, shipper)
		assertHookRuns(t, h, "before/10-first shutdown, before/20-crash shutdown, drained/10-fails shutdown, drained/20-orphans shutdown")
		mustSayEach(t, h.Journal(), "drained/10-fails: no disk", "20-orphans succeeded")

		h.Boot()
		waitUnitStatus(t, h, "the after hook 10-gate to succeed", "not well")
		lab.Wait(t, "bowout status to say why", func() bool { return strings.Contains(h.Run("bowout", "status", "-o", "json").Output, "not well") })
		if !s.Node.Cordoned() {
			t.Error("the node is uncordoned while its after hook fails")
		}
		h.Write("/root/well", "")
		lab.Wait(t, "the restore", s.Node.Restored)
		lab.Wait(t, "the report", func() bool { return lab.HasLine(h.Must("bowout", "report"), "after/10-gate", "succeeded") })
		mustSayEach(t, h.Must("bowout", "report"), "before/10-first", "before/30-open refused", "exit status 3: no disk")
	})
}

func TestAHookThatHangsIsKilledWithItsChildrenAndUndoesAConditionsDrain(t *testing.T) {
	onSystemd(t, []int{252}, func(t *testing.T, s *lab.Scene, h *lab.Host) {
		app := s.Deploy(lab.Workload{Name: "app"})
		writeHook(t, h, "before/10-hangs", "trap '' TERM; setsid sleep 1000 & echo $! >/root/child; sleep 1000")
		writeHook(t, h, "after/10-orphans", `! grep -qs sleep "/proc/$(cat /root/child)/cmdline"`)
		h.UseCredentials(lab.Admin("hooks"))
		h.Configure(lab.Settings{"hook-timeout": "3s", "conditions": deadlock, "condition-slots": "50", "node-name": s.Node.Name})
		h.Boot()
		waitHostProtected(t, h)

		s.Node.SetCondition(deadlock, "True")
		waitUnitStatus(t, h, "queued", "10-hangs: killed at its limit")
		lab.Wait(t, "the restore", s.Node.Restored)
		lab.AssertUntouched(t, app)
		mustSay(t, hookRuns(h), "before/10-hangs condition, after/10-orphans condition")
	})
}

func TestAShutdownThatSkipsLogindRunsItsHooks(t *testing.T) {
	onSystemd(t, everySystemd(), func(t *testing.T, s *lab.Scene, h *lab.Host) {
		app, shipper := appAndShipper(s, 0)
		writeHook(t, h, "before/10-a", "")
		writeHook(t, h, "drained/10-b", "")
		h.Boot()
		waitHostProtected(t, h)
		h.Run("systemctl", "start", "--no-block", "reboot.target")
		assertDrainedInOrder(t, h, app, shipper)
		assertHookRuns(t, h, "before/10-a shutdown, drained/10-b shutdown")
	})
}

func TestThePodRunsTheHostsHooksIfTheChartAsks(t *testing.T) {
	s := scene(t)
	h := s.Node.BareHost(257)
	installChart(t, s, "hooks=true", "metrics.port=19759")
	app := s.Deploy(lab.Workload{Name: "app"})
	writeHook(t, h, "before/10-a", "echo on the host")
	runContainer(t, s, h, agentPod(t, s, s.Namespace))
	h.Boot()
	h.Reboot()
	assertDrainedInOrder(t, h, app)
	assertHookRuns(t, h, "before/10-a shutdown")
	mustSay(t, containerLog(h), "before/10-a: on the host")
}

func TestTheExampleHookBlocksWhileALabelledPodRuns(t *testing.T) {
	s := scene(t)
	hook := func(kubeconfig string) lab.Result {
		env := []string{"PATH=" + s.Env.Kube, "HOME=" + t.TempDir(), "KUBECONFIG=" + kubeconfig, "BOWOUT_NODE_NAME=" + s.Node.Name}
		return lab.Spawn(t, env, filepath.Join(s.Env.Repo, "packaging/hooks/no-labelled-pod")).Wait()
	}
	kubelets := s.Node.KubeconfigFile(s.Node.Kubelet())
	job := s.Deploy(lab.Workload{Name: "job"})
	if done := hook(kubelets); done.Code != 0 {
		t.Errorf("with no labelled pod, the hook failed: %s", done.Output)
	}
	if hook(filepath.Join(t.TempDir(), "missing")).Code == 0 {
		t.Error("with no kubeconfig, the hook passed")
	}
	s.Kubectl(t, "label", "pod", "--namespace", s.Namespace, job[0].Name, "example.com/blocks-reboot=true")
	if done := hook(kubelets); done.Code == 0 || !strings.Contains(done.Output, job[0].Name) {
		t.Errorf("with a labelled pod, the hook exited with %d: %s", done.Code, done.Output)
	}
}
