package systemd

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/godbus/dbus/v5"
)

// Signal is logind's announcement that a shutdown has begun or has failed.
type Signal struct {
	Preparing bool
	// Action is "reboot", "poweroff" and so on. It is empty before systemd 255.
	Action string
	// At is when the signal arrived.
	At time.Time
}

// signalFilter passes on only what logind itself sent. Any client of the bus
// can address a signal to a connection, whatever its match rules say.
// godbus calls it from its one reading goroutine, so it must not block.
type signalFilter struct {
	owner atomic.Pointer[string]
	out   chan Signal
	gone  chan struct{}
	end   sync.Once
}

func newSignalFilter() *signalFilter {
	return &signalFilter{out: make(chan Signal, 16), gone: make(chan struct{})}
}

func (f *signalFilter) trust(owner string) { f.owner.Store(&owner) }

// Terminate implements dbus.Terminator.
func (f *signalFilter) Terminate() { f.end.Do(func() { close(f.gone) }) }

// DeliverSignal implements dbus.SignalHandler.
func (f *signalFilter) DeliverSignal(iface, member string, raw *dbus.Signal) {
	owner := f.owner.Load()
	if owner == nil {
		return
	}
	if raw.Sender == busName && member == "NameOwnerChanged" {
		var name, from, to string
		if dbus.Store(raw.Body, &name, &from, &to) == nil && from == *owner {
			f.Terminate()
		}
		return
	}
	if raw.Sender != *owner || iface != logindManager {
		return
	}
	signal := Signal{At: time.Now()}
	var details map[string]dbus.Variant
	switch {
	case member == "PrepareForShutdown" && dbus.Store(raw.Body, &signal.Preparing) == nil:
	case member == "PrepareForShutdownWithMetadata" && dbus.Store(raw.Body, &signal.Preparing, &details) == nil:
		signal.Action, _ = details["type"].Value().(string)
	default:
		return
	}
	select {
	case f.out <- signal:
	default: // A reader this far behind learns the state from Preparing.
	}
}
