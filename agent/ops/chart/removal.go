package chart

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/sirupsen/logrus"

	"bowout/agent/host/shutdown"
	"bowout/agent/kube"
	"bowout/agent/model"
	"bowout/agent/problem"
	"bowout/agent/task"
	"bowout/systemd"
)

const (
	removalPoll = 3 * time.Second
	// noCredentialsTimeout is far longer than a kubelet takes to get its credentials after a boot.
	noCredentialsTimeout = 10 * time.Minute
	removalTimeout       = 10 * time.Minute
)

// Removal is the part of the chart's agent that ends it. A pod cannot tell its
// removal from an upgrade, and a host may be off at the time, so the agent finds out.
type Removal struct {
	// DaemonSet is the chart's, as NAMESPACE/NAME.
	DaemonSet string
	// Client has the kubelet's credentials, which outlive the chart.
	Client *kube.Client
	RunDir string
	Log    *logrus.Logger

	system systemd.System
	// credentialsSeen is when the launcher last ran, or the kubelet's kubeconfig was last there.
	credentialsSeen time.Time
}

// Run asks nothing of the API server while the launcher runs.
func (r *Removal) Run(ctx context.Context) {
	r.credentialsSeen = time.Now()
	// The answer counts the second time, so that a DaemonSet may be deleted and made again.
	for last := ""; ctx.Err() == nil; task.Sleep(ctx, removalPoll) {
		action, why := r.due(ctx)
		if action == "" || action != last || r.system.GoingDown(ctx) {
			last = action
			continue
		}
		r.Log.Infof("%s, so this agent is taken off the host", why)
		err := r.system.Run(context.WithoutCancel(ctx), systemd.Script{
			Name: "remove", Description: "Take the chart's agent off this host", Limit: removalTimeout,
			Text: `exec /bin/sh "$@"`, Args: []string{hostDir + "/chart.sh", action},
		})
		// A script that succeeds has ended this process.
		if ctx.Err() == nil {
			r.Log.WithField("code", string(problem.LaunchFailed)).Warnf("the removal did not end, and is tried again; see journalctl -u 'bowout-remove-*': %v", err)
			task.Sleep(ctx, longestPause)
		}
	}
}

// due returns the action of chart.sh that is called for, if any.
func (r *Removal) due(ctx context.Context) (action, why string) {
	if Launched() {
		r.credentialsSeen = time.Now()
		return "", ""
	}
	holder, standby, _ := shutdown.Agents(r.RunDir) // Both are empty after an error.
	if strings.HasPrefix(holder, shutdown.PodKind) || strings.HasPrefix(standby, shutdown.PodKind) {
		return "give-way", "a pod has an agent of its own"
	}
	namespace, name, _ := strings.Cut(r.DaemonSet, "/")
	wanted, err := r.Client.DaemonSetWantsNode(ctx, namespace, name)
	if kube.CodeOf(err) != problem.KubeconfigMissing {
		r.credentialsSeen = time.Now()
	} else if time.Since(r.credentialsSeen) > noCredentialsTimeout {
		return "remove", "the host has neither the chart's pod nor the kubelet's credentials"
	}
	if err != nil || wanted || r.stillNeeded(ctx) {
		return "", ""
	}
	return "remove", "DaemonSet " + r.DaemonSet + " has gone, or no longer selects this node"
}

// stillNeeded reports whether a hook is at work, the node has a pod of bowout's, or it is about to go down.
// It is true if that cannot be told.
func (r *Removal) stillNeeded(ctx context.Context) bool {
	if runs, err := r.system.ScriptRuns(ctx, "hook-drain"); runs || err != nil {
		return true
	}
	pods, err := r.Client.Pods(ctx)
	if err != nil || slices.ContainsFunc(pods, func(pod *model.Pod) bool { return pod.IsBowout() && !pod.Terminating() }) {
		return true
	}
	node, err := r.Client.Node(ctx)
	if err != nil {
		return kube.CodeOf(err) != problem.NodeMissing
	}
	record, _ := model.ParseRecord(node.Marks.Record) // The engine tells of one that cannot be read.
	return record != nil && record.BootID == node.BootID &&
		slices.ContainsFunc(record.Causes, func(c model.Cause) bool { return model.TakesHostDown(c) && time.Now().Before(c.Deadline) })
}
