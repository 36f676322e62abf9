package kube

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"bowout/agent/kube/conn"
	"bowout/agent/report/history"
)

// NodeEvents lists the Events that bowout recorded about a Node, which need not exist any more.
func (c *Client) NodeEvents(ctx context.Context, node string) ([]history.Event, error) {
	selector := fields.Set{"involvedObject.kind": "Node", "involvedObject.name": node, "source": "bowout"}.AsSelector().String()
	list := conn.Get(namespacesPath, metav1.NamespaceDefault, "events").With(byField, selector)
	var events []history.Event
	err := eachItem(ctx, c, list, pageSize, func(e *corev1.Event) {
		events = append(events, history.Event{
			Time: e.LastTimestamp.UTC(), Reason: e.Reason, Warning: e.Type == corev1.EventTypeWarning,
			Message: e.Message, Summary: e.Annotations[history.SummaryAnnotation],
		})
	})
	return events, listError("Events in the namespace default", err)
}
