package kube

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"bowout/agent/engine/pass"
	"bowout/agent/kube/conn"
	"bowout/agent/model"
)

const broadcastJob = "BroadcastJob"

// Survey explains why per-node workloads have no pod on the node, as far as the
// credentials let it see. It adds the jobs that began while the node was cordoned.
func (c *Client) Survey(ctx context.Context, survey pass.Survey) pass.Surveyed {
	node, err := c.nodeName(ctx)
	if err != nil {
		return pass.Surveyed{}
	}
	jobs := c.broadcastJobs(ctx)
	absent := slices.Clone(survey.Absent)
	for _, job := range jobs {
		workload := job.workload()
		if !job.Metadata.CreationTimestamp.Time.Before(survey.Since.Truncate(time.Second)) &&
			!slices.Contains(survey.Present, workload) && !slices.Contains(absent, workload) {
			absent = append(absent, workload)
		}
	}
	var result pass.Surveyed
	for _, workload := range absent {
		reason := c.whyUnbound(ctx, node, workload)
		if reason == "" {
			reason = whyNoPod(workload, jobs, survey)
		}
		result.Missing = append(result.Missing, pass.MissingWorkload{Workload: workload, Reason: reason})
	}
	return result
}

func whyNoPod(workload model.Workload, jobs []kruiseJob, survey pass.Survey) string {
	i := slices.IndexFunc(jobs, func(job kruiseJob) bool { return job.workload() == workload })
	switch {
	case workload.Kind != broadcastJob:
		return "no pod of it has been bound here; it may have been deleted, or no longer select or tolerate this node"
	case i >= 0 && jobs[i].Status.CompletionTime != nil:
		return "the job completed while this node was cordoned, and will not run here unless it is created again"
	case i >= 0 && !slices.Contains(survey.Absent, workload):
		return "the job was created while this node was cordoned, and no pod of it has been bound here since"
	}
	return "no new pod of it has been bound here; a job that completes while a node is cordoned never runs there"
}

// whyUnbound looks for a pod of the workload that is meant for the node and not scheduled.
func (c *Client) whyUnbound(ctx context.Context, node string, workload model.Workload) string {
	var pods corev1.PodList
	unbound := conn.Get(namespacesPath, workload.Namespace, "pods").With(byField, boundTo(""))
	if c.api.Do(ctx, fromCache(unbound), &pods) != nil {
		return ""
	}
	for i := range pods.Items {
		pod := &pods.Items[i]
		if owner := metav1.GetControllerOfNoCopy(pod); owner == nil || owner.Kind != workload.Kind || owner.Name != workload.Name || !meantFor(pod, node) {
			continue
		}
		reason := "its pod " + pod.Name + " is not scheduled"
		for _, condition := range pod.Status.Conditions {
			if condition.Type == corev1.PodScheduled && condition.Message != "" {
				return reason + ": " + conn.Clip(condition.Message)
			}
		}
		return reason
	}
	return ""
}

// kruiseJob is the part of an OpenKruise BroadcastJob that the survey reads.
type kruiseJob struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Status   struct {
		CompletionTime *metav1.Time `json:"completionTime"`
	} `json:"status"`
}

func (j kruiseJob) workload() model.Workload {
	return model.Workload{Kind: broadcastJob, Namespace: j.Metadata.Namespace, Name: j.Metadata.Name}
}

// broadcastJobs returns none if OpenKruise is not installed or may not be read.
func (c *Client) broadcastJobs(ctx context.Context) []kruiseJob {
	var list struct {
		Items []kruiseJob `json:"items"`
	}
	err := conn.DoJSON(ctx, c.api, conn.Get("/apis/apps.kruise.io/v1alpha1/broadcastjobs"), &list)
	if err != nil {
		return nil
	}
	return list.Items
}
