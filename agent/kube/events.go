package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"

	"bowout/agent/report/history"
	"bowout/internal/problem"
)

// NodeEvents lists the Events that bowout recorded about a Node, which need not exist any more.
func (c *Client) NodeEvents(ctx context.Context, node string) ([]history.Event, error) {
	selector := fields.Set{"involvedObject.kind": "Node", "involvedObject.name": node, "source": "bowout"}.AsSelector().String()
	var events []history.Event
	for next := ""; ; {
		// As JSON, so that the agent's scheme need not hold a kind that only a command reads.
		var page corev1.EventList
		err := c.call(ctx, func(ctx context.Context, conn *connection) error {
			answer := conn.request(http.MethodGet, namespacesPath, metav1.NamespaceDefault, "events").
				Param("fieldSelector", selector).Param("limit", "500").Param("continue", next).
				SetHeader("Accept", runtime.ContentTypeJSON).Do(ctx)
			text, err := answer.Raw()
			if err != nil {
				return answer.Error()
			}
			return json.Unmarshal(text, &page)
		})
		if answerOf(err).Code == problem.APIForbidden {
			return nil, errors.New("these credentials may not list Events in the namespace default: use an administrator's")
		}
		if err != nil {
			return nil, fmt.Errorf("list the Events of Node %s: %w", node, err)
		}
		for i := range page.Items {
			e := &page.Items[i]
			events = append(events, history.Event{
				Time: e.LastTimestamp.UTC(), Reason: e.Reason, Warning: e.Type == corev1.EventTypeWarning,
				Message: e.Message, Summary: e.Annotations[history.SummaryAnnotation],
			})
		}
		if next = page.Continue; next == "" {
			return events, nil
		}
	}
}
