// Package systemd is all that bowout knows of systemd and logind: the delay
// lock and its signal, logind's limit, unit ordering and the notify socket.
// It is the only importer of D-Bus, and knows nothing of Kubernetes.
//
// Every call to another process has a time-out.
package systemd

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/godbus/dbus/v5"
)

// The reasons why logind can be unreachable. Each has a different fix.
var (
	ErrNoBus    = errors.New("the system bus is not there")
	ErrBusHung  = errors.New("the system bus does not reply")
	ErrNoLogind = errors.New("logind is not on the system bus")
	ErrNoReply  = errors.New("logind does not reply")
	ErrDenied   = errors.New("access is denied")
)

// ErrShuttingDown is logind's refusal of a new lock once a shutdown is pending.
var ErrShuttingDown = errors.New("a shutdown or sleep is already pending")

// Fix says what an operator can do about an error from this package.
func Fix(err error) string {
	switch {
	case errors.Is(err, ErrNoBus):
		return "start dbus.service; in a pod, mount the host's /run/dbus directory"
	case errors.Is(err, ErrBusHung):
		return "restart dbus.service, then systemd-logind.service"
	case errors.Is(err, ErrNoLogind):
		return "unmask and restart systemd-logind.service"
	case errors.Is(err, ErrNoReply):
		return "restart systemd-logind.service"
	case errors.Is(err, ErrDenied):
		return "run as root; in a pod, set AppArmor to Unconfined and the SELinux type to spc_t (super_t on Bottlerocket)"
	case errors.Is(err, ErrShuttingDown):
		return "wait for it to end"
	}
	return "see journalctl -u systemd-logind -u dbus"
}

// callTimeout is far above the millisecond that logind needs, and far below
// the 25 s that the bus would wait.
const callTimeout = 2 * time.Second

// System is a machine that systemd runs. The zero value is this one.
type System struct {
	// Root is put before the path of every file and socket.
	Root string
	// UnitDir, if set, is a folder outside /run for the units of scripts and guards, for when
	// /run is full. It must have the same path on the host.
	UnitDir string
}

func (s System) path(name string) string { return filepath.Join(s.Root, name) }

func (s System) busSocket() string {
	address, ok := strings.CutPrefix(os.Getenv("DBUS_SYSTEM_BUS_ADDRESS"), "unix:path=")
	if ok && s.Root == "" {
		path, _, _ := strings.Cut(address, ",")
		return path
	}
	return s.path("/run/dbus/system_bus_socket")
}

// dial connects and authenticates to a bus or a peer. godbus has no time-out
// for that exchange, so the socket carries one.
func dial(ctx context.Context, path string, options ...dbus.ConnOption) (*dbus.Conn, error) {
	socket, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: path, Net: "unix"})
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = socket.SetDeadline(time.Now()) })()
	conn, err := dbus.DialUnix(socket, options...)
	if err != nil {
		_ = socket.Close()
		return nil, err
	}
	if err := conn.Auth([]dbus.Auth{dbus.AuthExternal(strconv.Itoa(os.Geteuid()))}); err != nil {
		_ = conn.Close()
		return nil, errors.Join(ctx.Err(), err)
	}
	return conn, nil
}

func (s System) dialBus(ctx context.Context, options ...dbus.ConnOption) (*dbus.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	conn, err := dial(ctx, s.busSocket(), options...)
	if err != nil {
		return nil, classify("connect to "+s.busSocket(), err, ErrBusHung)
	}
	if err := conn.BusObject().CallWithContext(ctx, busName+".Hello", 0).Err; err != nil {
		_ = conn.Close()
		return nil, classify("greet the bus", err, ErrBusHung)
	}
	return conn, nil
}

const (
	busName     = "org.freedesktop.DBus"
	getProperty = busName + ".Properties.Get"
	ping        = busName + ".Peer.Ping"
)

// refusedAs reports whether an error is a D-Bus error with one of some names.
func refusedAs(err error, names ...string) bool {
	refusal, ok := errors.AsType[dbus.Error](err)
	return ok && slices.Contains(names, refusal.Name)
}

// classify wraps the error of an action in its cause. timeoutCause is the
// cause to use if there was no reply.
func classify(action string, err, timeoutCause error) error {
	if err == nil {
		return nil
	}
	var refusal dbus.Error
	errors.As(err, &refusal)
	cause := ErrNoBus
	switch name := strings.TrimPrefix(refusal.Name, busName+".Error."); {
	case errors.Is(err, context.DeadlineExceeded), name == "NoReply":
		// The text of a time-out varies, and would read as a new problem each time.
		return fmt.Errorf("%w (%s)", timeoutCause, action)
	case errors.Is(err, fs.ErrPermission), name == "AccessDenied", name == "InteractiveAuthorizationRequired":
		cause = ErrDenied
	case name == "ServiceUnknown", name == "NameHasNoOwner":
		cause = ErrNoLogind
	case name == logindName+".OperationInProgress":
		return ErrShuttingDown
	case name != "":
		return fmt.Errorf("%s: %w", action, err)
	}
	var call *os.SyscallError
	if errors.As(err, &call) {
		err = call.Err
	}
	return fmt.Errorf("%w (%s: %w)", cause, action, err)
}

// writeIfChanged replaces a file in one step, so that no reader sees half of it.
func writeIfChanged(path, text string) error {
	if old, err := os.ReadFile(path); err == nil && string(old) == text {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	temporary := path + ".new"
	err := os.WriteFile(temporary, []byte(text), 0o644)
	if err == nil {
		err = os.Rename(temporary, path)
	}
	if err != nil {
		_ = os.Remove(temporary)
	}
	return err
}

// BootID returns the kernel's boot ID, which the kubelet also reports.
func BootID() (string, error) {
	text, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return "", fmt.Errorf("read the boot ID: %w", err)
	}
	return strings.TrimSpace(string(text)), nil
}
