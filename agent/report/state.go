package report

import (
	"slices"
	"strings"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
)

// The reasons of DrainInProgress and Drained.
const (
	// ReasonQueued has a cause that waits for a slot.
	ReasonQueued = "Queued"
	// ReasonAfterHook has a restore that waits for a hook.
	ReasonAfterHook   = "AfterHook"
	reasonInService   = "InService"
	reasonDraining    = "Draining"
	reasonDrained     = "Drained"
	reasonCordoned    = "Cordoned"
	reasonRestoring   = "Restoring"
	reasonDeadline    = "DeadlineReached"
	reasonUnreachable = "APIServerUnreachable"
	reasonUnconfirmed = "PodsUnconfirmed"
)

// NodeState is a node's state as the metrics, the conditions and the status line tell it.
type NodeState struct {
	// Phase is the state in a word. Unlike the engine's, it is drained only for that outcome.
	Phase pass.Phase
	// Reason and Message are those of the conditions. They name no pod counts, so
	// that a drain costs two writes and not one for each pod.
	Reason, Message string
	// line begins the status line. It is empty for a node in service.
	line string
}

func stateOf(s *pass.Status) NodeState {
	causes := model.DescribeCauses(s.Causes)
	draining := NodeState{s.Phase, reasonDraining, "Draining for " + causes, "Draining for " + causes}
	switch s.Phase {
	case pass.PhaseQueued:
		return NodeState{s.Phase, ReasonQueued, "A drain for " + causes + " waits for " + s.Waiting, "Queued to drain for " + causes}
	case pass.PhaseDraining:
		draining.line += progress(s.Drain)
		return draining
	case pass.PhaseDrained:
		// Only the process that ran the drain knows how it ended.
		var outcome pass.Outcome
		ended := "Drain ended"
		if s.Drain != nil && s.Drain.Outcome != "" {
			outcome, ended = s.Drain.Outcome, "Drain ended ("+string(s.Drain.Outcome)+")"
		}
		state := StateAfterDrain(outcome, s.Causes)
		state.line = ended + "; out of service for " + causes
		return state
	case pass.PhaseCordoned:
		// bowout drain does its own work, and the agent sees it only in the record.
		manual := slices.DeleteFunc(slices.Clone(s.Causes), func(c model.Cause) bool { return model.TraitsOf(c.Kind).Writer != model.ByCommand })
		cordoned := strings.TrimSuffix("Cordoned for "+causes, " for ")
		state := NodeState{Reason: reasonCordoned, Message: cordoned}
		if slices.ContainsFunc(manual, func(c model.Cause) bool { return !c.Done }) {
			state = draining
		} else if len(manual) > 0 {
			state = StateAfterDrain(ManualOutcome(manual), s.Causes)
		}
		state.Phase, state.line = s.Phase, cordoned
		return state
	case pass.PhaseRestoring:
		state := NodeState{s.Phase, reasonRestoring, "The node is being put back into service", "Restoring the node"}
		if awaitsAfterHook(s) {
			state.Reason, state.Message = ReasonAfterHook, "Waiting for "+s.Waiting
		}
		return state
	default:
		return NodeState{Phase: s.Phase, Reason: reasonInService, Message: "The node is in service"}
	}
}

// StateAfterDrain is the state of a node whose drain has ended. An empty outcome is not known.
func StateAfterDrain(outcome pass.Outcome, causes []model.Cause) NodeState {
	cordoned := func(reason, message string) NodeState {
		return NodeState{Phase: pass.PhaseCordoned, Reason: reason, Message: message}
	}
	drain := "the drain for " + model.DescribeCauses(causes)
	switch outcome {
	case pass.OutcomeDrained:
		return NodeState{Phase: pass.PhaseDrained, Reason: reasonDrained, Message: "Drained for " + model.DescribeCauses(causes)}
	case pass.OutcomeDeadline:
		return cordoned(reasonDeadline, "Time ran out in "+drain)
	case pass.OutcomeUnreachable:
		return cordoned(reasonUnreachable, "The API server could not be used in "+drain)
	case pass.OutcomeUnconfirmed:
		return cordoned(reasonUnconfirmed, "A pod was not seen to exit, or a volume to unmount, in "+drain)
	}
	return cordoned(reasonCordoned, "It is not known what "+drain+" has left running")
}

// ManualOutcome is the outcome of the manual drains among causes, all of which are done.
func ManualOutcome(causes []model.Cause) pass.Outcome {
	if slices.ContainsFunc(causes, func(c model.Cause) bool { return c.Unconfirmed }) {
		return pass.OutcomeUnconfirmed
	}
	return pass.OutcomeDrained
}

func awaitsAfterHook(s *pass.Status) bool {
	return s.Waiting != "" && slices.ContainsFunc(s.Hooks, func(hook pass.Hook) bool {
		return hook.Point == pass.PointAfter && hook.Result != pass.HookRan
	})
}
