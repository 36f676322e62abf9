package report

import (
	"context"
	"slices"
	"strings"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/problem"
	"bowout/agent/text"
)

// The Node conditions that the agent keeps.
const (
	ShutdownProtected = "ShutdownProtected"
	DrainInProgress   = "DrainInProgress"
	Drained           = "Drained"
)

// Heartbeat is how often the conditions are written when nothing changes.
const Heartbeat = 5 * time.Minute

// maxMessage is the API server's limit for an Event, and is ample for a condition.
const maxMessage = 1024

// The reasons of ShutdownProtected.
const (
	reasonLockHeld = "LockHeld"
	// reasonLockShared means that the kubelet's own graceful shutdown is on too.
	reasonLockShared   = "LockSharedWithKubelet"
	reasonGoingDown    = "HostGoingDown"
	reasonAgentStopped = "AgentStopped"
	reasonNoLock       = "NoLock"
	reasonCannotDrain  = "CannotDrain"
	// reasonDryRun has an agent that is well, and only observes.
	reasonDryRun = "DryRun"
)

// ReasonSettingsInvalid is the reason of ShutdownProtected that an agent leaves when it exits for a mistake in its settings.
const ReasonSettingsInvalid = "SettingsInvalid"

// heldFor begins the message of a protected node. A condition has no field for
// the window, and commands of every release read it from here, so it cannot change.
const heldFor = "A shutdown is held for up to "

// UnprotectedCode is the code for the reason of a ShutdownProtected condition that is not true.
func UnprotectedCode(c model.StatusCondition) problem.Code {
	switch c.Reason {
	case reasonGoingDown:
		return problem.HostGoingDown
	case reasonAgentStopped:
		return problem.AgentStopped
	case ReasonSettingsInvalid:
		return problem.SettingsInvalid
	case reasonDryRun:
		return problem.DryRun
	case reasonNoLock:
		return problem.NoLock
	}
	return problem.CannotDrain
}

// Protection reads back what a Node's agent says of its host, so that a dry run
// from anywhere plans for the real window. The window is 0 if it says nothing.
func Protection(n *model.Node) (window time.Duration, kubeletShutdown bool) {
	c := n.Condition(ShutdownProtected)
	if text, ok := strings.CutPrefix(c.Message, heldFor); ok && c.Status == "True" {
		text, _, _ = strings.Cut(text, ";")
		window, _ = time.ParseDuration(text)
	}
	return max(window, 0), c.Reason == reasonLockShared
}

// desiredConditions is the conditions that a Node should have, without their times.
type desiredConditions struct {
	uid string
	// foreign is true if the Node is another machine's.
	foreign    bool
	conditions [3]model.StatusCondition
}

func (r *Reporter) queueConditions() {
	s := &r.now
	resuming := s.Phase == pass.PhaseDrained && s.Drain == nil
	starting := s.Phase == pass.PhaseInService || s.Host.Starting || resuming
	// An agent that exits must not leave an earlier one's word that the node is protected.
	undecided := starting && !s.Protected && len(s.Problems) == 0 && !s.exiting
	if r.opts.Cluster == nil || s.NodeUID == "" || undecided {
		return
	}
	// Another machine's Node gets one more write, to take back the claim that it is protected.
	if s.Foreign && r.queued.retracted {
		return
	}
	r.queued.retracted = s.Foreign
	node := stateOf(&s.Status)
	if s.exiting && s.Phase == pass.PhaseDraining {
		node.Reason, node.Message = reasonAgentStopped, "bowout was stopped in the drain for "+model.DescribeCauses(s.Causes)
	}
	inProgress := condition(DrainInProgress, node.Reason == reasonDraining, node.Reason, node.Message)
	drained := condition(Drained, node.Reason == reasonDrained, node.Reason, node.Message)
	want := desiredConditions{s.NodeUID, s.Foreign, [3]model.StatusCondition{r.protectedCondition(), inProgress, drained}}
	if want != r.queued.node {
		r.queued.node = want
		r.conditions.put(want)
	}
}

func (r *Reporter) protectedCondition() model.StatusCondition {
	switch s := &r.now; {
	case s.Host.Shutdown != nil:
		return condition(ShutdownProtected, false, reasonGoingDown, "The host is going down")
	case s.exiting:
		return condition(ShutdownProtected, false, reasonAgentStopped, "bowout was stopped: start it again to protect the node")
	case s.observed():
		return condition(ShutdownProtected, false, reasonDryRun, observedText())
	case s.Protected:
		reason := reasonLockHeld
		if s.Host.KubeletShutdown {
			reason = reasonLockShared
		}
		message := append([]string{heldFor + text.Span(s.window(r.opts.Window))}, problem.Lines(s.Host.Warnings())...)
		return condition(ShutdownProtected, true, reason, strings.Join(message, "; "))
	case !s.Host.Locked:
		return condition(ShutdownProtected, false, reasonNoLock, problem.Join(s.Problems))
	default:
		return condition(ShutdownProtected, false, reasonCannotDrain, problem.Join(s.Problems))
	}
}

