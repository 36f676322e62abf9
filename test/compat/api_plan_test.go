package compat

import (
	"encoding"
	"fmt"
	"testing"
	"time"

	"bowout/agent/plan"
)

// The functions and variables of bowout/agent/plan.
var (
	_ = is[func([]*plan.Pod, plan.Policy, plan.Drain, time.Time) plan.Plan](plan.Make)
	_ = is[func(string) (plan.Wish, error)](plan.ParseWish)
	_ = is[func(string) bool](plan.Reads)
)

// The types of bowout/agent/plan.
var (
	_ = (*string)(new(plan.BudgetMode))

	_ = plan.Drain{
		Node:            at[string](&new(plan.Drain).Node),
		ControlPlane:    at[bool](&new(plan.Drain).ControlPlane),
		OnlyNode:        at[bool](&new(plan.Drain).OnlyNode),
		Start:           at[time.Time](&new(plan.Drain).Start),
		Deadline:        at[time.Time](&new(plan.Drain).Deadline),
		DownSince:       at[time.Time](&new(plan.Drain).DownSince),
		Daemons:         at[bool](&new(plan.Drain).Daemons),
		DaemonsLate:     at[bool](&new(plan.Drain).DaemonsLate),
		KubeletShutdown: at[bool](&new(plan.Drain).KubeletShutdown),
		Force:           at[bool](&new(plan.Drain).Force),
		Blind:           at[bool](&new(plan.Drain).Blind),
		VolumesBusy:     at[bool](&new(plan.Drain).VolumesBusy),
		Opened:          at[[5]plan.Window](&new(plan.Drain).Opened),
	}
	_ = isComparable[plan.Drain]
	_ = is[func(plan.Drain) time.Time](plan.Drain.Release)

	_ = plan.Entry{
		Pod:            at[*plan.Pod](&new(plan.Entry).Pod),
		Tier:           at[plan.Tier](&new(plan.Entry).Tier),
		Verdict:        at[plan.Verdict](&new(plan.Entry).Verdict),
		Reason:         at[string](&new(plan.Entry).Reason),
		Grace:          at[time.Duration](&new(plan.Entry).Grace),
		Override:       at[time.Time](&new(plan.Entry).Override),
		OverrideReason: at[string](&new(plan.Entry).OverrideReason),
		Kept:           at[bool](&new(plan.Entry).Kept),
	}
	_ = isComparable[plan.Entry]
	_ = is[func(*plan.Entry) bool]((*plan.Entry).Unasked)

	_ = plan.Owner{
		APIVersion: at[string](&new(plan.Owner).APIVersion),
		Kind:       at[string](&new(plan.Owner).Kind),
		Name:       at[string](&new(plan.Owner).Name),
		UID:        at[string](&new(plan.Owner).UID),
	}
	_ = isComparable[plan.Owner]

	_ = plan.Plan{
		Entries: at[[]plan.Entry](&new(plan.Plan).Entries),
		Stages:  at[[5]plan.Stage](&new(plan.Plan).Stages),
		Waiting: at[string](&new(plan.Plan).Waiting),
		Drained: at[bool](&new(plan.Plan).Drained),
		Next:    at[time.Time](&new(plan.Plan).Next),
	}

	_ = plan.Pod{
		UID:              at[string](&new(plan.Pod).UID),
		Namespace:        at[string](&new(plan.Pod).Namespace),
		Name:             at[string](&new(plan.Pod).Name),
		Node:             at[string](&new(plan.Pod).Node),
		Labels:           at[map[string]string](&new(plan.Pod).Labels),
		Annotations:      at[map[string]string](&new(plan.Pod).Annotations),
		Owner:            at[plan.Owner](&new(plan.Pod).Owner),
		Created:          at[time.Time](&new(plan.Pod).Created),
		PriorityClass:    at[string](&new(plan.Pod).PriorityClass),
		HostNetwork:      at[bool](&new(plan.Pod).HostNetwork),
		HostPaths:        at[[]string](&new(plan.Pod).HostPaths),
		EmptyDirs:        at[[]string](&new(plan.Pod).EmptyDirs),
		Claims:           at[[]string](&new(plan.Pod).Claims),
		InlineCSI:        at[bool](&new(plan.Pod).InlineCSI),
		IgnoresCordon:    at[bool](&new(plan.Pod).IgnoresCordon),
		Grace:            at[time.Duration](&new(plan.Pod).Grace),
		Ready:            at[bool](&new(plan.Pod).Ready),
		Trouble:          at[string](&new(plan.Pod).Trouble),
		Pending:          at[bool](&new(plan.Pod).Pending),
		Finished:         at[bool](&new(plan.Pod).Finished),
		KilledByShutdown: at[bool](&new(plan.Pod).KilledByShutdown),
		Finalizing:       at[bool](&new(plan.Pod).Finalizing),
		GraceEnds:        at[time.Time](&new(plan.Pod).GraceEnds),
		Granted:          at[time.Duration](&new(plan.Pod).Granted),
		Replacement:      at[bool](&new(plan.Pod).Replacement),
	}
	_ = is[func(*plan.Pod) bool]((*plan.Pod).Exempt)
	_ = is[func(*plan.Pod) string]((*plan.Pod).ID)
	_ = is[func(*plan.Pod) bool]((*plan.Pod).PerNode)
	_ = is[func(*plan.Pod) bool]((*plan.Pod).Terminating)
	_ = is[func(*plan.Pod) bool]((*plan.Pod).Unmanaged)

	_ = plan.Policy{
		Budgets:                  at[plan.BudgetMode](&new(plan.Policy).Budgets),
		Rules:                    at[[]plan.Rule](&new(plan.Policy).Rules),
		SkipUnmanaged:            at[bool](&new(plan.Policy).SkipUnmanaged),
		SkipEmptyDir:             at[bool](&new(plan.Policy).SkipEmptyDir),
		EvictControlPlaneNetwork: at[bool](&new(plan.Policy).EvictControlPlaneNetwork),
		Settle:                   at[time.Duration](&new(plan.Policy).Settle),
		MinHold:                  at[time.Duration](&new(plan.Policy).MinHold),
	}

	_ = plan.Rule{
		Wish:    at[plan.Wish](&new(plan.Rule).Wish),
		Matches: at[func(string, map[string]string) bool](&new(plan.Rule).Matches),
	}

	_ = plan.Stage{
		Window:  at[plan.Window](&new(plan.Stage).Window),
		Open:    at[bool](&new(plan.Stage).Open),
		Pending: at[int](&new(plan.Stage).Pending),
	}
	_ = isComparable[plan.Stage]

	_ = (*int)(new(plan.Tier))
	_ = is[func(plan.Tier) ([]byte, error)](plan.Tier.MarshalText)
	_ = is[func(plan.Tier) string](plan.Tier.String)
	_ = is[func(*plan.Tier, []byte) error]((*plan.Tier).UnmarshalText)
	_ = is[fmt.Stringer](plan.Tier(0))
	_ = is[encoding.TextMarshaler](plan.Tier(0))
	_ = is[encoding.TextUnmarshaler](new(plan.Tier))

	_ = (*string)(new(plan.Verdict))

	_ = plan.Window{
		Start: at[time.Time](&new(plan.Window).Start),
		End:   at[time.Time](&new(plan.Window).End),
	}
	_ = isComparable[plan.Window]

	_ = (*string)(new(plan.Wish))
)

