package compat

import (
	"context"

	"bowout/agent"
	"bowout/agent/check"
	"bowout/agent/dryrun"
	"bowout/agent/kube"
	"bowout/agent/machine"
	"bowout/agent/plan"
	"bowout/agent/report"
)

// The functions and variables of bowout/agent/kube.
var (
	_ = at[error](&kube.ErrNoNode)
	_ = is[func(kube.Options) *kube.Client](kube.New)
)

// The types of bowout/agent/kube.
var (
	_ = kube.Client{}
	_ = is[func(*kube.Client, context.Context, string) ([]dryrun.Budget, error)]((*kube.Client).Budgets)
	_ = is[func(*kube.Client, context.Context, string, string, string) (bool, error)]((*kube.Client).Can)
	_ = is[func(*kube.Client, context.Context, string) error]((*kube.Client).DeleteNode)
	_ = is[func(*kube.Client, context.Context, string, machine.Note) error]((*kube.Client).Event)
	_ = is[func(*kube.Client, context.Context, func(machine.Event))]((*kube.Client).Follow)
	_ = is[func(*kube.Client, context.Context) machine.SlotAnswered]((*kube.Client).FreeSlot)
	_ = is[func(*kube.Client, context.Context) (bool, error)]((*kube.Client).HasSealPolicy)
	_ = is[func(*kube.Client, bool)]((*kube.Client).Hurry)
	_ = is[func(*kube.Client, context.Context) (kube.Identity, error)]((*kube.Client).Identity)
	_ = is[func(*kube.Client, context.Context, machine.Mark) machine.Marked]((*kube.Client).Mark)
	_ = is[func(*kube.Client, context.Context) (*machine.Node, error)]((*kube.Client).Node)
	_ = is[func(*kube.Client, context.Context) ([]*machine.Node, error)]((*kube.Client).Nodes)
	_ = is[func(*kube.Client, context.Context) bool]((*kube.Client).OnlyNode)
	_ = is[func(*kube.Client, context.Context) ([]*plan.Pod, error)]((*kube.Client).Pods)
	_ = is[func(*kube.Client, context.Context, ...string) error]((*kube.Client).RemoveConditions)
	_ = is[func(*kube.Client, context.Context, machine.ResolveVolumes) machine.VolumesResolved]((*kube.Client).ResolveVolumes)
	_ = is[func(*kube.Client, context.Context, []machine.NodeCondition) error]((*kube.Client).SetConditions)
	_ = is[func(*kube.Client, context.Context, machine.Stop) machine.Answer]((*kube.Client).Stop)
	_ = is[func(*kube.Client, context.Context, machine.Survey) machine.Surveyed]((*kube.Client).Survey)
	_ = is[func(*kube.Client, context.Context, machine.TakeSlot) machine.SlotAnswered]((*kube.Client).TakeSlot)
	_ = is[func(*kube.Client, context.Context, string, func(machine.Event))]((*kube.Client).WatchBudgets)
	_ = is[agent.Cluster](new(kube.Client))
	_ = is[agent.Restorer](new(kube.Client))
	_ = is[check.API](new(kube.Client))
	_ = is[dryrun.Cluster](new(kube.Client))
	_ = is[report.Cluster](new(kube.Client))

	_ = kube.Identity{
		Node:     at[string](&new(kube.Identity).Node),
		NodeFrom: at[string](&new(kube.Identity).NodeFrom),
		Kubelet:  at[bool](&new(kube.Identity).Kubelet),
		Source:   at[string](&new(kube.Identity).Source),
	}
	_ = isComparable[kube.Identity]

	_ = kube.Options{
		Kubeconfig: at[string](&new(kube.Options).Kubeconfig),
		Kubectl:    at[bool](&new(kube.Options).Kubectl),
		Context:    at[string](&new(kube.Options).Context),
		Server:     at[string](&new(kube.Options).Server),
		NodeName:   at[string](&new(kube.Options).NodeName),
		Hostname:   at[string](&new(kube.Options).Hostname),
		BootID:     at[string](&new(kube.Options).BootID),
		Slots:      at[int](&new(kube.Options).Slots),
		UserAgent:  at[string](&new(kube.Options).UserAgent),
		Root:       at[string](&new(kube.Options).Root),
	}
	_ = isComparable[kube.Options]
)
