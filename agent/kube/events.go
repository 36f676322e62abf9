package kube

import (
	"context"
	"fmt"
	"hash/fnv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"

	"bowout/agent/engine/pass"
	"bowout/agent/kube/conn"
	"bowout/agent/model"
)

// NodeEvents lists the Events that bowout recorded about a Node, which need not exist any more.
func (c *Client) NodeEvents(ctx context.Context, node string) ([]model.Event, error) {
	selector := fields.Set{"involvedObject.kind": "Node", "involvedObject.name": node, "source": "bowout"}.AsSelector().String()
	list := conn.Get(namespacesPath, metav1.NamespaceDefault, "events").With(byField, selector)
	var events []model.Event
	err := eachItem(ctx, c, list, pageSize, func(e *corev1.Event) {
		events = append(events, model.Event{
			Time: e.LastTimestamp.UTC(), Reason: e.Reason, Warning: e.Type == corev1.EventTypeWarning,
			Message: e.Message, Summary: e.Annotations[model.SummaryAnnotation],
		})
	})
	return events, listError("Events in the namespace default", err)
}

// Event records an Event about the Node, or about one of its pods.
// The annotations, if any, are for programs to read.
func (c *Client) Event(ctx context.Context, reason string, note pass.Note, annotations map[string]string) error {
	name, err := c.nodeName(ctx)
	if err != nil {
		return err
	}
	// `kubectl describe node` finds the Events whose UID is the node's name, as the kubelet's are.
	about, namespace := corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: name, UID: types.UID(name)}, metav1.NamespaceDefault
	if pod := note.Pod; pod != nil {
		about = corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: types.UID(pod.UID)}
		namespace = pod.Namespace
	}
	kind := corev1.EventTypeNormal
	if note.Warning {
		kind = corev1.EventTypeWarning
	}
	at := metav1.NewTime(note.At)
	// The name comes from the content, so that a retry cannot make a second Event.
	hash := fnv.New64a()
	_, _ = fmt.Fprint(hash, note.At.UnixNano(), about.UID, reason, note.Text)
	err = c.post(ctx, &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("bowout.%x", hash.Sum64()), Annotations: annotations}, InvolvedObject: about,
		Type: kind, Reason: reason, Message: note.Text, FirstTimestamp: at, LastTimestamp: at, Count: 1,
		Source: corev1.EventSource{Component: "bowout", Host: name}, ReportingController: "bowout", ReportingInstance: name,
	}, namespacesPath, namespace, "events")
	namespaceGone := apierrors.IsNotFound(err) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
	if err != nil && !apierrors.IsAlreadyExists(err) && !namespaceGone {
		return fmt.Errorf("record the Event %s: %w", reason, err)
	}
	return nil
}