func TestPlanConstantsKeepTheirValues(t *testing.T) {
	const (
		_, _, _    = plan.Always, plan.Ignore, plan.UntilDeadline
		_, _, _, _ = plan.AppSupport, plan.Apps, plan.Daemons, plan.Network
		_, _       = plan.NodeCritical, plan.TierCount
		_, _, _, _ = plan.Evict, plan.Hold, plan.Leave, plan.Unconfirmed
		_          = plan.Wait
	)
	equal[plan.BudgetMode](t, plan.Always, "always")
	equal[plan.Tier](t, plan.AppSupport, 1)
	equal[plan.Tier](t, plan.Apps, 0)
	equal[plan.Tier](t, plan.Daemons, 2)
	equal[plan.Verdict](t, plan.Evict, "evict")
	equal[plan.Verdict](t, plan.Hold, "hold")
	equal[plan.BudgetMode](t, plan.Ignore, "ignore")
	equal[plan.Verdict](t, plan.Leave, "leave")
	equal[plan.Tier](t, plan.Network, 4)
	equal[plan.Tier](t, plan.NodeCritical, 3)
	equal[plan.Tier](t, plan.TierCount, 5)
	equal[plan.Verdict](t, plan.Unconfirmed, "unconfirmed")
	equal[plan.BudgetMode](t, plan.UntilDeadline, "until-deadline")
	equal[plan.Verdict](t, plan.Wait, "wait")
}
