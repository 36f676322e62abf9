package kube

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"

	"bowout/agent/engine/pass"
	"bowout/agent/kube/conn"
	"bowout/agent/model"
)

const surgingKey = "bowout.dev/surging"

// surgeNote is the annotation bowout.dev/surging: all that it takes to finish or undo a surge after a crash.
type surgeNote struct {
	// Pod is the pod's own UID, so that a copy of the annotation means nothing.
	Pod           string `json:"pod"`
	Hash          string `json:"hash"`
	ReplicaSet    string `json:"replicaSet"`
	ReplicaSetUID string `json:"replicaSetUID"`
}

func surgeOf(p *corev1.Pod) (note surgeNote, surging bool) {
	text, noted := p.Annotations[surgingKey]
	return note, noted && json.Unmarshal([]byte(text), &note) == nil && note.Pod == string(p.UID) && p.Labels[model.TemplateHashKey] == ""
}

// readSurge keeps a pod that its ReplicaSet has disowned from passing for one with no controller.
func readSurge(pod *model.Pod, p *corev1.Pod) {
	if note, surging := surgeOf(p); surging {
		pod.Surging, pod.Owner = true, model.Owner{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: note.ReplicaSet, UID: note.ReplicaSetUID}
	}
}

// Surge takes a pod's template hash off and notes that on the pod, in one patch, or undoes both.
func (c *Client) Surge(ctx context.Context, surge pass.Surge) pass.Answer {
	stop := pass.Stop{UID: surge.UID, Namespace: surge.Namespace, Name: surge.Name}
	p, err := c.readPod(ctx, stop)
	if err != nil {
		return conn.AnswerOf(err)
	}
	if p == nil || string(p.UID) != surge.UID {
		return pass.Answer{Kind: pass.NotFound}
	}
	edits := newPatch(surge.UID, model.Shape{HasLabels: len(p.Labels) > 0, HasAnnotations: len(p.Annotations) > 0})
	switch note, surging := surgeOf(p); {
	case surging != surge.Undo:
		return pass.Answer{Kind: pass.Accepted} // an earlier request worked, and its answer was lost
	case surge.Undo:
		edits.labels.change(model.TemplateHashKey, "", note.Hash)
		edits.annotations.change(surgingKey, p.Annotations[surgingKey], "")
	default:
		pod := podOf(p)
		if why := c.whyNoSurge(ctx, pod); why != "" {
			return pass.Answer{Kind: pass.Forbidden, Detail: why}
		}
		text, _ := json.Marshal(surgeNote{pod.UID, pod.Labels[model.TemplateHashKey], pod.Owner.Name, pod.Owner.UID}) // strings always encode
		edits.labels.change(model.TemplateHashKey, pod.Labels[model.TemplateHashKey], "")
		edits.annotations.change(surgingKey, p.Annotations[surgingKey], string(text))
	}
	return conn.AnswerOf(c.api.Do(ctx, edits.request(podPath(stop)), nil))
}

// SurgeObstacle says why a replacement could not start beside a pod, as far as the credentials can see.
func (c *Client) SurgeObstacle(ctx context.Context, pod *model.Pod) string {
	return pod.SurgeObstacle(c.objects(ctx, pod.Namespace))
}

func (c *Client) whyNoSurge(ctx context.Context, pod *model.Pod) string {
	if c.isKubelet() {
		return "a kubelet's credentials may not change a pod's labels; give the agent its own, with the chart's value surge"
	}
	if pod.Labels[model.TemplateHashKey] == "" {
		return "it has no label " + model.TemplateHashKey + ", so it is not a Deployment's"
	}
	return c.SurgeObstacle(ctx, pod)
}
