package kube

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"bowout/agent/model"
)

// factsOf returns what the rules for reboots read of a Node, but for Parked.
func factsOf(n *corev1.Node) model.PeerFacts {
	return model.PeerFacts{
		Name: n.Name, Zone: cmp.Or(n.Labels[corev1.LabelTopologyZone], n.Labels[corev1.LabelFailureDomainBetaZone]),
		ControlPlane: isControlPlane(n), Cordoned: n.Spec.Unschedulable,
		Ready: slices.ContainsFunc(n.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
		}),
		// Autoscalers drain with a taint and no cordon.
		Leaving: n.DeletionTimestamp != nil || slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool {
			return t.Key == "ToBeDeletedByClusterAutoscaler" || t.Key == "karpenter.sh/disrupted"
		}),
	}
}

// parkedSelector reads parked-nodes. One that is empty or cannot be read parks no Node.
func parkedSelector(text string) labels.Selector {
	selector, err := labels.Parse(text)
	if err != nil || selector.Empty() {
		return labels.Nothing()
	}
	return selector
}

func peerOf(n *corev1.Node, parked labels.Selector) model.Peer {
	facts := factsOf(n)
	facts.Parked = parked.Matches(labels.Set(n.Labels))
	return model.NewPeer(facts, model.TurnMarksOf(n.Labels, n.Annotations))
}
