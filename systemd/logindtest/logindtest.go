// Package logindtest fakes the system bus, logind and PID 1 for tests that
// need faults which the real ones cannot show on demand.
package logindtest

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/godbus/dbus/v5"
	"golang.org/x/sys/unix"

	"bowout/systemd"
)

// Owner is logind's unique name on the bus.
const Owner = ":1.1"

// Fault is a way in which logind is out of reach.
type Fault int

// The faults.
const (
	Healthy Fault = iota
	NoSocket
	BusHung
	NoOwner
	LogindHung
	Denied
)

// State is what the fake host reports.
type State struct {
	Fault               Fault
	Preparing, Stopping bool
	// Kubelet adds the kubelet's lock to the list.
	Kubelet bool
	Limit   time.Duration
	// ReloadTakes is the time from SIGHUP until Limit follows the files.
	ReloadTakes time.Duration
	// Locks counts the locks that are open, and Granted all there have been.
	Locks, Granted int
}

// Host is a fake machine in a temporary directory.
type Host struct {
	System systemd.System

	tb       testing.TB
	mu       sync.Mutex
	resumed  *sync.Cond
	state    State
	listener *net.UnixListener
	clients  []*net.UnixConn
}

// New starts a host, which ends with the test.
func New(tb testing.TB, state State) *Host {
	tb.Helper()
	root, err := os.MkdirTemp("", "host") //nolint:usetesting // The path of TempDir can be too long for a socket.
	if err != nil {
		tb.Fatal(err)
	}
	h := &Host{System: systemd.System{Root: root}, tb: tb}
	h.resumed = sync.NewCond(&h.mu)
	tb.Cleanup(func() {
		h.Set(func(s *State) { s.Fault = NoSocket })
		_ = os.RemoveAll(root)
	})
	h.Write("/run/dbus/pid", "")
	h.Write("/etc/systemd/logind.conf", "[Login]\n#InhibitDelayMaxSec=5\n")
	h.Set(func(s *State) { *s = state })
	return h
}

// Write puts a file on the host.
func (h *Host) Write(path, text string) {
	h.tb.Helper()
	path = filepath.Join(h.System.Root, path)
	err := os.MkdirAll(filepath.Dir(path), 0o755)
	if err == nil {
		err = os.WriteFile(path, []byte(text), 0o644)
	}
	if err != nil {
		h.tb.Fatal(err)
	}
}

// State returns the present state.
func (h *Host) State() State {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.state
}

// Set changes the state, and sends no signal.
func (h *Host) Set(change func(*State)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	change(&h.state)
	h.resumed.Broadcast()
	switch wanted := h.state.Fault != NoSocket; {
	case wanted && h.listener == nil:
		listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: filepath.Join(h.System.Root, "run/dbus/system_bus_socket")})
		if err != nil {
			h.tb.Error(err)
			return
		}
		h.listener = listener
		go h.accept(listener)
	case !wanted && h.listener != nil:
		_ = h.listener.Close()
		for _, client := range h.clients {
			_ = client.Close()
		}
		h.listener, h.clients = nil, nil
	}
}

// Signal sends PrepareForShutdown in a sender's name. Only Owner's changes the state.
func (h *Host) Signal(sender string, preparing bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if sender == Owner {
		h.state.Preparing = preparing
	}
	for _, client := range h.clients {
		send(client, dbus.TypeSignal, map[dbus.HeaderField]dbus.Variant{
			dbus.FieldSender:    dbus.MakeVariant(sender),
			dbus.FieldPath:      dbus.MakeVariant(dbus.ObjectPath("/org/freedesktop/login1")),
			dbus.FieldInterface: dbus.MakeVariant("org.freedesktop.login1.Manager"),
			dbus.FieldMember:    dbus.MakeVariant("PrepareForShutdown"),
		}, preparing)
	}
}

func (h *Host) accept(listener *net.UnixListener) {
	for {
		client, err := listener.AcceptUnix()
		if err != nil {
			return
		}
		go h.serve(client)
	}
}

func (h *Host) serve(client *net.UnixConn) {
	defer func() { _ = client.Close() }()
	in := bufio.NewReader(client)
	for _, reply := range []string{"REJECTED EXTERNAL\r\n", "OK 0\r\n", "AGREE_UNIX_FD\r\n", ""} {
		_, _ = in.ReadString('\n')
		_, _ = io.WriteString(client, reply)
	}
	h.mu.Lock()
	h.clients = append(h.clients, client)
	h.mu.Unlock()
	for {
		call, err := dbus.DecodeMessage(in)
		if err != nil {
			return
		}
		go h.answer(client, call)
	}
}

