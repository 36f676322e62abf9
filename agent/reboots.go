package agent

import (
	"context"

	"bowout/agent/engine/pass"
	"bowout/agent/task"
)

// Turns is what reboots in turn need of the API server. Every method returns once its context ends.
type Turns interface {
	WriteTurn(ctx context.Context, write pass.WriteTurn) pass.TurnWritten
	ListPeers(ctx context.Context, list pass.ListPeers) pass.PeersListed
	FollowQueue(ctx context.Context, follow pass.FollowQueue, report func(pass.Event))
}

// Rebooter is what they need of the host.
type Rebooter interface {
	WatchSentinels(ctx context.Context, report func(pass.SentinelSeen))
	Reboot(ctx context.Context, reboot pass.Reboot) pass.RebootAnswered
}

func (l *loop) followQueue(ctx context.Context, follow pass.FollowQueue) {
	key := task.Key{Kind: "queue"}
	if follow.Rank == 0 {
		l.tasks.Cancel(key)
		return
	}
	l.tasks.Go(ctx, key, func(ctx context.Context) {
		l.Turns.FollowQueue(ctx, follow, func(event pass.Event) {
			if ctx.Err() == nil {
				l.inbox.put(event)
			}
		})
	})
}

func (l *loop) runCheckHooks(ctx context.Context, run pass.RunCheckHooks) pass.CheckHooksRan {
	if l.CheckHooks == nil {
		return pass.CheckHooksRan{}
	}
	return l.CheckHooks(ctx, run)
}
