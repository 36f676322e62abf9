package compat

import (
	"context"
	"fmt"
	"testing"
	"time"

	"bowout/agent"
	"bowout/agent/trigger"
	"bowout/agent/trigger/cloud"
	"bowout/agent/trigger/condition"
	"bowout/agent/trigger/shutdown"
	"bowout/systemd"
)

// The types of bowout/agent/trigger.
var (
	_ = trigger.Feed{
		Name:    at[string](&new(trigger.Feed).Name),
		Notices: at[[]trigger.Notice](&new(trigger.Feed).Notices),
		Problem: at[string](&new(trigger.Feed).Problem),
	}

	_ = trigger.Host{
		Locked:          at[bool](&new(trigger.Host).Locked),
		Starting:        at[bool](&new(trigger.Host).Starting),
		Problem:         at[string](&new(trigger.Host).Problem),
		Warnings:        at[[]string](&new(trigger.Host).Warnings),
		Limit:           at[time.Duration](&new(trigger.Host).Limit),
		KubeletShutdown: at[bool](&new(trigger.Host).KubeletShutdown),
		Known:           at[bool](&new(trigger.Host).Known),
		Shutdown:        at[*trigger.Shutdown](&new(trigger.Host).Shutdown),
	}

	_ = trigger.Notice{
		ID:              at[string](&new(trigger.Notice).ID),
		Detail:          at[string](&new(trigger.Notice).Detail),
		At:              at[time.Time](&new(trigger.Notice).At),
		Advice:          at[bool](&new(trigger.Notice).Advice),
		Acknowledgeable: at[bool](&new(trigger.Notice).Acknowledgeable),
	}
	_ = isComparable[trigger.Notice]

	_ = trigger.Shutdown{
		Action:   at[string](&new(trigger.Shutdown).Action),
		Since:    at[time.Time](&new(trigger.Shutdown).Since),
		Deadline: at[time.Time](&new(trigger.Shutdown).Deadline),
		Bypass:   at[bool](&new(trigger.Shutdown).Bypass),
		Guessed:  at[bool](&new(trigger.Shutdown).Guessed),
	}
	_ = isComparable[trigger.Shutdown]
)

func TestTriggerConstantsKeepTheirValues(t *testing.T) {
	const (
		_ = trigger.ReleaseMargin
	)
	equal[time.Duration](t, trigger.ReleaseMargin, 1*time.Second)
}

// The functions and variables of bowout/agent/trigger/cloud.
var (
	_ = is[func(string, string) string](cloud.Choose)
	_ = is[func(cloud.Options) (*cloud.Source, error)](cloud.New)
)

// The types of bowout/agent/trigger/cloud.
var (
	_ = cloud.Options{
		Provider:    at[string](&new(cloud.Options).Provider),
		MetadataURL: at[string](&new(cloud.Options).MetadataURL),
		Rebalance:   at[bool](&new(cloud.Options).Rebalance),
	}
	_ = isComparable[cloud.Options]

	_ = cloud.Source{}
	_ = is[func(*cloud.Source, context.Context, string) error]((*cloud.Source).Acknowledge)
	_ = is[func(*cloud.Source) []string]((*cloud.Source).Feeds)
	_ = is[func(*cloud.Source, context.Context) []trigger.Feed]((*cloud.Source).Probe)
	_ = is[func(*cloud.Source, context.Context, func(trigger.Feed))]((*cloud.Source).Run)
	_ = is[agent.Cloud](new(cloud.Source))
)

// The functions and variables of bowout/agent/trigger/condition.
var (
	_ = is[func(string) ([]condition.Rule, error)](condition.Parse)
)

// The types of bowout/agent/trigger/condition.
var (
	_ = condition.Rule{
		Type:   at[string](&new(condition.Rule).Type),
		Status: at[string](&new(condition.Rule).Status),
		For:    at[time.Duration](&new(condition.Rule).For),
	}
	_ = isComparable[condition.Rule]
	_ = is[func(condition.Rule) string](condition.Rule.String)
	_ = is[fmt.Stringer](condition.Rule{})
)

// The functions and variables of bowout/agent/trigger/shutdown.
var (
	_ = is[func(string) (string, string, error)](shutdown.Agents)
	_ = is[func(context.Context, string, func(string)) (func(), error)](shutdown.Claim)
	_ = is[func(shutdown.Options) *shutdown.Trigger](shutdown.New)
)

// The types of bowout/agent/trigger/shutdown.
var (
	_ = shutdown.Options{
		Window:       at[time.Duration](&new(shutdown.Options).Window),
		ManageLogind: at[bool](&new(shutdown.Options).ManageLogind),
		RunDir:       at[string](&new(shutdown.Options).RunDir),
		Notifier:     at[*systemd.Notifier](&new(shutdown.Options).Notifier),
	}
	_ = isComparable[shutdown.Options]

	_ = shutdown.Trigger{}
	_ = is[func(*shutdown.Trigger, time.Time)]((*shutdown.Trigger).ReleaseBy)
	_ = is[func(*shutdown.Trigger, context.Context, func(trigger.Host))]((*shutdown.Trigger).Run)
	_ = is[func(*shutdown.Trigger, context.Context)]((*shutdown.Trigger).Stop)
	_ = is[agent.Host](new(shutdown.Trigger))
)

func TestShutdownConstantsKeepTheirValues(t *testing.T) {
	const (
		_, _, _ untypedString = shutdown.UnitKind, shutdown.Unordered, shutdown.Who
	)
	equal[string](t, shutdown.UnitKind, "systemd unit")
	equal[string](t, shutdown.Unordered, "a shutdown that skips logind would stop containers before the drain: ")
	equal[string](t, shutdown.Who, "bowout")
}