func condition(kind string, holds bool, reason, message string) model.StatusCondition {
	status := "False"
	if holds {
		status = "True"
	}
	return model.StatusCondition{Type: kind, Status: status, Reason: reason, Message: clip(message)}
}

func clip(message string) string {
	if message = text.Clean(message); len(message) > maxMessage {
		return strings.ToValidUTF8(message[:maxMessage-3], "") + "..."
	}
	return message
}

// conditionWriter reads the Node before each write, to keep each condition's transition time, and those that are not its own.
type conditionWriter struct {
	*Reporter
	// refusedBy is the UID of a Node that takes conditions, but not the annotation.
	refusedBy string
}

// misleadsRancher reports whether Rancher would show a condition as a drain that failed, when none has.
func misleadsRancher(c model.StatusCondition) bool {
	return c.Type == Drained && c.Status == "False" && !slices.Contains([]string{reasonDeadline, reasonUnreachable, reasonUnconfirmed}, c.Reason)
}

// byKubectl reports whether kubectl drain or uncordon wrote a condition, as they can from Kubernetes 1.38.
func byKubectl(c model.StatusCondition) bool { return strings.HasPrefix(c.Reason, "Kubectl") }

// yieldsToKubectl reports whether a condition must stay as kubectl wrote it. Only one that tells of no drain makes way, and only for bowout's.
func yieldsToKubectl(want model.StatusCondition, n *model.Node) bool {
	kubectlDrains := slices.ContainsFunc(n.Conditions, func(c model.StatusCondition) bool { return byKubectl(c) && c.Status == "True" })
	return byKubectl(n.Condition(want.Type)) && (kubectlDrains || want.Reason == reasonInService)
}

// OwnDrainConditions names those of DrainInProgress and Drained that bowout may remove from a Node.
func OwnDrainConditions(n *model.Node) []string {
	return slices.DeleteFunc([]string{DrainInProgress, Drained}, func(kind string) bool { return byKubectl(n.Condition(kind)) })
}

func (w *conditionWriter) write(ctx context.Context, want desiredConditions) error {
	w.awaitHeadStart(ctx)
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	// kubectl can write a condition at any time, and Rancher annotates a Node some time after it registers.
	current, err := w.opts.Cluster.Node(ctx)
	if err != nil {
		return err
	}
	now := time.Now()
	conditions := slices.DeleteFunc(slices.Clone(want.conditions[:]), func(c model.StatusCondition) bool { return yieldsToKubectl(c, current) })
	if current.Rancher && slices.ContainsFunc(conditions, misleadsRancher) {
		conditions = slices.DeleteFunc(conditions, misleadsRancher)
		if old := current.Condition(Drained); old.Status != "" && !byKubectl(old) {
			if err := w.opts.Cluster.RemoveConditions(ctx, Drained); err != nil {
				return err
			}
		}
	}
	for i := range conditions {
		c := &conditions[i]
		c.Heartbeat, c.Since = now, now
		if old := current.Condition(c.Type); old.Status == c.Status && !old.Since.IsZero() {
			c.Since = old.Since
		}
	}
	if err := w.send(ctx, current, conditions, want); err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.now.heartbeat = now
	return nil
}

// send writes the conditions, and in the same request the agent's annotation if the Node lacks it.
func (w *conditionWriter) send(ctx context.Context, current *model.Node, conditions []model.StatusCondition, want desiredConditions) error {
	if w.opts.Cluster.Publishes(current) || w.refusedBy == want.uid || want.foreign {
		return w.opts.Cluster.SetConditions(ctx, conditions)
	}
	refused, refusal := w.opts.Cluster.Publish(ctx, conditions)
	if !refused {
		return refusal
	}
	// A policy that forbids the annotation must not cost the Node its conditions.
	if err := w.opts.Cluster.SetConditions(ctx, conditions); err != nil {
		return err
	}
	w.refusedBy = want.uid
	w.opts.Log.WithField(fieldEvent, string(noteReportFailed)).WithField(fieldCode, string(problem.ReportFailed)).
		Warnf("could not publish the settings, so plan and drain use their own: %v; allow the annotation %s, then restart the agent", refusal, model.AgentKey)
	return nil
}
