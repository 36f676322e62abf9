package compat

import (
	"fmt"
	"testing"
	"time"

	"bowout/agent/machine"
	"bowout/agent/plan"
	"bowout/agent/trigger"
	"bowout/agent/trigger/condition"
)

// The functions and variables of bowout/agent/machine.
var (
	_ = is[func(*machine.Node, bool, time.Time) (machine.Marks, error)](machine.Abandon)
	_ = is[func(*machine.Record, []*plan.Pod) machine.Roll](machine.CallRoll)
	_ = is[func([]machine.Cause) string](machine.Describe)
	_ = is[func([]string) string](machine.Few)
	_ = is[func(machine.Options, time.Time) *machine.Machine](machine.New)
	_ = is[func(string) (*machine.Record, error)](machine.ParseRecord)
	_ = is[func(*machine.Node, bool, time.Time) (machine.Marks, error)](machine.Restore)
)

// The types of bowout/agent/machine.
var (
	_ = machine.Absence{
		Workload: at[machine.Workload](&new(machine.Absence).Workload),
		Reason:   at[string](&new(machine.Absence).Reason),
	}
	_ = isComparable[machine.Absence]
	_ = is[func(machine.Absence) string](machine.Absence.String)
	_ = is[fmt.Stringer](machine.Absence{})

	_ = machine.Acknowledge{ID: at[string](&new(machine.Acknowledge).ID)}
	_ = isComparable[machine.Acknowledge]
	_ = is[machine.Effect](machine.Acknowledge{})

	_ = machine.Acknowledged{
		ID:      at[string](&new(machine.Acknowledged).ID),
		Problem: at[string](&new(machine.Acknowledged).Problem),
	}
	_ = isComparable[machine.Acknowledged]
	_ = is[machine.Event](machine.Acknowledged{})

	_ = machine.Answer{
		Kind:       at[machine.AnswerKind](&new(machine.Answer).Kind),
		Budget:     at[string](&new(machine.Answer).Budget),
		Detail:     at[string](&new(machine.Answer).Detail),
		RetryAfter: at[time.Duration](&new(machine.Answer).RetryAfter),
	}
	_ = isComparable[machine.Answer]

	_ = (*string)(new(machine.AnswerKind))

	_ = machine.Answered{
		Stop:   at[machine.Stop](&new(machine.Answered).Stop),
		Answer: at[machine.Answer](&new(machine.Answered).Answer),
	}
	_ = isComparable[machine.Answered]
	_ = is[machine.Event](machine.Answered{})

	_ = machine.BudgetSeen{
		Namespace: at[string](&new(machine.BudgetSeen).Namespace),
		Name:      at[string](&new(machine.BudgetSeen).Name),
		Open:      at[bool](&new(machine.BudgetSeen).Open),
		Deleted:   at[bool](&new(machine.BudgetSeen).Deleted),
	}
	_ = isComparable[machine.BudgetSeen]
	_ = is[machine.Event](machine.BudgetSeen{})

	_ = machine.Cause{
		Kind:      at[machine.CauseKind](&new(machine.Cause).Kind),
		ID:        at[string](&new(machine.Cause).ID),
		Detail:    at[string](&new(machine.Cause).Detail),
		Since:     at[time.Time](&new(machine.Cause).Since),
		Deadline:  at[time.Time](&new(machine.Cause).Deadline),
		GoingDown: at[bool](&new(machine.Cause).GoingDown),
		Sealed:    at[time.Time](&new(machine.Cause).Sealed),
		Done:      at[bool](&new(machine.Cause).Done),
	}
	_ = isComparable[machine.Cause]
	_ = is[func(machine.Cause) string](machine.Cause.String)
	_ = is[fmt.Stringer](machine.Cause{})

	_ = (*string)(new(machine.CauseKind))

	_ = machine.ClusterLost{
		Problem: at[string](&new(machine.ClusterLost).Problem),
		Busy:    at[bool](&new(machine.ClusterLost).Busy),
	}
	_ = isComparable[machine.ClusterLost]
	_ = is[machine.Event](machine.ClusterLost{})

	_ = machine.CountNodes{}
	_ = isComparable[machine.CountNodes]
	_ = is[machine.Effect](machine.CountNodes{})

	_ = machine.Decision{
		Effects: at[[]machine.Effect](&new(machine.Decision).Effects),
		Notes:   at[[]machine.Note](&new(machine.Decision).Notes),
		Wake:    at[time.Time](&new(machine.Decision).Wake),
	}

	_ = machine.DrainStatus{
		Started:  at[time.Time](&new(machine.DrainStatus).Started),
		Resumed:  at[bool](&new(machine.DrainStatus).Resumed),
		Causes:   at[[]machine.Cause](&new(machine.DrainStatus).Causes),
		Deadline: at[time.Time](&new(machine.DrainStatus).Deadline),
		Ended:    at[time.Time](&new(machine.DrainStatus).Ended),
		Outcome:  at[machine.Outcome](&new(machine.DrainStatus).Outcome),
		Released: at[time.Time](&new(machine.DrainStatus).Released),
		Pods:     at[[]machine.PodStatus](&new(machine.DrainStatus).Pods),
	}

	_ = is[machine.Effect](nil)

	_ = is[machine.Event](nil)

	_ = machine.FeedSeen{Feed: at[trigger.Feed](&new(machine.FeedSeen).Feed)}
	_ = is[machine.Event](machine.FeedSeen{})

	_ = machine.FeedsChosen{Names: at[[]string](&new(machine.FeedsChosen).Names)}
	_ = is[machine.Event](machine.FeedsChosen{})

	_ = machine.FreeSlot{}
	_ = isComparable[machine.FreeSlot]
	_ = is[machine.Effect](machine.FreeSlot{})

	_ = machine.HostSeen{Host: at[trigger.Host](&new(machine.HostSeen).Host)}
	_ = is[machine.Event](machine.HostSeen{})

	_ = machine.Hurry{On: at[bool](&new(machine.Hurry).On)}
	_ = isComparable[machine.Hurry]
	_ = is[machine.Effect](machine.Hurry{})

	_ = machine.Identified{
		Node:    at[string](&new(machine.Identified).Node),
		Kubelet: at[bool](&new(machine.Identified).Kubelet),
	}
	_ = isComparable[machine.Identified]
	_ = is[machine.Event](machine.Identified{})

	_ = machine.Machine{Options: at[machine.Options](&new(machine.Machine).Options)}
	_ = is[func(*machine.Machine, machine.Event, time.Time)]((*machine.Machine).Apply)
	_ = is[func(*machine.Machine) bool]((*machine.Machine).AtRest)
	_ = is[func(*machine.Machine, time.Time) machine.Decision]((*machine.Machine).Decide)
	_ = is[func(*machine.Machine) machine.Status]((*machine.Machine).Status)

	_ = machine.ManualDrain{
		Deadline: at[time.Time](&new(machine.ManualDrain).Deadline),
		Daemons:  at[bool](&new(machine.ManualDrain).Daemons),
		Remove:   at[bool](&new(machine.ManualDrain).Remove),
		Force:    at[bool](&new(machine.ManualDrain).Force),
	}
	_ = isComparable[machine.ManualDrain]
	_ = is[func(machine.ManualDrain, *machine.Node, []*plan.Pod, plan.Policy, time.Time) error](machine.ManualDrain.Objection)
	_ = is[func(machine.ManualDrain, *machine.Node) plan.Drain](machine.ManualDrain.Situation)

	_ = machine.Mark{
		From: at[machine.Node](&new(machine.Mark).From),
		To:   at[machine.Marks](&new(machine.Mark).To),
	}
	_ = is[machine.Effect](machine.Mark{})

	_ = machine.Marked{
		Mark:   at[machine.Mark](&new(machine.Marked).Mark),
		Node:   at[*machine.Node](&new(machine.Marked).Node),
		Answer: at[machine.Answer](&new(machine.Marked).Answer),
	}
	_ = is[machine.Event](machine.Marked{})

	_ = machine.Marks{
		Cordoned:   at[bool](&new(machine.Marks).Cordoned),
		Record:     at[string](&new(machine.Marks).Record),
		Tainted:    at[bool](&new(machine.Marks).Tainted),
		Seal:       at[string](&new(machine.Marks).Seal),
		Excluded:   at[bool](&new(machine.Marks).Excluded),
		Handled:    at[string](&new(machine.Marks).Handled),
		Unreadable: at[string](&new(machine.Marks).Unreadable),
	}
	_ = isComparable[machine.Marks]

	_ = machine.Node{
		Name:         at[string](&new(machine.Node).Name),
		UID:          at[string](&new(machine.Node).UID),
		Version:      at[uint64](&new(machine.Node).Version),
		ProviderID:   at[string](&new(machine.Node).ProviderID),
		ControlPlane: at[bool](&new(machine.Node).ControlPlane),
		Held:         at[bool](&new(machine.Node).Held),
		Marks:        at[machine.Marks](&new(machine.Node).Marks),
		Shape:        at[machine.Shape](&new(machine.Node).Shape),
		BootID:       at[string](&new(machine.Node).BootID),
		Conditions:   at[[]machine.NodeCondition](&new(machine.Node).Conditions),
		VolumesInUse: at[[]string](&new(machine.Node).VolumesInUse),
	}
	_ = is[func(*machine.Node, string) machine.NodeCondition]((*machine.Node).Condition)
	_ = is[func(*machine.Node) bool]((*machine.Node).Ready)

	_ = machine.NodeCondition{
		Type:      at[string](&new(machine.NodeCondition).Type),
		Status:    at[string](&new(machine.NodeCondition).Status),
		Reason:    at[string](&new(machine.NodeCondition).Reason),
		Message:   at[string](&new(machine.NodeCondition).Message),
		Heartbeat: at[time.Time](&new(machine.NodeCondition).Heartbeat),
		Since:     at[time.Time](&new(machine.NodeCondition).Since),
	}
	_ = isComparable[machine.NodeCondition]

	_ = machine.NodeSeen{
		Node:   at[*machine.Node](&new(machine.NodeSeen).Node),
		Listed: at[bool](&new(machine.NodeSeen).Listed),
	}
	_ = isComparable[machine.NodeSeen]
	_ = is[machine.Event](machine.NodeSeen{})

	_ = machine.NodesCounted{Only: at[bool](&new(machine.NodesCounted).Only)}
	_ = isComparable[machine.NodesCounted]
	_ = is[machine.Event](machine.NodesCounted{})

	_ = machine.Note{
		At:      at[time.Time](&new(machine.Note).At),
		Kind:    at[machine.NoteKind](&new(machine.Note).Kind),
		Warning: at[bool](&new(machine.Note).Warning),
		Text:    at[string](&new(machine.Note).Text),
		Pod:     at[*machine.PodStatus](&new(machine.Note).Pod),
	}
	_ = isComparable[machine.Note]

	_ = (*string)(new(machine.NoteKind))

	_ = machine.Options{
		Policy:        at[plan.Policy](&new(machine.Options).Policy),
		Window:        at[time.Duration](&new(machine.Options).Window),
		BootID:        at[string](&new(machine.Options).BootID),
		Conditions:    at[[]condition.Rule](&new(machine.Options).Conditions),
		ClearDeadPods: at[bool](&new(machine.Options).ClearDeadPods),
		Manual:        at[*machine.ManualDrain](&new(machine.Options).Manual),
		Seed:          at[uint64](&new(machine.Options).Seed),
	}

	_ = (*string)(new(machine.Outcome))

	_ = machine.Owned{
		Cordon:  at[bool](&new(machine.Owned).Cordon),
		Exclude: at[bool](&new(machine.Owned).Exclude),
		Taint:   at[bool](&new(machine.Owned).Taint),
		Seal:    at[bool](&new(machine.Owned).Seal),
	}
	_ = isComparable[machine.Owned]

	_ = (*string)(new(machine.Phase))

	_ = machine.PodGone{UID: at[string](&new(machine.PodGone).UID)}
	_ = isComparable[machine.PodGone]
	_ = is[machine.Event](machine.PodGone{})

	_ = machine.PodSeen{Pod: at[*plan.Pod](&new(machine.PodSeen).Pod)}
	_ = isComparable[machine.PodSeen]
	_ = is[machine.Event](machine.PodSeen{})

	_ = machine.PodStatus{
		UID:         at[string](&new(machine.PodStatus).UID),
		Namespace:   at[string](&new(machine.PodStatus).Namespace),
		Name:        at[string](&new(machine.PodStatus).Name),
		Tier:        at[plan.Tier](&new(machine.PodStatus).Tier),
		Verdict:     at[plan.Verdict](&new(machine.PodStatus).Verdict),
		Reason:      at[string](&new(machine.PodStatus).Reason),
		Remains:     at[bool](&new(machine.PodStatus).Remains),
		Asked:       at[time.Time](&new(machine.PodStatus).Asked),
		Grace:       at[time.Duration](&new(machine.PodStatus).Grace),
		Exited:      at[time.Time](&new(machine.PodStatus).Exited),
		Answer:      at[machine.AnswerKind](&new(machine.PodStatus).Answer),
		Blocker:     at[string](&new(machine.PodStatus).Blocker),
		Budget:      at[string](&new(machine.PodStatus).Budget),
		Override:    at[string](&new(machine.PodStatus).Override),
		Unconfirmed: at[bool](&new(machine.PodStatus).Unconfirmed),
	}
	_ = isComparable[machine.PodStatus]
	_ = is[func(machine.PodStatus) string](machine.PodStatus.ID)

	_ = machine.PodsListed{Pods: at[[]*plan.Pod](&new(machine.PodsListed).Pods)}
	_ = is[machine.Event](machine.PodsListed{})

	_ = machine.Record{
		Version:  at[int](&new(machine.Record).Version),
		Causes:   at[[]machine.Cause](&new(machine.Record).Causes),
		After:    at[machine.CauseKind](&new(machine.Record).After),
		Since:    at[time.Time](&new(machine.Record).Since),
		Deadline: at[time.Time](&new(machine.Record).Deadline),
		BootID:   at[string](&new(machine.Record).BootID),
		Ended:    at[time.Time](&new(machine.Record).Ended),
		Marks:    at[machine.Owned](&new(machine.Record).Marks),
		PerNode:  at[[]machine.Workload](&new(machine.Record).PerNode),
	}

	_ = machine.Release{At: at[time.Time](&new(machine.Release).At)}
	_ = isComparable[machine.Release]
	_ = is[machine.Effect](machine.Release{})

	_ = machine.ResolveVolumes{
		UID:       at[string](&new(machine.ResolveVolumes).UID),
		Namespace: at[string](&new(machine.ResolveVolumes).Namespace),
		Claims:    at[[]string](&new(machine.ResolveVolumes).Claims),
	}
	_ = is[machine.Effect](machine.ResolveVolumes{})

	_ = machine.RightsSeen{Missing: at[[]string](&new(machine.RightsSeen).Missing)}
	_ = is[machine.Event](machine.RightsSeen{})

	_ = machine.Roll{
		Back:    at[[]machine.Workload](&new(machine.Roll).Back),
		Unready: at[[]machine.Absence](&new(machine.Roll).Unready),
		Survey:  at[machine.Survey](&new(machine.Roll).Survey),
	}
	_ = is[func(machine.Roll) bool](machine.Roll.Complete)
	_ = is[func(machine.Roll) string](machine.Roll.String)
	_ = is[fmt.Stringer](machine.Roll{})

	_ = machine.Shape{
		HasLabels:      at[bool](&new(machine.Shape).HasLabels),
		HasAnnotations: at[bool](&new(machine.Shape).HasAnnotations),
		TaintKeys:      at[[]string](&new(machine.Shape).TaintKeys),
		Blank:          at[[]string](&new(machine.Shape).Blank),
	}

	_ = machine.SlotAnswered{
		Held:    at[bool](&new(machine.SlotAnswered).Held),
		Holders: at[[]string](&new(machine.SlotAnswered).Holders),
		Problem: at[string](&new(machine.SlotAnswered).Problem),
		Denied:  at[bool](&new(machine.SlotAnswered).Denied),
	}
	_ = is[machine.Event](machine.SlotAnswered{})

	_ = machine.Status{
		Node:          at[string](&new(machine.Status).Node),
		NodeUID:       at[string](&new(machine.Status).NodeUID),
		Foreign:       at[bool](&new(machine.Status).Foreign),
		Phase:         at[machine.Phase](&new(machine.Status).Phase),
		Protected:     at[bool](&new(machine.Status).Protected),
		Problems:      at[[]string](&new(machine.Status).Problems),
		Reachable:     at[bool](&new(machine.Status).Reachable),
		Host:          at[trigger.Host](&new(machine.Status).Host),
		Feeds:         at[[]trigger.Feed](&new(machine.Status).Feeds),
		Causes:        at[[]machine.Cause](&new(machine.Status).Causes),
		CordonedSince: at[time.Time](&new(machine.Status).CordonedSince),
		Settled:       at[bool](&new(machine.Status).Settled),
		Refused:       at[bool](&new(machine.Status).Refused),
		Waiting:       at[string](&new(machine.Status).Waiting),
		Drain:         at[*machine.DrainStatus](&new(machine.Status).Drain),
	}

	_ = machine.Stop{
		UID:       at[string](&new(machine.Stop).UID),
		Namespace: at[string](&new(machine.Stop).Namespace),
		Name:      at[string](&new(machine.Stop).Name),
		Grace:     at[time.Duration](&new(machine.Stop).Grace),
		Delete:    at[bool](&new(machine.Stop).Delete),
	}
	_ = isComparable[machine.Stop]
	_ = is[machine.Effect](machine.Stop{})

	_ = machine.Survey{
		Absent:  at[[]machine.Workload](&new(machine.Survey).Absent),
		Present: at[[]machine.Workload](&new(machine.Survey).Present),
		Since:   at[time.Time](&new(machine.Survey).Since),
	}
	_ = is[machine.Effect](machine.Survey{})

	_ = machine.Surveyed{Missing: at[[]machine.Absence](&new(machine.Surveyed).Missing)}
	_ = is[machine.Event](machine.Surveyed{})

	_ = machine.TakeSlot{
		NodeUID: at[string](&new(machine.TakeSlot).NodeUID),
		Full:    at[[]string](&new(machine.TakeSlot).Full),
	}
	_ = is[machine.Effect](machine.TakeSlot{})

	_ = machine.VolumesResolved{
		UID:     at[string](&new(machine.VolumesResolved).UID),
		Volumes: at[[]string](&new(machine.VolumesResolved).Volumes),
		Unknown: at[int](&new(machine.VolumesResolved).Unknown),
	}
	_ = is[machine.Event](machine.VolumesResolved{})

	_ = machine.WatchBudgets{Namespaces: at[[]string](&new(machine.WatchBudgets).Namespaces)}
	_ = is[machine.Effect](machine.WatchBudgets{})

	_ = machine.Withdrawn{}
	_ = isComparable[machine.Withdrawn]
	_ = is[machine.Event](machine.Withdrawn{})

	_ = machine.Workload{
		Kind:      at[string](&new(machine.Workload).Kind),
		Namespace: at[string](&new(machine.Workload).Namespace),
		Name:      at[string](&new(machine.Workload).Name),
	}
	_ = isComparable[machine.Workload]
	_ = is[func(machine.Workload) string](machine.Workload.String)
	_ = is[fmt.Stringer](machine.Workload{})
)

