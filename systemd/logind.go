package systemd

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/godbus/dbus/v5"
)

const (
	logindName    = "org.freedesktop.login1"
	logindPath    = "/org/freedesktop/login1"
	logindManager = logindName + ".Manager"
)

// Forever is the limit that logind.conf spells "infinity".
const Forever = time.Duration(math.MaxInt64)

// Logind is a connection to one run of logind. It ends when the bus or logind
// goes away, and does not reconnect.
type Logind struct {
	conn    *dbus.Conn
	signals *signalFilter
	owner   string
	busID   string
}

// Logind connects to logind, which the bus starts if it has to, and
// subscribes to its shutdown signals.
func (s System) Logind(ctx context.Context) (*Logind, error) {
	l := &Logind{signals: newSignalFilter()}
	var err error
	if l.conn, err = s.dialBus(ctx, dbus.WithSignalHandler(l.signals)); err != nil {
		return nil, err
	}
	if err := l.subscribe(ctx); err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

func (l *Logind) subscribe(ctx context.Context) error {
	for _, rule := range []string{
		"type='signal',sender='" + busName + "',member='NameOwnerChanged',arg0='" + logindName + "'",
		"type='signal',sender='" + logindName + "',member='PrepareForShutdown'",
		"type='signal',sender='" + logindName + "',member='PrepareForShutdownWithMetadata'",
	} {
		if err := l.callBus(ctx, "AddMatch", rule).Err; err != nil {
			return classify("subscribe to logind", err, ErrBusHung)
		}
	}
	if err := l.callBus(ctx, "GetId").Store(&l.busID); err != nil {
		return classify("identify the bus", err, ErrBusHung)
	}
	find := func() error {
		return classify("look up "+logindName, l.callBus(ctx, "GetNameOwner", logindName).Store(&l.owner), ErrBusHung)
	}
	err := find()
	if errors.Is(err, ErrNoLogind) && l.callBus(ctx, "StartServiceByName", logindName, uint32(0)).Err == nil {
		err = find()
	}
	if err == nil {
		l.signals.trust(l.owner)
	}
	return err
}

// Close ends the connection. Locks outlive it.
func (l *Logind) Close() { _ = l.conn.Close() }

// ID is different for every run of logind and of the bus.
func (l *Logind) ID() string { return l.busID + l.owner }

// Signals delivers logind's own shutdown signals. One that was sent before the
// reply to a call is in the channel by the time that call returns.
func (l *Logind) Signals() <-chan Signal { return l.signals.out }

// Gone is closed once the bus or this run of logind has gone away.
func (l *Logind) Gone() <-chan struct{} { return l.signals.gone }

// Inhibit takes a lock that delays shutdown until every copy of the file is closed.
func (l *Logind) Inhibit(ctx context.Context, who, why string) (*os.File, error) {
	wait, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	call := l.object().Go(logindManager+".Inhibit", 0, nil, "shutdown", who, why, "delay")
	var fd dbus.UnixFD
	select {
	case <-call.Done:
		if err := call.Store(&fd); err != nil {
			return nil, l.diagnose(ctx, "take the delay lock", err)
		}
		return os.NewFile(uintptr(fd), "delay lock"), nil
	case <-wait.Done():
		// A reply after the time-out still carries a lock, which would otherwise leak.
		go func() {
			if (<-call.Done).Store(&fd) == nil {
				_ = os.NewFile(uintptr(fd), "late delay lock").Close()
			}
		}()
		return nil, l.diagnose(ctx, "take the delay lock", wait.Err())
	}
}

// Limit reads InhibitDelayMaxSec. logind declares the property constant, but it changes on reload.
func (l *Logind) Limit(ctx context.Context) (time.Duration, error) {
	var micros uint64
	if err := l.call(ctx, getProperty, logindManager, "InhibitDelayMaxUSec").Store(&micros); err != nil {
		return 0, l.diagnose(ctx, "read InhibitDelayMaxUSec", err)
	}
	if micros > uint64(Forever/time.Microsecond) {
		return Forever, nil
	}
	return time.Duration(micros) * time.Microsecond, nil
}

// Preparing reports whether logind is delaying or carrying out a shutdown.
func (l *Logind) Preparing(ctx context.Context) (bool, error) {
	var preparing bool
	err := l.call(ctx, getProperty, logindManager, "PreparingForShutdown").Store(&preparing)
	return preparing, l.diagnose(ctx, "read PreparingForShutdown", err)
}

// Scheduled returns the shutdown that someone has set for later, as with shutdown -h +30. Its action is empty if there is none.
func (l *Logind) Scheduled(ctx context.Context) (action string, at time.Time, err error) {
	var scheduled struct {
		Action string
		Micros uint64
	}
	if err := l.call(ctx, getProperty, logindManager, "ScheduledShutdown").Store(&scheduled); err != nil {
		return "", time.Time{}, l.diagnose(ctx, "read ScheduledShutdown", err)
	}
	// A shutdown that is under way has an action and no time, and shutdown -k only pretends.
	if scheduled.Micros == 0 || scheduled.Micros > math.MaxInt64 || strings.HasPrefix(scheduled.Action, "dry-") {
		return "", time.Time{}, nil
	}
	return scheduled.Action, time.UnixMicro(int64(scheduled.Micros)), nil
}

// Inhibitor is a lock that some process holds.
type Inhibitor struct {
	What, Who, Why, Mode string
	UID, PID             uint32
}

func (i Inhibitor) coversShutdown() bool {
	return slices.Contains(strings.Split(i.What, ":"), "shutdown")
}

// Inhibitors is a list of locks.
type Inhibitors []Inhibitor

// DelayedBy reports whether who holds a delay lock on shutdown. Anyone may take
// a lock under any name, so only root's and this user's count.
func (all Inhibitors) DelayedBy(who string) bool {
	return slices.ContainsFunc(all, func(i Inhibitor) bool {
		return i.Who == who && i.Mode == "delay" && i.coversShutdown() && (i.UID == 0 || int(i.UID) == os.Geteuid())
	})
}

// Inhibitors lists every lock that logind knows of.
func (l *Logind) Inhibitors(ctx context.Context) (Inhibitors, error) {
	var all Inhibitors
	err := l.call(ctx, logindManager+".ListInhibitors").Store(&all)
	return all, l.diagnose(ctx, "list the locks", err)
}

// object addresses logind by its unique name, so that an answer never comes
// from a later run than the one whose signals are trusted.
func (l *Logind) object() dbus.BusObject { return l.conn.Object(l.owner, logindPath) }

func (l *Logind) call(ctx context.Context, method string, args ...any) *dbus.Call {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return l.object().CallWithContext(ctx, method, 0, args...)
}

func (l *Logind) callBus(ctx context.Context, method string, args ...any) *dbus.Call {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return l.conn.BusObject().CallWithContext(ctx, busName+"."+method, 0, args...)
}

// diagnose finds out whether logind or the bus timed out. If only logind did, its signal would still arrive.
func (l *Logind) diagnose(ctx context.Context, action string, err error) error {
	err = classify(action, err, ErrNoReply)
	if errors.Is(err, ErrNoReply) && ctx.Err() == nil && l.callBus(ctx, "GetId").Err != nil {
		return fmt.Errorf("%w (%s)", ErrBusHung, action)
	}
	return err
}
