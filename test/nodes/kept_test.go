//go:build lab

package nodes

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"bowout/test/lab"
	"bowout/test/vm/record"
)

func withEmptyDir(medium corev1.StorageMedium) func(*corev1.PodTemplateSpec) {
	return func(pod *corev1.PodTemplateSpec) {
		pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: medium}}}}
		pod.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "data", MountPath: "/data"}}
	}
}

// emptyDirFile is the path, seen from the lab, of a file in a pod's emptyDir on disk.
func emptyDirFile(h *lab.Host, pod *lab.Pod) string {
	return filepath.Join(h.Root, "var/lib/kubelet/pods", string(pod.UID), "volumes/kubernetes.io~empty-dir/data/file")
}

// endlessDaemon keeps a shutdown going for as long as the window lasts.
func endlessDaemon() lab.Workload {
	return lab.Workload{Kind: lab.DaemonSet, Name: "endless", Stop: lab.Never, Grace: time.Hour}
}

func assertEvicted(t *testing.T, groups ...lab.Pods) {
	t.Helper()
	for _, pod := range slices.Concat(groups...) {
		if history := pod.History(); !history.Evicted {
			t.Errorf("%s was not evicted: asked at %v, gone at %v", pod.Name, history.Asked, history.Gone)
		}
	}
}

// Promise 8, with no settings. The Jobs are evicted while the kubelet runs.
func podsThatNothingWouldMakeAgainComeBackWithTheirData(t *testing.T, s *lab.RealScene) {
	s.Boot()
	s.DeployAll(jobs()...)
	notSafeToEvict := map[string]string{"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}
	pods := s.DeployAll(
		lab.Workload{Kind: lab.BarePod, Name: "notebook", PreStop: lab.ExecHook(time.Second), Stop: stopTime, Edit: withEmptyDir("")},
		lab.Workload{Name: "index", Stop: stopTime, Annotations: notSafeToEvict, Edit: withEmptyDir("")},
		lab.Workload{Name: "in-memory", Annotations: notSafeToEvict, Edit: withEmptyDir(corev1.StorageMediumMemory)},
		lab.Workload{Name: "scratch", Edit: withEmptyDir("")},
		logShipper(),
	)
	kept := slices.Concat(pods["notebook"], pods["index"])
	for _, pod := range kept {
		lab.Must(t, os.WriteFile(emptyDirFile(s.Host, pod), []byte(pod.Name), 0o600))
	}

	start := s.Host.Reboot()
	s.Host.WaitDown()
	seen := s.Witnessed(start)
	lab.AssertUntouched(t, kept)
	assertEvicted(t, pods["in-memory"], pods["scratch"])
	seen.AssertSequence(t, "notebook prestop-done", "notebook sigterm", "notebook exit", "logs sigterm")
	seen.AssertSequence(t, "index sigterm", "index exit", "logs sigterm")
	assertShipped(t, seen, kept)
	for _, pod := range kept {
		if pod.Ready() {
			t.Errorf("%s is Ready on a host that is down: %+v", pod.Name, pod.History().Status.Conditions)
		}
	}

	s.Boot()
	assertBack(t, s, start, kept)
	for _, pod := range kept {
		lab.Wait(t, pod.Name+" to be Ready again", pod.Ready)
		if data, err := os.ReadFile(emptyDirFile(s.Host, pod)); string(data) != pod.Name {
			t.Errorf("the file of %s holds %q: %v", pod.Name, data, err)
		}
	}
	lastReport(t, s.Host).assertAgrees(t, seen, "in-place", kept)
	assertJobsRunAgain(t, s, start)
}

// jobs are two that exit with 0 at SIGTERM, as one that saves its place does. Nothing changes
// their pods just before that, so the agent has all of the Job controller's second to correct them.
func jobs() []lab.Workload {
	job := func(name string, policy corev1.RestartPolicy) lab.Workload {
		return lab.Workload{Kind: lab.Job, Name: name, Stop: 5 * time.Second, Edit: func(pod *corev1.PodTemplateSpec) {
			main := &pod.Spec.Containers[0]
			pod.Spec.RestartPolicy, main.StartupProbe, main.ReadinessProbe = policy, main.ReadinessProbe, nil
			main.StartupProbe.FailureThreshold = 60
		}}
	}
	return []lab.Workload{job("never", corev1.RestartPolicyNever), job("on-failure", corev1.RestartPolicyOnFailure)}
}

// assertJobsRunAgain waits for a new container of each Job, and fails as soon as one counts as done.
func assertJobsRunAgain(t *testing.T, s *lab.RealScene, since time.Time) {
	t.Helper()
	for _, w := range jobs() {
		// The Job controller backs off for 10 s after a failure.
		lab.WaitUpTo(t, 2*lab.Patience, "the Job "+w.Name+" to run again", func() bool {
			job, err := s.Client.BatchV1().Jobs(s.Namespace).Get(t.Context(), w.Name, metav1.GetOptions{})
			lab.Must(t, err)
			if job.Status.Succeeded > 0 || len(job.Status.Conditions) > 0 {
				t.Fatalf("the interrupted Job %s has ended: %+v", w.Name, job.Status)
			}
			return len(s.Witnessed(since).Of(w.Name, record.Ready)) > 0
		})
	}
}

func TestAJobStoppedInPlaceWithNoAPIServerRunsAgain(t *testing.T) {
	s := inPlaceScene(t, nil)
	s.DeployAll(jobs()...)

	s.Host.CutOffAPI()
	start := s.Host.Reboot()
	s.Host.WaitDown()
	for _, w := range jobs() {
		s.Witnessed(start).AssertSequence(t, w.Name+" sigterm", w.Name+" exit")
	}

	s.Boot()
	assertJobsRunAgain(t, s, start)
}
