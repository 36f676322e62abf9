package compat

import (
	"context"
	"os"
	"testing"
	"time"

	"bowout/systemd"
	"bowout/systemd/logindtest"
)

// The functions and variables of bowout/systemd.
var (
	_ = is[func() (string, error)](systemd.BootID)
	_ = at[error](&systemd.ErrBusHung)
	_ = at[error](&systemd.ErrDenied)
	_ = at[error](&systemd.ErrNoBus)
	_ = at[error](&systemd.ErrNoLogind)
	_ = at[error](&systemd.ErrNoReply)
	_ = at[error](&systemd.ErrShuttingDown)
	_ = is[func(error) string](systemd.Fix)
	_ = is[func() *systemd.Notifier](systemd.NewNotifier)
)

// The types of bowout/systemd.
var (
	_ = systemd.Inhibitor{
		What: at[string](&new(systemd.Inhibitor).What),
		Who:  at[string](&new(systemd.Inhibitor).Who),
		Why:  at[string](&new(systemd.Inhibitor).Why),
		Mode: at[string](&new(systemd.Inhibitor).Mode),
		UID:  at[uint32](&new(systemd.Inhibitor).UID),
		PID:  at[uint32](&new(systemd.Inhibitor).PID),
	}
	_ = isComparable[systemd.Inhibitor]

	_ = (*[]systemd.Inhibitor)(new(systemd.Inhibitors))
	_ = is[func(systemd.Inhibitors, string) bool](systemd.Inhibitors.DelayedBy)

	_ = systemd.LimitFile{
		Path:  at[string](&new(systemd.LimitFile).Path),
		Limit: at[time.Duration](&new(systemd.LimitFile).Limit),
	}
	_ = isComparable[systemd.LimitFile]

	_ = (*[]systemd.LimitFile)(new(systemd.LimitFiles))
	_ = is[func(systemd.LimitFiles, time.Duration) time.Duration](systemd.LimitFiles.Needed)
	_ = is[func(systemd.LimitFiles) time.Duration](systemd.LimitFiles.Own)
	_ = is[func(systemd.LimitFiles) systemd.LimitFile](systemd.LimitFiles.Winner)

	_ = systemd.Logind{}
	_ = isComparable[systemd.Logind]
	_ = is[func(*systemd.Logind)]((*systemd.Logind).Close)
	_ = is[func(*systemd.Logind) <-chan struct{}]((*systemd.Logind).Gone)
	_ = is[func(*systemd.Logind) string]((*systemd.Logind).ID)
	_ = is[func(*systemd.Logind, context.Context, string, string) (*os.File, error)]((*systemd.Logind).Inhibit)
	_ = is[func(*systemd.Logind, context.Context) (systemd.Inhibitors, error)]((*systemd.Logind).Inhibitors)
	_ = is[func(*systemd.Logind, context.Context) (time.Duration, error)]((*systemd.Logind).Limit)
	_ = is[func(*systemd.Logind, context.Context) (bool, error)]((*systemd.Logind).Preparing)
	_ = is[func(*systemd.Logind) <-chan systemd.Signal]((*systemd.Logind).Signals)

	_ = systemd.Notifier{}
	_ = isComparable[systemd.Notifier]
	_ = is[func(*systemd.Notifier)]((*systemd.Notifier).DropLock)
	_ = is[func(*systemd.Notifier, time.Duration)]((*systemd.Notifier).ExtendStop)
	_ = is[func(*systemd.Notifier) *os.File]((*systemd.Notifier).InheritedLock)
	_ = is[func(*systemd.Notifier)]((*systemd.Notifier).Ready)
	_ = is[func(*systemd.Notifier, string)]((*systemd.Notifier).Status)
	_ = is[func(*systemd.Notifier, *os.File)]((*systemd.Notifier).StoreLock)
	_ = is[func(*systemd.Notifier) bool]((*systemd.Notifier).Supervised)
	_ = is[func(*systemd.Notifier)]((*systemd.Notifier).Watchdog)
	_ = is[func(*systemd.Notifier) time.Duration]((*systemd.Notifier).WatchdogInterval)

	_ = systemd.Signal{
		Preparing: at[bool](&new(systemd.Signal).Preparing),
		Action:    at[string](&new(systemd.Signal).Action),
		At:        at[time.Time](&new(systemd.Signal).At),
	}
	_ = isComparable[systemd.Signal]

	_ = systemd.System{Root: at[string](&new(systemd.System).Root)}
	_ = isComparable[systemd.System]
	_ = is[func(systemd.System, context.Context) error](systemd.System.CommitShutdown)
	_ = is[func(systemd.System) systemd.LimitFiles](systemd.System.LimitFiles)
	_ = is[func(systemd.System, context.Context) (*systemd.Logind, error)](systemd.System.Logind)
	_ = is[func(systemd.System, context.Context) error](systemd.System.ReloadLogind)
	_ = is[func(systemd.System, context.Context, []string) error](systemd.System.StopAfterAgent)
	_ = is[func(systemd.System, context.Context) (bool, string, error)](systemd.System.Stopping)
	_ = is[func(systemd.System, context.Context) (int, error)](systemd.System.Version)
	_ = is[func(systemd.System, context.Context, func()) error](systemd.System.WatchLogind)
	_ = is[func(systemd.System, time.Duration) error](systemd.System.WriteLimit)
)

