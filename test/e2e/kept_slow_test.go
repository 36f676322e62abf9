//go:build lab && slow

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"bowout/test/lab"
	"bowout/test/swarm"
)

// bootAndNeedAReboot boots the scene's host and has it ask for a turn. The rules for turns count
// every Node of the cluster, so the test must run alone.
func bootAndNeedAReboot(t *testing.T, s *lab.Scene) *lab.Host {
	t.Helper()
	swarm.Grant(t, s.Cluster)
	h := bootNode(s, lab.Settings{
		"reboots": "when-needed", "reboot-soak": "0s", "parked-nodes": "kubernetes.io/hostname notin (" + s.Node.Name + ")",
	})
	h.Must("touch", "/run/reboot-required")
	return h
}

func TestATurnWaitsForTheBudgetOfAPodWithNoController(t *testing.T) {
	s := shared.Scene(t)
	build := s.Deploy(lab.Workload{Kind: lab.BarePod, Name: "build"})
	s.Protect(lab.Budget{Name: "build", App: "build", MinAvailable: 1})
	h := bootAndNeedAReboot(t, s)

	lab.Wait(t, "the cordon", s.Node.Cordoned)
	lab.Consistently(t, 2*quietPeriod, "no shutdown has begun", func() bool { return !h.ShuttingDown() })
	s.Unprotect("build")
	h.WaitDown()
	lab.AssertUntouched(t, build)
}

func TestInATurnAStorageServerStaysUntilItsClientHasUnmounted(t *testing.T) {
	s := shared.Scene(t)
	client := deployWithVolume(t, s)
	server := s.Deploy(lab.Workload{Name: "nfs", Stop: stopTime, Labels: map[string]string{"bowout.dev/tier": "app-support"}})
	h := bootAndNeedAReboot(t, s)

	lab.Wait(t, "the client to go", client.Gone)
	lab.Consistently(t, quietPeriod, "the server runs", server.Untouched)
	reportVolumesInUse(t, s.Node)
	h.WaitDown()
	mustBeEvicted(t, client, server)
}

// Strimzi's Drain Cleaner answers so, until its operator has moved the broker.
func TestAWebhookThatRefusesAnEvictionWith500IsWaitedForLikeABudget(t *testing.T) {
	const window, grace = 25 * time.Second, 4 * time.Second
	s := scene(t)
	pods := s.DeployAll(
		lab.Workload{Name: "released", Stop: stopTime, Grace: grace},
		lab.Workload{Name: "refused", Stop: stopTime, Grace: grace},
		lab.Workload{Kind: lab.DaemonSet, Name: "shipper", Stop: stopTime, Grace: grace},
	)
	var refusals atomic.Int32
	s.Admit(lab.Admission{
		Resource: "pods/eviction", Operation: "CREATE", Match: fmt.Sprintf("request.namespace == '%s'", s.Namespace),
		Review: func(_ context.Context, pod string) *metav1.Status {
			if strings.HasPrefix(pod, "refused") || strings.HasPrefix(pod, "released") && refusals.Add(1) <= 3 {
				return &metav1.Status{Code: http.StatusInternalServerError, Message: "the operator will move this pod"}
			}
			return nil
		},
	})
	h := bootNode(s, lab.Settings{"window": window.String()})

	start := h.Reboot()
	lab.WaitUpTo(t, window+lab.Patience, "the host to go down", func() bool { return !h.Up() })
	mustBeEvicted(t, pods["released"], pods["shipper"])
	mustBeOverridden(t, s.Node, pods["refused"][0])
	lab.AssertOrder(t, pods["refused"], pods["shipper"])
	// The host is released 1 s early, the later tier keeps at most a third of the time, and graces are whole seconds.
	lastSafe := (window-time.Second)*2/3 - grace - time.Second
	if waited := pods["refused"][0].History().Asked.Sub(start); waited < lastSafe {
		t.Errorf("the refusal was overridden after %s, before the last safe moment at %s", waited, lastSafe)
	}
	mustSay(t, h.Journal(), pods["refused"][0].Name, "overriding", "the operator will move this pod")
	mustNotSay(t, h.Journal(), "the API server failed")
}
