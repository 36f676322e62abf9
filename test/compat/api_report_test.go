package compat

import (
	"context"
	"io"
	"testing"
	"time"

	"github.com/sirupsen/logrus"

	"bowout/agent"
	"bowout/agent/check"
	"bowout/agent/config"
	"bowout/agent/dryrun"
	"bowout/agent/machine"
	"bowout/agent/plan"
	"bowout/agent/report"
	"bowout/agent/report/fleet"
	"bowout/agent/report/history"
	"bowout/agent/report/progress"
	"bowout/agent/report/view"
)

// The functions and variables of bowout/agent/report.
var (
	_ = is[func(string) string](report.Clean)
	_ = is[func(report.Options) *report.Reporter](report.New)
	_ = is[func(string, string, io.Writer) *logrus.Logger](report.NewLogger)
	_ = is[func(*machine.Node) (time.Duration, bool)](report.Protection)
	_ = is[func(time.Duration) string](report.Span)
)

// The types of bowout/agent/report.
var (
	_ = (*interface {
		Event(context.Context, string, machine.Note) error
		Node(context.Context) (*machine.Node, error)
		SetConditions(context.Context, []machine.NodeCondition) error
	})(new(report.Cluster))

	_ = report.Options{
		Log:            at[logrus.FieldLogger](&new(report.Options).Log),
		Cluster:        at[report.Cluster](&new(report.Options).Cluster),
		StatusLine:     at[func(string)](&new(report.Options).StatusLine),
		MetricsAddress: at[string](&new(report.Options).MetricsAddress),
		WebhookURL:     at[string](&new(report.Options).WebhookURL),
		WebhookFormat:  at[string](&new(report.Options).WebhookFormat),
		StateDir:       at[string](&new(report.Options).StateDir),
		RunDir:         at[string](&new(report.Options).RunDir),
		BootID:         at[string](&new(report.Options).BootID),
		Version:        at[string](&new(report.Options).Version),
		Window:         at[time.Duration](&new(report.Options).Window),
	}

	_ = report.Reporter{}
	_ = is[func(*report.Reporter, context.Context)]((*report.Reporter).Flush)
	_ = is[func(*report.Reporter, machine.Note)]((*report.Reporter).Note)
	_ = is[func(*report.Reporter, context.Context)]((*report.Reporter).Run)
	_ = is[func(*report.Reporter, machine.Status)]((*report.Reporter).Status)
	_ = is[agent.Reporter](new(report.Reporter))
)

func TestReportConstantsKeepTheirValues(t *testing.T) {
	const (
		_, _, _ untypedString = report.DrainInProgress, report.Drained, report.ShutdownProtected
		_                     = report.Heartbeat
	)
	equal[string](t, report.DrainInProgress, "DrainInProgress")
	equal[string](t, report.Drained, "Drained")
	equal[time.Duration](t, report.Heartbeat, 300*time.Second)
	equal[string](t, report.ShutdownProtected, "ShutdownProtected")
}

// The functions and variables of bowout/agent/report/fleet.
var (
	_ = is[func([]*machine.Node, time.Time) []fleet.Node](fleet.Describe)
)

// The types of bowout/agent/report/fleet.
var (
	_ = fleet.Node{
		Name:            at[string](&new(fleet.Node).Name),
		Ready:           at[bool](&new(fleet.Node).Ready),
		Protection:      at[fleet.Protection](&new(fleet.Node).Protection),
		ProtectionWhy:   at[string](&new(fleet.Node).ProtectionWhy),
		ProtectionSince: at[time.Time](&new(fleet.Node).ProtectionSince),
		Heartbeat:       at[time.Time](&new(fleet.Node).Heartbeat),
		State:           at[fleet.State](&new(fleet.Node).State),
		StateWhy:        at[string](&new(fleet.Node).StateWhy),
		StateSince:      at[time.Time](&new(fleet.Node).StateSince),
		Causes:          at[[]machine.Cause](&new(fleet.Node).Causes),
		Deadline:        at[time.Time](&new(fleet.Node).Deadline),
		Marks:           at[[]string](&new(fleet.Node).Marks),
	}

	_ = (*string)(new(fleet.Protection))

	_ = (*string)(new(fleet.State))
)

func TestFleetConstantsKeepTheirValues(t *testing.T) {
	const (
		_, _, _, _ = fleet.Cordoned, fleet.Drained, fleet.Draining, fleet.InService
		_          = fleet.Queued
		_, _, _, _ = fleet.NoAgent, fleet.Protected, fleet.Stale, fleet.Unprotected
	)
	equal[fleet.State](t, fleet.Cordoned, "cordoned")
	equal[fleet.State](t, fleet.Drained, "drained")
	equal[fleet.State](t, fleet.Draining, "draining")
	equal[fleet.State](t, fleet.InService, "in-service")
	equal[fleet.Protection](t, fleet.NoAgent, "no-agent")
	equal[fleet.Protection](t, fleet.Protected, "protected")
	equal[fleet.State](t, fleet.Queued, "queued")
	equal[fleet.Protection](t, fleet.Stale, "stale")
	equal[fleet.Protection](t, fleet.Unprotected, "unprotected")
}

// The functions and variables of bowout/agent/report/history.
var (
	_ = is[func(string, string, *machine.DrainStatus) *history.Report](history.FromDrain)
	_ = is[func([]byte) (*history.Report, error)](history.Parse)
	_ = is[func(string) (*history.Report, error)](history.Read)
	_ = is[func(string) (history.Verdict, error)](history.ReadVerdict)
	_ = is[func() []history.Result](history.Results)
	_ = is[func(string, history.Verdict) error](history.WriteVerdict)
)

