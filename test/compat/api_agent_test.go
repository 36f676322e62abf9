package compat

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"bowout/agent"
	"bowout/agent/check"
	"bowout/agent/config"
	"bowout/agent/dryrun"
	"bowout/agent/kube"
	"bowout/agent/machine"
	"bowout/agent/plan"
	"bowout/agent/report/history"
	"bowout/agent/trigger"
	"bowout/agent/trigger/condition"
	"bowout/systemd"
)

// The functions and variables of bowout/agent.
var (
	_ = is[func(context.Context, agent.Restorer, *machine.Record, time.Duration) (machine.Roll, []machine.Absence, error)](agent.AwaitReturns)
	_ = is[func(context.Context, agent.Restorer, func(*machine.Node) (machine.Marks, error)) (agent.Restored, error)](agent.Restore)
)

// The types of bowout/agent.
var (
	_ = agent.Agent{
		Machine:    at[machine.Options](&new(agent.Agent).Machine),
		Cluster:    at[agent.Cluster](&new(agent.Agent).Cluster),
		Reporter:   at[agent.Reporter](&new(agent.Agent).Reporter),
		Host:       at[agent.Host](&new(agent.Agent).Host),
		FindCloud:  at[func(string) agent.Cloud](&new(agent.Agent).FindCloud),
		Alive:      at[func()](&new(agent.Agent).Alive),
		AliveEvery: at[time.Duration](&new(agent.Agent).AliveEvery),
	}
	_ = is[func(agent.Agent, context.Context, func(context.Context) error) (machine.DrainStatus, error)](agent.Agent.Drain)
	_ = is[func(agent.Agent, context.Context)](agent.Agent.Run)

	_ = (*interface {
		Acknowledge(context.Context, string) error
		Feeds() []string
		Run(context.Context, func(trigger.Feed))
	})(new(agent.Cloud))

	_ = (*interface {
		Follow(context.Context, func(machine.Event))
		FreeSlot(context.Context) machine.SlotAnswered
		Hurry(bool)
		Mark(context.Context, machine.Mark) machine.Marked
		OnlyNode(context.Context) bool
		ResolveVolumes(context.Context, machine.ResolveVolumes) machine.VolumesResolved
		Stop(context.Context, machine.Stop) machine.Answer
		Survey(context.Context, machine.Survey) machine.Surveyed
		TakeSlot(context.Context, machine.TakeSlot) machine.SlotAnswered
		WatchBudgets(context.Context, string, func(machine.Event))
	})(new(agent.Cluster))

	_ = agent.DrainError{
		Cause:    at[error](&new(agent.DrainError).Cause),
		Blockers: at[[]string](&new(agent.DrainError).Blockers),
		Undone:   at[bool](&new(agent.DrainError).Undone),
	}
	_ = is[func(*agent.DrainError) string]((*agent.DrainError).Error)
	_ = is[func(*agent.DrainError) error]((*agent.DrainError).Unwrap)
	_ = is[error](new(agent.DrainError))

	_ = (*interface {
		ReleaseBy(time.Time)
		Run(context.Context, func(trigger.Host))
	})(new(agent.Host))

	_ = (*interface {
		Note(machine.Note)
		Status(machine.Status)
	})(new(agent.Reporter))

	_ = agent.Restored{
		Node:        at[*machine.Node](&new(agent.Restored).Node),
		Changed:     at[bool](&new(agent.Restored).Changed),
		Record:      at[*machine.Record](&new(agent.Restored).Record),
		TaintLeft:   at[bool](&new(agent.Restored).TaintLeft),
		SlotProblem: at[string](&new(agent.Restored).SlotProblem),
	}
	_ = isComparable[agent.Restored]

	_ = (*interface {
		FreeSlot(context.Context) machine.SlotAnswered
		Mark(context.Context, machine.Mark) machine.Marked
		Node(context.Context) (*machine.Node, error)
		Pods(context.Context) ([]*plan.Pod, error)
		Survey(context.Context, machine.Survey) machine.Surveyed
	})(new(agent.Restorer))
)

// The functions and variables of bowout/agent/check.
var (
	_ = is[func(context.Context, config.Config, check.API, string) check.Facts](check.Gather)
	_ = is[func(check.Facts) check.Result](check.Judge)
	_ = is[func(bool) []check.Need](check.Needs)
)

