package agent

import (
	"context"
	"slices"
	"strconv"

	"bowout/agent/engine/pass"
	"bowout/agent/task"
)

// actor is a loop that carries out the effects of an engine.Engine.
type actor struct {
	Agent
	*loop
	cloud Cloud
	// requests gives a key to each task that must replace no other.
	requests int
	// watched lists the namespaces whose budgets are watched.
	watched []string
}

func (l *actor) startEffect(ctx context.Context, effect pass.Effect) {
	ask := func(kind, id string, call func(context.Context) pass.Event) {
		l.ask(ctx, task.Key{Kind: kind, ID: id}, call)
	}
	switch e := effect.(type) {
	case pass.Release:
		l.Host.ReleaseBy(e.At)
	case pass.Reconnect:
		l.Cluster.Reconnect(e.On)
	case pass.RememberGraces:
		l.Memory.RememberGraces(e)
	case pass.RememberCordon:
		l.Memory.RememberCordon(e)
	case pass.RememberPods:
		l.Memory.RememberPods(e)
	case pass.AwaitStopped:
		ask("stopped", "", func(ctx context.Context) pass.Event { return l.Runtime.AwaitStopped(ctx, e) })
	case pass.TakeOver:
		l.tasks.CancelKind("stopped")
		ask("kubelet", "", func(ctx context.Context) pass.Event { return l.Runtime.TakeOver(ctx, e) })
	case pass.StopInPlace:
		ask("in place", e.UID, func(ctx context.Context) pass.Event { return l.Runtime.StopInPlace(ctx, e) })
	case pass.Unmount:
		ask("in place", e.UID, func(ctx context.Context) pass.Event { return l.Runtime.Unmount(ctx, e) })
	case pass.HandBack:
		l.tasks.CancelKind("in place")
		ask("kubelet", "", func(ctx context.Context) pass.Event { return l.Runtime.HandBack(ctx) })
	case pass.FindServices:
		l.requests++
		ask("services", strconv.Itoa(l.requests), func(ctx context.Context) pass.Event { return l.Cluster.FindServices(ctx, e) })
	case pass.PauseKubelet:
		ask("pause", "", func(ctx context.Context) pass.Event { return l.Pauser.Pause(ctx, e) })
	case pass.FindBalancer:
		ask("balancer", "", func(ctx context.Context) pass.Event {
			found, err := l.Cluster.HasBalancer(ctx)
			if err != nil {
				return pass.BalancerFound{Failure: err.Error()}
			}
			return pass.BalancerFound{Found: found}
		})
	case pass.FollowEndpoints:
		l.tasks.Go(ctx, task.Key{Kind: "in pause", ID: e.Namespace + "/" + e.Service}, func(ctx context.Context) { l.Cluster.FollowEndpoints(ctx, e, l.inbox.put) })
	case pass.AwaitExit:
		ask("in pause", "exit", func(ctx context.Context) pass.Event { return l.Pauser.AwaitExit(ctx, e) })
	case pass.ResumeKubelet:
		l.tasks.CancelKind("in pause")
		ask("pause", "", func(ctx context.Context) pass.Event { return l.Pauser.Resume(ctx) })
	case pass.ProbeProxy:
		ask("proxy", "", func(ctx context.Context) pass.Event { return l.ProbeProxy(ctx, e) })
	case pass.Surge:
		ask("surge", e.UID, func(ctx context.Context) pass.Event {
			return pass.Surged{Surge: e, Answer: l.Cluster.Surge(ctx, e)}
		})
	case pass.ListHooks:
		ask("hook", "", func(ctx context.Context) pass.Event { return l.Hooks.List(ctx, e) })
	case pass.RunHook:
		exiting := func() bool { return ctx.Err() != nil }
		ask("hook", "", func(ctx context.Context) pass.Event { return l.Hooks.Run(ctx, e, exiting) })
	case pass.StopHook:
		l.tasks.CancelKind("hook")
	case pass.RememberHooks:
		l.tasks.Go(ctx, task.Key{Kind: "remember hooks"}, func(ctx context.Context) { l.Hooks.Remember(ctx, e) })
	case pass.Stop:
		// No request replaces another, whose answer may still say that the pod is stopping.
		l.requests++
		ask("stop", strconv.Itoa(l.requests), func(ctx context.Context) pass.Event {
			return pass.Answered{Stop: e, Answer: l.Cluster.Stop(ctx, e)}
		})
	case pass.WritePod:
		l.requests++
		ask("pod", strconv.Itoa(l.requests), func(ctx context.Context) pass.Event {
			return pass.PodWritten{Write: e, Answer: l.Cluster.WritePod(ctx, e)}
		})
	case pass.Mark:
		ask("mark", "", func(ctx context.Context) pass.Event { return l.Cluster.Mark(ctx, e) })
	case pass.CountNodes:
		ask("count", "", func(ctx context.Context) pass.Event { return pass.NodesCounted{Only: l.Cluster.OnlyNode(ctx)} })
	case pass.ResolveVolumes:
		ask("volumes", e.UID, func(ctx context.Context) pass.Event { return l.Cluster.ResolveVolumes(ctx, e) })
	case pass.WriteTurn:
		ask("turn", strconv.Itoa(int(e.For)), func(ctx context.Context) pass.Event { return l.Turns.WriteTurn(ctx, e) })
	case pass.ListPeers:
		ask("peers", strconv.Itoa(int(e.For)), func(ctx context.Context) pass.Event { return l.Turns.ListPeers(ctx, e) })
	case pass.FollowQueue:
		l.followQueue(ctx, e)
	case pass.CheckEvictions:
		ask("evictions", "", func(ctx context.Context) pass.Event { return l.Turns.CheckEvictions(ctx, e) })
	case pass.CountHealthy:
		ask("healthy", "", func(ctx context.Context) pass.Event { return l.Turns.CountHealthy(ctx, e) })
	case pass.Recount:
		ask("recount", "", func(ctx context.Context) pass.Event { return l.Turns.Recount(ctx, e) })
	case pass.CheckControlPlane:
		ask("control plane", "", func(ctx context.Context) pass.Event { return l.Turns.CheckControlPlane(ctx) })
	case pass.RememberTurn:
		l.Memory.RememberTurn(e)
	case pass.RunCheckHooks:
		node := l.nodeName
		ask("check hooks", "", func(ctx context.Context) pass.Event { return l.Hooks.Check(ctx, node, e) })
	case pass.Reboot:
		ask("reboot", "", func(ctx context.Context) pass.Event { return l.Rebooter.Reboot(ctx, e) })
	case pass.Survey:
		ask("survey", "", func(ctx context.Context) pass.Event { return l.Cluster.Survey(ctx, e) })
	case pass.Acknowledge:
		cloud := l.cloud
		ask("acknowledge", e.ID, func(ctx context.Context) pass.Event {
			if err := cloud.Acknowledge(ctx, e.ID); err != nil {
				return pass.Acknowledged{ID: e.ID, Problem: err.Error()}
			}
			return pass.Acknowledged{ID: e.ID}
		})
	case pass.WatchBudgets:
		l.watchBudgets(ctx, e.Namespaces)
	}
}

func (l *actor) watchBudgets(ctx context.Context, namespaces []string) {
	key := func(namespace string) task.Key { return task.Key{Kind: "budgets", ID: namespace} }
	for _, namespace := range l.watched {
		if !slices.Contains(namespaces, namespace) {
			l.tasks.Cancel(key(namespace))
		}
	}
	for _, namespace := range namespaces {
		if !slices.Contains(l.watched, namespace) {
			l.tasks.Go(ctx, key(namespace), func(ctx context.Context) { l.Cluster.WatchBudgets(ctx, namespace, l.inbox.put) })
		}
	}
	l.watched = namespaces
}

func (l *actor) followQueue(ctx context.Context, follow pass.FollowQueue) {
	key := task.Key{Kind: "queue", ID: strconv.Itoa(int(follow.For))}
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