// The types of bowout/agent/report/history.
var (
	_ = history.Marker{
		BootID: at[string](&new(history.Marker).BootID),
		Since:  at[time.Time](&new(history.Marker).Since),
		Missed: at[bool](&new(history.Marker).Missed),
	}
	_ = isComparable[history.Marker]

	_ = history.Pod{
		UID:          at[string](&new(history.Pod).UID),
		Namespace:    at[string](&new(history.Pod).Namespace),
		Name:         at[string](&new(history.Pod).Name),
		Tier:         at[plan.Tier](&new(history.Pod).Tier),
		Result:       at[history.Result](&new(history.Pod).Result),
		Reason:       at[string](&new(history.Pod).Reason),
		Asked:        at[time.Time](&new(history.Pod).Asked),
		GraceSeconds: at[int64](&new(history.Pod).GraceSeconds),
		Exited:       at[time.Time](&new(history.Pod).Exited),
		Blocker:      at[string](&new(history.Pod).Blocker),
		Budget:       at[string](&new(history.Pod).Budget),
		Override:     at[string](&new(history.Pod).Override),
	}
	_ = isComparable[history.Pod]
	_ = is[func(history.Pod) string](history.Pod.ID)

	_ = history.Report{
		Version:  at[int](&new(history.Report).Version),
		Node:     at[string](&new(history.Report).Node),
		BootID:   at[string](&new(history.Report).BootID),
		Causes:   at[[]machine.Cause](&new(history.Report).Causes),
		Started:  at[time.Time](&new(history.Report).Started),
		Resumed:  at[bool](&new(history.Report).Resumed),
		Deadline: at[time.Time](&new(history.Report).Deadline),
		Ended:    at[time.Time](&new(history.Report).Ended),
		Outcome:  at[machine.Outcome](&new(history.Report).Outcome),
		Released: at[time.Time](&new(history.Report).Released),
		Restored: at[time.Time](&new(history.Report).Restored),
		Missing:  at[[]string](&new(history.Report).Missing),
		Pods:     at[[]history.Pod](&new(history.Report).Pods),
	}
	_ = is[func(*history.Report, history.Result) int]((*history.Report).Count)
	_ = is[func(*history.Report, *history.Report)]((*history.Report).Inherit)
	_ = is[func(*history.Report) int]((*history.Report).Overrides)

	_ = (*string)(new(history.Result))

	_ = history.Store{Dir: at[string](&new(history.Store).Dir)}
	_ = isComparable[history.Store]
	_ = is[func(history.Store) ([]*history.Report, error)](history.Store.All)
	_ = is[func(history.Store) error](history.Store.ClearMarker)
	_ = is[func(history.Store) history.Marker](history.Store.Marker)
	_ = is[func(history.Store, time.Time) string](history.Store.Path)
	_ = is[func(history.Store, int) (*history.Report, error)](history.Store.Recent)
	_ = is[func(history.Store, *history.Report) error](history.Store.Save)
	_ = is[func(history.Store, history.Marker) error](history.Store.SetMarker)

	_ = history.Verdict{
		Protected:     at[bool](&new(history.Verdict).Protected),
		Problems:      at[[]string](&new(history.Verdict).Problems),
		Warnings:      at[[]string](&new(history.Verdict).Warnings),
		WindowSeconds: at[float64](&new(history.Verdict).WindowSeconds),
	}
)

func TestHistoryConstantsKeepTheirValues(t *testing.T) {
	const (
		_, _, _, _ = history.Exited, history.Left, history.NotAsked, history.Stopping
		_          = history.Unconfirmed
	)
	equal[history.Result](t, history.Exited, "exited")
	equal[history.Result](t, history.Left, "left")
	equal[history.Result](t, history.NotAsked, "not-asked")
	equal[history.Result](t, history.Stopping, "stopping")
	equal[history.Result](t, history.Unconfirmed, "unconfirmed")
}

// The functions and variables of bowout/agent/report/progress.
var (
	_ = is[func(io.Writer, func() int, time.Time) *progress.Display](progress.New)
)

// The types of bowout/agent/report/progress.
var (
	_ = progress.Display{}
	_ = is[func(*progress.Display)]((*progress.Display).Close)
	_ = is[func(*progress.Display, machine.Note)]((*progress.Display).Note)
	_ = is[func(*progress.Display, machine.Status)]((*progress.Display).Status)
	_ = is[agent.Reporter](new(progress.Display))
)

// The functions and variables of bowout/agent/report/view.
var (
	_ = is[func(io.Writer, any) error](view.JSON)
)

// The types of bowout/agent/report/view.
var (
	_ = view.Page{Color: at[bool](&new(view.Page).Color)}
	_ = is[func(*view.Page, check.Result)]((*view.Page).Check)
	_ = is[func(*view.Page, config.Listing)]((*view.Page).Config)
	_ = is[func(*view.Page, []fleet.Node, time.Time)]((*view.Page).Fleet)
	_ = is[func(*view.Page, dryrun.Forecast)]((*view.Page).Plan)
	_ = is[func(*view.Page, *history.Report)]((*view.Page).Report)
	_ = is[func(*view.Page, []*history.Report)]((*view.Page).Reports)
	_ = is[func(*view.Page, fleet.Node, time.Time)]((*view.Page).Status)
	_ = is[func(*view.Page, io.Writer) (int64, error)]((*view.Page).WriteTo)
)