// The types of bowout/agent/check.
var (
	_ = (*interface {
		Budgets(context.Context, string) ([]dryrun.Budget, error)
		Can(context.Context, string, string, string) (bool, error)
		HasSealPolicy(context.Context) (bool, error)
		Identity(context.Context) (kube.Identity, error)
		Node(context.Context) (*machine.Node, error)
		OnlyNode(context.Context) bool
		Pods(context.Context) ([]*plan.Pod, error)
	})(new(check.API))

	_ = check.Cloud{
		Setting:  at[string](&new(check.Cloud).Setting),
		Provider: at[string](&new(check.Cloud).Provider),
		Problem:  at[error](&new(check.Cloud).Problem),
		Feeds:    at[[]trigger.Feed](&new(check.Cloud).Feeds),
	}

	_ = check.Cluster{
		Problem:       at[error](&new(check.Cluster).Problem),
		Node:          at[*machine.Node](&new(check.Cluster).Node),
		NodeFrom:      at[string](&new(check.Cluster).NodeFrom),
		Credentials:   at[string](&new(check.Cluster).Credentials),
		Kubelet:       at[bool](&new(check.Cluster).Kubelet),
		Rights:        at[[]check.Right](&new(check.Cluster).Rights),
		RightsUnknown: at[error](&new(check.Cluster).RightsUnknown),
		Sealed:        at[bool](&new(check.Cluster).Sealed),
		SealUnknown:   at[error](&new(check.Cluster).SealUnknown),
		Forecast:      at[dryrun.Forecast](&new(check.Cluster).Forecast),
		PodsUnknown:   at[error](&new(check.Cluster).PodsUnknown),
	}

	_ = check.Facts{
		Host:    at[check.Host](&new(check.Facts).Host),
		Cluster: at[check.Cluster](&new(check.Facts).Cluster),
		Cloud:   at[check.Cloud](&new(check.Facts).Cloud),
		Doubts:  at[[]string](&new(check.Facts).Doubts),
	}

	_ = check.Finding{
		Check: at[string](&new(check.Finding).Check),
		Level: at[check.Level](&new(check.Finding).Level),
		Text:  at[string](&new(check.Finding).Text),
		Fix:   at[string](&new(check.Finding).Fix),
	}
	_ = isComparable[check.Finding]

	_ = check.Host{
		BootID:       at[string](&new(check.Host).BootID),
		Logind:       at[error](&new(check.Host).Logind),
		Locked:       at[bool](&new(check.Host).Locked),
		KubeletLock:  at[bool](&new(check.Host).KubeletLock),
		GoingDown:    at[bool](&new(check.Host).GoingDown),
		Limit:        at[time.Duration](&new(check.Host).Limit),
		LimitFile:    at[systemd.LimitFile](&new(check.Host).LimitFile),
		Version:      at[int](&new(check.Host).Version),
		Agents:       at[error](&new(check.Host).Agents),
		Holder:       at[string](&new(check.Host).Holder),
		Standby:      at[string](&new(check.Host).Standby),
		Verdict:      at[*history.Verdict](&new(check.Host).Verdict),
		Missed:       at[bool](&new(check.Host).Missed),
		Window:       at[time.Duration](&new(check.Host).Window),
		ManageLogind: at[bool](&new(check.Host).ManageLogind),
	}
	_ = isComparable[check.Host]

	_ = (*string)(new(check.Level))

	_ = check.Need{
		Verbs:     at[[]string](&new(check.Need).Verbs),
		Resource:  at[string](&new(check.Need).Resource),
		Namespace: at[string](&new(check.Need).Namespace),
		Lost:      at[string](&new(check.Need).Lost),
		Level:     at[check.Level](&new(check.Need).Level),
	}
	_ = is[func(check.Need) string](check.Need.String)
	_ = is[fmt.Stringer](check.Need{})

	_ = check.Result{
		Protected: at[bool](&new(check.Result).Protected),
		Findings:  at[[]check.Finding](&new(check.Result).Findings),
	}

	_ = check.Right{
		Need:    at[check.Need](&new(check.Right).Need),
		Allowed: at[bool](&new(check.Right).Allowed),
	}
	_ = is[func(check.Right) string](check.Right.String)
	_ = is[fmt.Stringer](check.Right{})
)

func TestCheckConstantsKeepTheirValues(t *testing.T) {
	const (
		_, _, _, _ = check.Failed, check.Note, check.OK, check.Warning
	)
	equal[check.Level](t, check.Failed, "failed")
	equal[check.Level](t, check.Note, "note")
	equal[check.Level](t, check.OK, "ok")
	equal[check.Level](t, check.Warning, "warning")
}