func TestSystemdConstantsKeepTheirValues(t *testing.T) {
	const (
		_ untypedString = systemd.DropIn
		_               = systemd.Forever
	)
	equal[string](t, systemd.DropIn, "/run/systemd/logind.conf.d/zz-bowout.conf")
	equal[time.Duration](t, systemd.Forever, 9223372036854775807)
}

// The functions and variables of bowout/systemd/logindtest.
var (
	_ = is[func(testing.TB, logindtest.State) *logindtest.Host](logindtest.New)
)

// The types of bowout/systemd/logindtest.
var (
	_ = (*int)(new(logindtest.Fault))

	_ = logindtest.Host{System: at[systemd.System](&new(logindtest.Host).System)}
	_ = is[func(*logindtest.Host, func(*logindtest.State))]((*logindtest.Host).Set)
	_ = is[func(*logindtest.Host, string, bool)]((*logindtest.Host).Signal)
	_ = is[func(*logindtest.Host) logindtest.State]((*logindtest.Host).State)
	_ = is[func(*logindtest.Host, string, string)]((*logindtest.Host).Write)

	_ = logindtest.State{
		Fault:       at[logindtest.Fault](&new(logindtest.State).Fault),
		Preparing:   at[bool](&new(logindtest.State).Preparing),
		Stopping:    at[bool](&new(logindtest.State).Stopping),
		Kubelet:     at[bool](&new(logindtest.State).Kubelet),
		Limit:       at[time.Duration](&new(logindtest.State).Limit),
		ReloadTakes: at[time.Duration](&new(logindtest.State).ReloadTakes),
		Locks:       at[int](&new(logindtest.State).Locks),
		Granted:     at[int](&new(logindtest.State).Granted),
	}
	_ = isComparable[logindtest.State]
)

func TestLogindtestConstantsKeepTheirValues(t *testing.T) {
	const (
		_, _, _, _               = logindtest.BusHung, logindtest.Denied, logindtest.Healthy, logindtest.LogindHung
		_, _                     = logindtest.NoOwner, logindtest.NoSocket
		_          untypedString = logindtest.Owner
	)
	equal[logindtest.Fault](t, logindtest.BusHung, 2)
	equal[logindtest.Fault](t, logindtest.Denied, 5)
	equal[logindtest.Fault](t, logindtest.Healthy, 0)
	equal[logindtest.Fault](t, logindtest.LogindHung, 4)
	equal[logindtest.Fault](t, logindtest.NoOwner, 3)
	equal[logindtest.Fault](t, logindtest.NoSocket, 1)
	equal[string](t, logindtest.Owner, ":1.1")
}