func (h *Host) answer(client *net.UnixConn, call *dbus.Message) {
	h.mu.Lock()
	defer h.mu.Unlock()
	s := &h.state
	toLogind := call.Headers[dbus.FieldDestination].Value() == Owner
	for s.Fault == BusHung || s.Fault == LogindHung && toLogind {
		h.resumed.Wait()
	}
	headers := map[dbus.HeaderField]dbus.Variant{dbus.FieldReplySerial: dbus.MakeVariant(call.Serial())}
	reply := func(body ...any) { send(client, dbus.TypeMethodReply, headers, body...) }
	refuse := func(name string) {
		headers[dbus.FieldErrorName] = dbus.MakeVariant("org.freedesktop." + name)
		send(client, dbus.TypeError, headers, "refused")
	}
	member, _ := call.Headers[dbus.FieldMember].Value().(string)
	if member == "Get" {
		member, _ = call.Body[1].(string)
	}
	switch {
	case s.Fault == NoSocket:
		_ = client.Close()
	case s.Fault == Denied:
		refuse("DBus.Error.AccessDenied")
	case s.Fault == NoOwner && (toLogind || strings.Contains(member, "Name")):
		refuse("DBus.Error.NameHasNoOwner")
	case member == "Inhibit" && s.Preparing:
		refuse("login1.OperationInProgress")
	case member == "Inhibit":
		h.inhibit(reply)
	case member == "KillUnit":
		time.AfterFunc(s.ReloadTakes, func() { h.Set(func(s *State) { s.Limit = h.System.LimitFiles().Winner().Limit }) })
		reply()
	default:
		reply(s.read(member)...)
	}
}

func (s *State) read(member string) []any {
	switch member {
	case "Hello", "GetId", "GetNameOwner":
		return []any{Owner}
	case "PreparingForShutdown":
		return []any{dbus.MakeVariant(s.Preparing)}
	case "InhibitDelayMaxUSec":
		return []any{dbus.MakeVariant(uint64(s.Limit.Microseconds()))}
	case "Version":
		return []any{dbus.MakeVariant("257.9-1~deb13u1")}
	case "SystemState":
		return []any{dbus.MakeVariant(map[bool]string{true: "stopping", false: "running"}[s.Stopping])}
	case "ListJobs":
		return []any{[]struct{ ID uint32 }{}}
	case "ListInhibitors":
		locks := []systemd.Inhibitor{}
		for who, held := range map[string]bool{"bowout": s.Locks > 0, "kubelet": s.Kubelet} {
			if held {
				locks = append(locks, systemd.Inhibitor{What: "shutdown", Who: who, Mode: "delay"})
			}
		}
		return []any{locks}
	}
	return nil
}

// inhibit returns a pipe as the lock. As with logind, the lock ends when its last copy is closed.
func (h *Host) inhibit(reply func(...any)) {
	ours, theirs, err := os.Pipe()
	if err != nil {
		h.tb.Error(err)
		return
	}
	h.state.Locks++
	h.state.Granted++
	reply(dbus.UnixFD(theirs.Fd()))
	_ = theirs.Close()
	go func() {
		_, _ = io.Copy(io.Discard, ours)
		_ = ours.Close()
		h.Set(func(s *State) { s.Locks-- })
	}()
}

func send(client *net.UnixConn, kind dbus.Type, headers map[dbus.HeaderField]dbus.Variant, body ...any) {
	if len(body) > 0 {
		headers[dbus.FieldSignature] = dbus.MakeVariant(dbus.SignatureOf(body...))
	}
	var rights []byte
	if len(body) == 1 {
		if fd, ok := body[0].(dbus.UnixFD); ok {
			headers[dbus.FieldUnixFDs], rights = dbus.MakeVariant(uint32(1)), unix.UnixRights(int(fd))
		}
	}
	var out bytes.Buffer
	if _, err := (&dbus.Message{Type: kind, Headers: headers, Body: body}).EncodeToWithFDs(&out, binary.LittleEndian); err == nil {
		_, _, _ = client.WriteMsgUnix(out.Bytes(), rights, nil)
	}
}