// The functions and variables of bowout/agent/config.
var (
	_ = is[func(*pflag.FlagSet, ...string)](config.AddFlags)
	_ = is[func(string) string](config.HideURLs)
	_ = is[func(*pflag.FlagSet, []string) (config.Config, error)](config.Load)
)

// The types of bowout/agent/config.
var (
	_ = config.Config{
		Kubeconfig:     at[string](&new(config.Config).Kubeconfig),
		NodeName:       at[string](&new(config.Config).NodeName),
		APIServer:      at[string](&new(config.Config).APIServer),
		Window:         at[time.Duration](&new(config.Config).Window),
		Policy:         at[plan.Policy](&new(config.Config).Policy),
		ManageLogind:   at[bool](&new(config.Config).ManageLogind),
		ClearDeadPods:  at[bool](&new(config.Config).ClearDeadPods),
		Cloud:          at[string](&new(config.Config).Cloud),
		MetadataURL:    at[string](&new(config.Config).MetadataURL),
		AWSRebalance:   at[bool](&new(config.Config).AWSRebalance),
		Conditions:     at[[]condition.Rule](&new(config.Config).Conditions),
		ConditionSlots: at[int](&new(config.Config).ConditionSlots),
		LogLevel:       at[string](&new(config.Config).LogLevel),
		LogFormat:      at[string](&new(config.Config).LogFormat),
		MetricsAddress: at[string](&new(config.Config).MetricsAddress),
		WebhookURL:     at[string](&new(config.Config).WebhookURL),
		WebhookFormat:  at[string](&new(config.Config).WebhookFormat),
		StateDir:       at[string](&new(config.Config).StateDir),
		RunDir:         at[string](&new(config.Config).RunDir),
		Listing:        at[config.Listing](&new(config.Config).Listing),
	}

	_ = config.Listing{
		File:     at[string](&new(config.Listing).File),
		Values:   at[[]config.Value](&new(config.Listing).Values),
		Warnings: at[[]string](&new(config.Listing).Warnings),
	}

	_ = (*string)(new(config.Source))

	_ = config.Value{
		Name:   at[string](&new(config.Value).Name),
		Value:  at[string](&new(config.Value).Value),
		Source: at[config.Source](&new(config.Value).Source),
		Where:  at[string](&new(config.Value).Where),
	}
	_ = isComparable[config.Value]
)

func TestConfigConstantsKeepTheirValues(t *testing.T) {
	const (
		_          untypedString = config.DefaultFile
		_, _, _, _               = config.FromDefault, config.FromEnvironment, config.FromFile, config.FromFlag
	)
	equal[string](t, config.DefaultFile, "/etc/bowout/config.yaml")
	equal[config.Source](t, config.FromDefault, "default")
	equal[config.Source](t, config.FromEnvironment, "environment")
	equal[config.Source](t, config.FromFile, "file")
	equal[config.Source](t, config.FromFlag, "flag")
}

// The functions and variables of bowout/agent/dryrun.
var (
	_ = is[func(context.Context, dryrun.Cluster, *machine.Node) (dryrun.Facts, error)](dryrun.Gather)
	_ = is[func(dryrun.Facts, time.Time) dryrun.Forecast](dryrun.Make)
)

