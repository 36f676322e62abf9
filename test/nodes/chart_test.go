//go:build lab

package nodes

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"bowout/test/lab"
)

// bootBare boots the scene's first host with no bowout on it.
func bootBare(t *testing.T, s *lab.RealScene) {
	t.Helper()
	lab.Must(t, os.Remove(filepath.Join(s.Host.Root, "usr/bin/bowout")))
	s.Host.PowerOn()
	s.Host.WaitReady()
}

func agentPID(h *lab.Host) string {
	return h.Must("systemctl", "show", "--value", "--property=MainPID", "bowout")
}

func inPod(r *lab.Release, args ...string) lab.Result {
	return r.Kubectl(append([]string{"exec", "daemonset/" + r.Name, "--", "bowout"}, args...)...).Wait()
}

func mustSay(t *testing.T, got lab.Result, code int, words ...string) {
	t.Helper()
	if got.Code != code || !lab.HasLine(strings.Join(strings.Fields(got.Output), " ")+"\n", words...) {
		t.Fatalf("want the exit code %d and %q, got %d:\n%s", code, words, got.Code, got.Output)
	}
}

// awaitNotReady waits for the release's latest pod to log why it is not Ready, and sees that it stays so.
func awaitNotReady(t *testing.T, r *lab.Release, words ...string) {
	t.Helper()
	var pod *lab.Pod
	lab.WaitUpTo(t, 2*lab.Patience, fmt.Sprintf("a pod to log %q", words), func() bool {
		time.Sleep(time.Second)
		pods := r.Pods()
		if len(pods) == 0 {
			return false
		}
		pod = pods[len(pods)-1]
		return lab.HasLine(r.Kubectl("logs", pod.Name).Wait().Stdout, words...)
	})
	// The startup probe and the readiness probe have each had a turn by then.
	lab.Consistently(t, 12*time.Second, pod.Name+" is not Ready", func() bool { return !pod.Ready() })
}

// watchLock returns a function that fails the test if logind has been without bowout's lock since.
// It looks twice, since one look can list the old lock of a restart and miss the new one.
func watchLock(t *testing.T, h *lab.Host) (assertKept func()) {
	t.Helper()
	stop, lost := make(chan struct{}), make(chan time.Time, 1)
	go func() {
		defer close(lost)
		for {
			select {
			case <-stop:
				return
			case <-t.Context().Done():
				return
			case <-time.After(10 * time.Millisecond):
			}
			if first, second := h.Locked(), h.Locked(); !first && !second {
				lost <- time.Now()
				return
			}
		}
	}()
	return func() {
		t.Helper()
		close(stop)
		if at, was := <-lost; was {
			t.Errorf("the node had no lock at %s", at.Format(time.StampMilli))
		}
	}
}

// awaitNoTrace waits until the host and its Node have nothing of bowout's but its reports.
func awaitNoTrace(t *testing.T, s *lab.RealScene) {
	t.Helper()
	const find = `find /etc /run/systemd/system /run/systemd/logind.conf.d /usr/local/bin -name '*bowout*' ! -name bowout-sees-boot-id
		ls -d /run/bowout /var/lib/bowout/chart; systemctl list-units --no-legend 'bowout*'`
	var left string
	defer func() {
		if t.Failed() {
			t.Logf("left behind: %s", left)
		}
	}()
	lab.WaitUpTo(t, 2*lab.Patience, "the agent, its files and its marks to go", func() bool {
		time.Sleep(time.Second)
		state := s.Node.State()
		left = s.Host.Run("sh", "-c", find).Stdout
		if marks := fmt.Sprint(state.Annotations, state.Labels, state.Spec.Taints); strings.Contains(marks, "bowout.dev/") {
			left += marks
		}
		return left == "" && s.Node.Restored() && state.Condition("ShutdownProtected").Status == "" && !s.Host.Locked() && s.Host.InhibitDelay() == 5*time.Second
	})
}

// withNoReplacement deletes the release's pods, and lets none be made until it has called during.
func withNoReplacement(t *testing.T, r *lab.Release, during func()) {
	t.Helper()
	r.Kubectl("create", "quota", "none", "--hard=pods=0").Succeed()
	defer func() { r.Kubectl("delete", "quota", "none").Succeed() }()
	r.Kubectl("wait", "quota/none", "--for=jsonpath={.status.hard.pods}=0").Succeed()
	r.Kubectl("delete", "pods", "--selector=app.kubernetes.io/name=bowout").Succeed()
	during()
}

