// Package inplace stops pods through the host, with no API server. It owns the kubelet's
// unit from a TakeOver to the HandBack, and the record of that in the run directory.
// It decides nothing about which pods stop, or when.
package inplace

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	"bowout/agent/host/cri"
	"bowout/agent/host/kubelet"
	"bowout/agent/host/state"
	"bowout/systemd"
)

// Options says where things are.
type Options struct {
	// RunDir holds the record that a later process recalls.
	RunDir string
	// Socket is the container runtime's. If it is empty, the usual places are tried.
	Socket string
	// APIOnLoopback, if it is set, reports whether the API server is reached through this host.
	APIOnLoopback func() bool
}

// system is what this package asks of a [systemd.System].
type system interface {
	kubelet.Systemd
	Service(ctx context.Context, unit string) (systemd.Service, error)
	StopAlone(ctx context.Context, unit string) error
	Start(ctx context.Context, unit string) error
	Kill(ctx context.Context, unit string, whom systemd.Processes, signal syscall.Signal) error
	RunningUnits(ctx context.Context, patterns ...string) ([]string, error)
	Stopping(ctx context.Context) (bool, string, error)
	Booted(ctx context.Context) (time.Time, error)
	Arm(ctx context.Context, guard systemd.Guard) error
	Disarm(ctx context.Context, name string) error
	Mounts(ctx context.Context) ([]systemd.Mount, error)
	Run(ctx context.Context, script systemd.Script) error
}

// Runtime implements agent.Runtime. It holds no connection outside a takeover.
type Runtime struct {
	system     system
	proc       fs.FS
	sockets    []string
	recordPath string
	scopes     *scopes
	// apiOnLoopback may be nil.
	apiOnLoopback func() bool

	// busy is held by whichever of Recall, TakeOver and HandBack runs. Only they write held.
	busy lock
	// held is nil unless the kubelet is, or may be, stopped by bowout.
	held atomic.Pointer[takeover]
}

// takeover does not change once it is shared.
type takeover struct {
	record
	// client is nil if the runtime has gone.
	client *cri.Client
}

// New touches nothing.
func New(options Options) *Runtime {
	return newRuntime(options, systemd.System{UnitDir: state.Overflow(options.RunDir)}, os.DirFS("/proc"))
}

func newRuntime(options Options, host system, proc fs.FS) *Runtime {
	return &Runtime{
		system: host, proc: proc, apiOnLoopback: options.APIOnLoopback, sockets: cri.Sockets(options.Socket), recordPath: filepath.Join(options.RunDir, "takeover.json"),
		scopes: &scopes{system: host, busy: make(lock, 1)}, busy: make(lock, 1),
	}
}

// askTimeout is how long the runtime may take over a question before it counts as hung.
const askTimeout = 2 * time.Second

// lock is a mutex that a caller can give up on.
type lock chan struct{}

func (l lock) acquire(ctx context.Context) error {
	select {
	case <-ctx.Done():
	case l <- struct{}{}:
		if ctx.Err() == nil {
			return nil
		}
		l.release()
	}
	return ctx.Err()
}

func (l lock) release() { <-l }