// The types of bowout/agent/dryrun.
var (
	_ = dryrun.Budget{
		Namespace:    at[string](&new(dryrun.Budget).Namespace),
		Name:         at[string](&new(dryrun.Budget).Name),
		Selects:      at[func(map[string]string) bool](&new(dryrun.Budget).Selects),
		Allowed:      at[int](&new(dryrun.Budget).Allowed),
		Expected:     at[int](&new(dryrun.Budget).Expected),
		Healthy:      at[int](&new(dryrun.Budget).Healthy),
		Needed:       at[int](&new(dryrun.Budget).Needed),
		FreesUnready: at[bool](&new(dryrun.Budget).FreesUnready),
		Fault:        at[string](&new(dryrun.Budget).Fault),
	}

	_ = (*interface {
		Budgets(context.Context, string) ([]dryrun.Budget, error)
		OnlyNode(context.Context) bool
		Pods(context.Context) ([]*plan.Pod, error)
	})(new(dryrun.Cluster))

	_ = dryrun.Concern{
		Kind:            at[dryrun.Kind](&new(dryrun.Concern).Kind),
		Text:            at[string](&new(dryrun.Concern).Text),
		Fix:             at[string](&new(dryrun.Concern).Fix),
		Pods:            at[[]string](&new(dryrun.Concern).Pods),
		Blocks:          at[bool](&new(dryrun.Concern).Blocks),
		OverrideSeconds: at[*float64](&new(dryrun.Concern).OverrideSeconds),
	}
	_ = is[func(dryrun.Concern) bool](dryrun.Concern.Lasting)
	_ = is[func(dryrun.Concern) string](dryrun.Concern.Summary)

	_ = dryrun.Facts{
		Node:            at[string](&new(dryrun.Facts).Node),
		ControlPlane:    at[bool](&new(dryrun.Facts).ControlPlane),
		OnlyNode:        at[bool](&new(dryrun.Facts).OnlyNode),
		KubeletShutdown: at[bool](&new(dryrun.Facts).KubeletShutdown),
		Unprotected:     at[bool](&new(dryrun.Facts).Unprotected),
		Window:          at[time.Duration](&new(dryrun.Facts).Window),
		Policy:          at[plan.Policy](&new(dryrun.Facts).Policy),
		Pods:            at[[]*plan.Pod](&new(dryrun.Facts).Pods),
		Budgets:         at[[]dryrun.Budget](&new(dryrun.Facts).Budgets),
		BudgetsUnknown:  at[string](&new(dryrun.Facts).BudgetsUnknown),
	}

	_ = dryrun.Forecast{
		Node:            at[string](&new(dryrun.Forecast).Node),
		WindowSeconds:   at[float64](&new(dryrun.Forecast).WindowSeconds),
		ReleaseSeconds:  at[float64](&new(dryrun.Forecast).ReleaseSeconds),
		KubeletShutdown: at[bool](&new(dryrun.Forecast).KubeletShutdown),
		Unprotected:     at[bool](&new(dryrun.Forecast).Unprotected),
		Tiers:           at[[]dryrun.Tier](&new(dryrun.Forecast).Tiers),
		Pods:            at[[]dryrun.Pod](&new(dryrun.Forecast).Pods),
		Concerns:        at[[]dryrun.Concern](&new(dryrun.Forecast).Concerns),
		BudgetsUnknown:  at[string](&new(dryrun.Forecast).BudgetsUnknown),
	}

	_ = (*string)(new(dryrun.Kind))

	_ = dryrun.Pod{
		Namespace:    at[string](&new(dryrun.Pod).Namespace),
		Name:         at[string](&new(dryrun.Pod).Name),
		Tier:         at[plan.Tier](&new(dryrun.Pod).Tier),
		Verdict:      at[plan.Verdict](&new(dryrun.Pod).Verdict),
		Reason:       at[string](&new(dryrun.Pod).Reason),
		GraceSeconds: at[float64](&new(dryrun.Pod).GraceSeconds),
	}
	_ = isComparable[dryrun.Pod]

	_ = dryrun.Tier{
		Tier:         at[plan.Tier](&new(dryrun.Tier).Tier),
		Pods:         at[int](&new(dryrun.Tier).Pods),
		StartSeconds: at[float64](&new(dryrun.Tier).StartSeconds),
		GraceSeconds: at[float64](&new(dryrun.Tier).GraceSeconds),
		EndSeconds:   at[float64](&new(dryrun.Tier).EndSeconds),
	}
	_ = isComparable[dryrun.Tier]
)

func TestDryrunConstantsKeepTheirValues(t *testing.T) {
	const (
		_, _, _, _ = dryrun.BudgetClosed, dryrun.BudgetNeverOpens, dryrun.BudgetPaces, dryrun.DataLost
		_, _, _, _ = dryrun.GraceCut, dryrun.Held, dryrun.PodLost, dryrun.TwoBudgets
		_          = dryrun.UnreadyProtected
	)
	equal[dryrun.Kind](t, dryrun.BudgetClosed, "budget-closed")
	equal[dryrun.Kind](t, dryrun.BudgetNeverOpens, "budget-never-opens")
	equal[dryrun.Kind](t, dryrun.BudgetPaces, "budget-paces")
	equal[dryrun.Kind](t, dryrun.DataLost, "data-lost")
	equal[dryrun.Kind](t, dryrun.GraceCut, "grace-cut")
	equal[dryrun.Kind](t, dryrun.Held, "held")
	equal[dryrun.Kind](t, dryrun.PodLost, "pod-lost")
	equal[dryrun.Kind](t, dryrun.TwoBudgets, "two-budgets")
	equal[dryrun.Kind](t, dryrun.UnreadyProtected, "unready-protected")
}