func TestMachineConstantsKeepTheirValues(t *testing.T) {
	const (
		_, _, _, _ = machine.Accepted, machine.BudgetClosed, machine.Forbidden, machine.NamespaceTerminating
		_, _, _, _ = machine.NotFound, machine.Overloaded, machine.Replaced, machine.ServerError
		_, _       = machine.TwoBudgets, machine.Unreachable
		_, _, _, _ = machine.Advice, machine.Condition, machine.Manual, machine.Notice
		_          = machine.Shutdown
		_, _, _, _ = machine.NoteAsked, machine.NoteCause, machine.NoteCleared, machine.NoteExited
		_, _, _, _ = machine.NoteFinished, machine.NoteHealth, machine.NoteMarks, machine.NoteMissing
		_, _, _, _ = machine.NoteOverridden, machine.NoteProtected, machine.NoteRefused, machine.NoteReleased
		_, _, _, _ = machine.NoteRestored, machine.NoteReturned, machine.NoteStarted, machine.NoteTier
		_, _, _    = machine.NoteUnconfirmed, machine.NoteUnprotected, machine.NoteWaiting
		_, _, _, _ = machine.OutcomeCancelled, machine.OutcomeDeadline, machine.OutcomeDrained, machine.OutcomeUnreachable
		_, _, _, _ = machine.PhaseCordoned, machine.PhaseDrained, machine.PhaseDraining, machine.PhaseInService
		_, _       = machine.PhaseQueued, machine.PhaseRestoring
	)
	equal[machine.AnswerKind](t, machine.Accepted, "accepted")
	equal[machine.CauseKind](t, machine.Advice, "advice")
	equal[machine.AnswerKind](t, machine.BudgetClosed, "budget-closed")
	equal[machine.CauseKind](t, machine.Condition, "condition")
	equal[machine.AnswerKind](t, machine.Forbidden, "forbidden")
	equal[machine.CauseKind](t, machine.Manual, "manual")
	equal[machine.AnswerKind](t, machine.NamespaceTerminating, "namespace-terminating")
	equal[machine.AnswerKind](t, machine.NotFound, "not-found")
	equal[machine.NoteKind](t, machine.NoteAsked, "asked")
	equal[machine.NoteKind](t, machine.NoteCause, "cause")
	equal[machine.NoteKind](t, machine.NoteCleared, "cleared")
	equal[machine.NoteKind](t, machine.NoteExited, "exited")
	equal[machine.NoteKind](t, machine.NoteFinished, "finished")
	equal[machine.NoteKind](t, machine.NoteHealth, "health")
	equal[machine.NoteKind](t, machine.NoteMarks, "marks")
	equal[machine.NoteKind](t, machine.NoteMissing, "missing")
	equal[machine.NoteKind](t, machine.NoteOverridden, "overridden")
	equal[machine.NoteKind](t, machine.NoteProtected, "protected")
	equal[machine.NoteKind](t, machine.NoteRefused, "refused")
	equal[machine.NoteKind](t, machine.NoteReleased, "released")
	equal[machine.NoteKind](t, machine.NoteRestored, "restored")
	equal[machine.NoteKind](t, machine.NoteReturned, "returned")
	equal[machine.NoteKind](t, machine.NoteStarted, "started")
	equal[machine.NoteKind](t, machine.NoteTier, "tier")
	equal[machine.NoteKind](t, machine.NoteUnconfirmed, "unconfirmed")
	equal[machine.NoteKind](t, machine.NoteUnprotected, "unprotected")
	equal[machine.NoteKind](t, machine.NoteWaiting, "waiting")
	equal[machine.CauseKind](t, machine.Notice, "notice")
	equal[machine.Outcome](t, machine.OutcomeCancelled, "cancelled")
	equal[machine.Outcome](t, machine.OutcomeDeadline, "deadline")
	equal[machine.Outcome](t, machine.OutcomeDrained, "drained")
	equal[machine.Outcome](t, machine.OutcomeUnreachable, "unreachable")
	equal[machine.AnswerKind](t, machine.Overloaded, "overloaded")
	equal[machine.Phase](t, machine.PhaseCordoned, "cordoned")
	equal[machine.Phase](t, machine.PhaseDrained, "drained")
	equal[machine.Phase](t, machine.PhaseDraining, "draining")
	equal[machine.Phase](t, machine.PhaseInService, "in-service")
	equal[machine.Phase](t, machine.PhaseQueued, "queued")
	equal[machine.Phase](t, machine.PhaseRestoring, "restoring")
	equal[machine.AnswerKind](t, machine.Replaced, "replaced")
	equal[machine.AnswerKind](t, machine.ServerError, "server-error")
	equal[machine.CauseKind](t, machine.Shutdown, "shutdown")
	equal[machine.AnswerKind](t, machine.TwoBudgets, "two-budgets")
	equal[machine.AnswerKind](t, machine.Unreachable, "unreachable")
}
