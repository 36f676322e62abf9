package main

import (
	"context"
	"errors"
	"slices"

	"bowout/agent"
	"bowout/agent/engine/cause"
	"bowout/agent/engine/pass"
	"bowout/agent/engine/plan"
	"bowout/agent/kube"
	"bowout/agent/model"
	"bowout/agent/problem"
)

// removal is the last step of `drain --remove`. It stands between the loop and
// its reporter, to know which cause and which pods the drain has had.
type removal struct {
	agent.Reporter
	client *kube.Client
	drain  cause.ManualDrain
	policy plan.Policy
	status pass.Status
}

func (r *removal) Status(status pass.Status) {
	r.status = status
	r.Reporter.Status(status)
}

// deleteNode deletes the Node only as it was read, so that a restore at any moment
// saves it. Other writes, such as the kubelet's, only cost another look.
func (r *removal) deleteNode(ctx context.Context) error {
	const attempts = 10
	for attempt := 1; ; attempt++ {
		seen, err := r.lastLook(ctx)
		if err != nil {
			return err
		}
		if err := r.client.DeleteNodeAsRead(ctx, seen); !errors.Is(err, kube.ErrNodeChanged) || attempt == attempts {
			return err
		}
	}
}

// lastLook reads the Node and then its pods, and checks that it is still as the drain left it.
func (r *removal) lastLook(ctx context.Context) (*model.Node, error) {
	seen, err := r.client.Node(ctx)
	if err != nil {
		return nil, err
	}
	record, _ := model.ParseRecord(seen.Marks.Record) // one that cannot be read does not have the cause
	if seen.UID != r.status.NodeUID || !seen.Marks.Cordoned || record == nil || !model.HasCause(record.Causes, r.status.Causes[0]) {
		return nil, problem.Wrap(problem.DrainOvertaken, errors.New("someone else uncordoned, restored or replaced the node, so it is not deleted"), "")
	}
	pods, err := r.client.Pods(ctx)
	if err != nil {
		return nil, err
	}
	// Deleting the Node would destroy a pod that arrived during the drain.
	if err := objection(r.drain, seen, pods, r.policy); err != nil {
		return nil, err
	}
	for _, pod := range pods {
		if !slices.ContainsFunc(r.status.Drain.Pods, func(known pass.PodStatus) bool { return known.UID == pod.UID }) {
			return nil, agent.ErrNotDrained
		}
	}
	return seen, nil
}
