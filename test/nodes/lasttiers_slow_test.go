//go:build lab && slow

package nodes

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"bowout/test/lab"
	"bowout/test/vm/record"
)

func TestAVolumeThatStaysMountedKeepsItsPodsObjectAndIsNamed(t *testing.T) {
	s := scene(t, 1)
	s.Host.Configure(lab.Settings{"window": "20s"})
	s.Boot()
	s.Deploy(cniAgent())
	deployWithVolume(t, s, lab.Workload{Kind: lab.DaemonSet, Name: "archive", Grace: 4 * time.Second})
	archive := s.Pods("archive")[0]
	// A process of the host's keeps the mount busy.
	mount := fmt.Sprintf("/var/lib/kubelet/pods/%s/volumes/kubernetes.io~local-volume/%s", archive.UID, s.Namespace)
	s.Host.Must("systemd-run", "--service-type=exec", "sh", "-c", "cd "+mount+" && exec sleep infinity")

	start := s.Host.Reboot()
	lab.WaitUpTo(t, 20*time.Second+lab.Patience, "the host to go down", func() bool { return !s.Host.Up() })
	s.Witnessed(start).OfPod(archive).AssertSequence(t, "archive sigterm", "archive exit")
	if archive.Gone() {
		t.Error("the pod's object was removed while its volume was mounted")
	}

	s.Host.PowerOn()
	if outcome := lastReport(t, s.Host).Outcome; outcome == "drained" || outcome == "" {
		t.Errorf("the outcome is %q", outcome)
	}
	if text := s.Host.Must("bowout", "report"); !lab.HasLine(text, "Volume", "data", archive.Name) {
		t.Errorf("the report does not name the claim and its pod:\n%s", text)
	}
}

func TestPoweroffCordonsAndDoesNotWaitForTheCordon(t *testing.T) {
	s := scene(t, 1)
	s.Host.Configure(lab.Settings{"window": "10m"})
	s.Boot()
	s.DeployAll(lab.Workload{Name: "web"}, endlessDaemon())
	var asked atomic.Bool
	allowed, allow := context.WithCancel(t.Context())
	defer allow()
	s.Admit(lab.Admission{
		Resource: "nodes", Operation: "UPDATE",
		Match: fmt.Sprintf("request.name == '%s' && has(object.spec.unschedulable) && object.spec.unschedulable", s.Node.Name),
		Review: func(context.Context, string) *metav1.Status {
			asked.Store(true)
			<-allowed.Done()
			return nil
		},
	})

	start := time.Now()
	s.Host.Start("bowout", "poweroff")
	lab.Wait(t, "the request for the cordon", asked.Load)
	s.WaitWitnessed(start, "web", record.Exit)
	s.WaitWitnessed(start, "endless", record.SIGTERM)
	if s.Node.Cordoned() {
		t.Fatal("the cordon got past the webhook, so this test shows nothing")
	}
	allow()
	lab.Wait(t, "the cordon", s.Node.Cordoned)
}
