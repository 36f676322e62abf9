//go:build lab && slow

package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"bowout/test/lab"
)

// The cluster has one slot for conditions, so this test runs alone.
func TestASurgeOutlivesItsAgent(t *testing.T) {
	for name, after := range map[string]struct{ causeGone, replaced bool }{
		"the drain is resumed":                         {replaced: true},
		"the cause is gone and the replacement is up":  {causeGone: true, replaced: true},
		"the cause is gone and the replacement is not": {causeGone: true},
	} {
		t.Run(name, func(t *testing.T) {
			s := shared.Scene(t)
			solo := deploySolo(s, "solo", 1)
			settings := lab.Settings{"kubeconfig": s.Node.KubeconfigFile(chartToken(t, s)), "conditions": "KernelDeadlock"}
			agent := s.Node.StartAgent(settings)
			beginStuckSurge(t, s, "solo", func() { s.Node.SetCondition("KernelDeadlock", corev1.ConditionTrue) })
			agent.Kill()

			if after.causeGone {
				s.Node.SetCondition("KernelDeadlock", corev1.ConditionFalse)
			}
			if after.replaced {
				s.Spare.SetCordon(false)
				lab.Wait(t, "the budget to open", func() bool {
					return s.Kubectl(t, "get", "pdb", "solo", "-n", s.Namespace, "-o=jsonpath={.status.disruptionsAllowed}") == "1"
				})
			} else {
				// Without the hold, the replacement could start on the restored node.
				s.Node.Patch(`{"metadata":{"annotations":{"bowout.dev/hold":"test"}}}`)
			}
			s.Node.StartAgent(settings)
			if after.replaced {
				mustBeReplacedFirst(t, s, "solo", solo)
			} else {
				awaitOneCopy(t, s, "solo", s.Node)
				lab.AssertUntouched(t, lab.Pods{solo})
				s.Node.Patch(`{"metadata":{"annotations":{"bowout.dev/hold":null}}}`)
			}
			s.Node.SetCondition("KernelDeadlock", corev1.ConditionFalse)
			lab.Wait(t, "the restore, and the slot to be freed", func() bool {
				return s.Node.Restored() && !hasSlotClaim(s.Node)
			})
		})
	}
}
