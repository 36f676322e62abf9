package kube

import (
	"context"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"bowout/agent/kube/conn"
)

// DaemonSetWantsNode reports whether a DaemonSet exists and would put a pod on the node. One that
// may not be read counts as gone, since the right to read the chart's own goes with the chart.
func (c *Client) DaemonSetWantsNode(ctx context.Context, namespace, name string) (bool, error) {
	nodeName, err := c.nodeName(ctx)
	if err != nil {
		return false, err
	}
	var set struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
		Spec     struct {
			Template corev1.PodTemplateSpec `json:"template"`
		} `json:"spec"`
	}
	var node corev1.Node
	if err = conn.DoJSON(ctx, c.api, conn.Get("/apis/apps/v1/namespaces", namespace, "daemonsets", name), &set); err == nil {
		err = c.get(ctx, &node, nodesPath, nodeName)
	}
	if forbiddenOrMissing(err) {
		return false, nil
	}
	pod := set.Spec.Template.Spec
	return err == nil && set.Metadata.DeletionTimestamp == nil && selectsNode(pod, &node) && toleratesNode(pod, &node), err
}

// selectsNode takes a requirement on anything but a label's presence or value to be met.
func selectsNode(pod corev1.PodSpec, node *corev1.Node) bool {
	if !labels.SelectorFromSet(pod.NodeSelector).Matches(labels.Set(node.Labels)) {
		return false
	}
	if pod.Affinity == nil || pod.Affinity.NodeAffinity == nil || pod.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return true
	}
	unmet := func(values map[string]string) func(corev1.NodeSelectorRequirement) bool {
		return func(r corev1.NodeSelectorRequirement) bool {
			selector, err := metav1.LabelSelectorAsSelector(&metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
				{Key: r.Key, Operator: metav1.LabelSelectorOperator(r.Operator), Values: r.Values},
			}})
			return err == nil && !selector.Matches(labels.Set(values))
		}
	}
	return slices.ContainsFunc(pod.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms, func(term corev1.NodeSelectorTerm) bool {
		return !slices.ContainsFunc(term.MatchExpressions, unmet(node.Labels)) &&
			!slices.ContainsFunc(term.MatchFields, unmet(map[string]string{metav1.ObjectNameField: node.Name}))
	})
}

// toleratesNode leaves out Kubernetes' own taints, which the DaemonSet controller tolerates or which pass.
func toleratesNode(pod corev1.PodSpec, node *corev1.Node) bool {
	return !slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		return taint.Effect != corev1.TaintEffectPreferNoSchedule && !strings.HasPrefix(taint.Key, "node.kubernetes.io/") &&
			!slices.ContainsFunc(pod.Tolerations, func(t corev1.Toleration) bool { return t.ToleratesTaint(logr.Discard(), &taint, true) })
	})
}