func theAgentOutlivesItsPodAndIsUpgradedWithNoGap(t *testing.T, s *lab.RealScene, r *lab.Release) {
	// As on k3s, and on GKE, where nothing under /var may be run.
	s.Host.Must("sh", "-ec", `k3s=/var/lib/rancher/k3s/agent; mkdir -p $k3s /var/lib/bowout; mv /etc/kubernetes/kubelet.conf $k3s/kubelet.kubeconfig
		mount -t tmpfs -o noexec,mode=755 tmpfs /var/lib/bowout`)
	web := s.Deploy(lab.Workload{Name: "web"})
	r.Install("--set-string=hookScripts.before.10-old=true")
	r.WaitRolledOut()
	assertKept, first := watchLock(t, s.Host), agentPID(s.Host)
	mustSay(t, inPod(r, "check", "--output=json"), 0, "from the chart", "before: 10-old")
	mustSay(t, inPod(r, "report"), 1, "bowout: ")
	mustSay(t, r.Kubectl("logs", "daemonset/"+r.Name).Wait(), 0, "INFO node "+s.Node.Name+" is protected")

	withNoReplacement(t, r, func() {
		lab.Consistently(t, 10*time.Second, "the agent runs with no pod", func() bool { return len(r.Pods()) == 1 && s.Host.Locked() })
	})

	t.Log("an upgrade changes only hooks, and the next has a mistake")
	s.Host.Write("/etc/bowout/hooks.d/after/20-theirs", "theirs")
	r.Upgrade("--set-string=hookScripts.before.10-old=,hookScripts.after.10-new=true,hookScripts.after.20-theirs=true")
	r.WaitRolledOut()
	if got := s.Host.Must("sh", "-c", "cd /etc/bowout/hooks.d; grep -R . | sort"); got != "after/10-new:true\nafter/20-theirs:theirs" {
		t.Errorf("the host has these hooks:\n%s", got)
	}
	s.Host.Must("rm", "/etc/bowout/hooks.d/after/20-theirs")
	r.Upgrade("--set=settings.tier-rules=nonsense")
	awaitNotReady(t, r, "mistake", "BOWOUT_TIER_RULES")
	if now := agentPID(s.Host); now != first {
		t.Errorf("the agent was process %s, and is %s", first, now)
	}

	t.Log("an upgrade changes settings")
	const awkward = "a \"b\" $c `d` \\e %f\n'g'"
	r.Upgrade("--set=settings.tier-rules=skip:a,settings.window=3m", fmt.Sprintf(`--set-json=extraEnv=[{"name": "AWKWARD", "value": %q}]`, awkward))
	r.WaitRolledOut()
	lab.Wait(t, "the new window", func() bool { return s.Host.InhibitDelay() == 3*time.Minute })
	if got := s.Host.Must("cat", "/proc/"+agentPID(s.Host)+"/environ"); !strings.Contains(got, "AWKWARD="+awkward+"\x00") {
		t.Errorf("the agent's variables are %q", got)
	}
	assertKept()
	lab.AssertUntouched(t, web)

	t.Log("the chart no longer selects the node")
	r.Upgrade("--set=nodeSelector.pool=other")
	awaitNoTrace(t, s)
}

func aHostThatRunsNothingNeedsInPod(t *testing.T, s *lab.RealScene, r *lab.Release) {
	h := s.Host
	// The runtime's wrapper is in the second, so that is made read-only.
	h.Must("sh", "-ec", "mkdir /var/lib/bowout; mount -t tmpfs -o noexec,mode=755 tmpfs /var/lib/bowout; mount --bind -o ro /usr/local/bin /usr/local/bin")
	r.Install()
	awaitNotReady(t, r, "the host will not run the agent", "inPod")
	mustSay(t, r.Kubectl("get", "events").Wait(), 0, "Startup probe failed", "inPod")
	if left := h.Must("find", "/var/lib/bowout", "/etc/systemd/system", "-mindepth", "1", "-path", "*bowout*"); left != "" {
		t.Errorf("the failed install left:\n%s", left)
	}

	r.Upgrade("--set=inPod=true")
	awaitNotReady(t, r, "another boot ID")
	h.Write("/etc/bowout-sees-boot-id", "")

	t.Log("the host's agent gives way to one in a pod")
	h.Must("umount", "/usr/local/bin")
	r.Upgrade("--set=inPod=false")
	r.WaitRolledOut()
	r.Upgrade("--set=inPod=true")
	lab.WaitUpTo(t, 2*lab.Patience, "the unit to go", func() bool {
		time.Sleep(time.Second)
		return h.Run("systemctl", "cat", "bowout").Code != 0 && h.Locked()
	})
	r.WaitRolledOut()
	mustSay(t, inPod(r, "check", "--output=json"), 0, "DaemonSet pod")
}
