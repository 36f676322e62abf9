package manual

import (
	"context"
	"errors"
	"slices"

	"bowout/agent/engine/cause"
	"bowout/agent/engine/pass"
	"bowout/agent/engine/plan"
	"bowout/agent/kube"
	"bowout/agent/model"
	"bowout/agent/ops/drive"
	"bowout/agent/problem"
)

// removal is the last step of `drain --remove`.
type removal struct {
	client *kube.Client
	drain  cause.ManualDrain
	policy plan.Policy
}

// deleteNode deletes the Node only as it was read, so that a restore at any moment
// saves it. Other writes, such as the kubelet's, only cost another look.
func (r removal) deleteNode(ctx context.Context, status pass.Status) error {
	const attempts = 10
	for attempt := 1; ; attempt++ {
		seen, err := r.lastLook(ctx, status)
		if err != nil {
			return err
		}
		if err := r.client.DeleteNodeAsRead(ctx, seen); !errors.Is(err, kube.ErrNodeChanged) || attempt == attempts {
			return err
		}
	}
}

// lastLook reads the Node and then its pods, and checks that it is still as the drain left it.
func (r removal) lastLook(ctx context.Context, status pass.Status) (*model.Node, error) {
	seen, err := r.client.Node(ctx)
	if err != nil {
		return nil, err
	}
	record, _ := model.ParseRecord(seen.Marks.Record) // one that cannot be read does not have the cause
	if seen.UID != status.NodeUID || !seen.Marks.Cordoned || record == nil || !model.HasCause(record.Causes, status.Causes[0]) {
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
		if !slices.ContainsFunc(status.Drain.Pods, func(known pass.PodStatus) bool { return known.UID == pod.UID }) {
			return nil, drive.ErrNotDrained
		}
	}
	return seen, nil
}
