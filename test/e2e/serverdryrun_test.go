//go:build lab

package e2e

import (
	"context"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"bowout/test/lab"
)

// An operator's webhook, such as Strimzi's, restarts a pod whose eviction it takes for real.
func TestAWebhookIsToldThatAnEvictionIsADryRun(t *testing.T) {
	s := scene(t)
	s.Deploy(lab.Workload{Name: "broker"})
	var restarts atomic.Int32
	s.Admit(lab.Admission{
		Resource: "pods/eviction", Operation: "CREATE", Match: "request.namespace == '" + s.Namespace + "' && !request.dryRun",
		Review: func(context.Context, string) *metav1.Status {
			restarts.Add(1)
			return nil
		},
	})

	s.Node.Command(nil, "drain", "--dry-run=server").Succeed()
	if n := restarts.Load(); n > 0 {
		t.Fatalf("the webhook took %d dry runs for real", n)
	}
	s.Node.Command(nil, "drain").Succeed()
	if restarts.Load() == 0 {
		t.Error("the webhook did not see the real eviction")
	}
}
