//go:build vm

package vm

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"bowout/test/lab"
)

// node is one VM. Commands reach it over SSH, and so can never run on the machine that runs the tests.
type node struct {
	name, address string
	// podNetwork is routed to this VM.
	podNetwork string
	key        ssh.Signer
	// link is kept open, because an emulated CPU is slow at handshakes.
	link *ssh.Client
}

// connect waits for the VM's SSH server, and drops any link to an earlier boot.
func (n *node) connect(t *testing.T) {
	t.Helper()
	if n.link != nil {
		_ = n.link.Close()
	}
	await(t, n.name+" to accept SSH", func() error {
		link, err := ssh.Dial("tcp", net.JoinHostPort(n.address, "22"), &ssh.ClientConfig{
			User: "root",
			Auth: []ssh.AuthMethod{ssh.PublicKeys(n.key)},
			// Only the test's own VMs are on this network.
			HostKeyCallback: ssh.InsecureIgnoreHostKey(), //nolint:gosec // See above.
			Timeout:         5 * time.Second,
		})
		if err == nil {
			n.link = link
		}
		return err
	})
}

// try runs a shell command with the given input, and returns all that it printed.
func (n *node) try(command string, input []byte) (string, error) {
	// A VM that is reset does not close its connections, so time out.
	link := n.link
	defer time.AfterFunc(waitTimeout, func() { _ = link.Close() }).Stop()

	session, err := link.NewSession()
	if err != nil {
		return "", fmt.Errorf("%s: %s: %w", n.name, command, err)
	}
	defer func() { _ = session.Close() }()
	session.Stdin = bytes.NewReader(input)
	out, err := session.CombinedOutput(command)
	if err != nil {
		return string(out), fmt.Errorf("%s: %s: %w\n%s", n.name, command, err, out)
	}
	return strings.TrimSpace(string(out)), nil
}

func (n *node) run(t *testing.T, command string) string {
	t.Helper()
	return n.feed(t, command, nil)
}

func (n *node) feed(t *testing.T, command string, input []byte) string {
	t.Helper()
	out, err := n.try(command, input)
	lab.Must(t, err)
	return out
}

func (n *node) write(t *testing.T, path string, content []byte) {
	t.Helper()
	n.feed(t, "install -D -m 600 /dev/stdin "+path, content)
}

// awaitLock waits until logind lists an inhibitor lock held by who.
func (n *node) awaitLock(t *testing.T, who string) {
	t.Helper()
	await(t, who+"'s lock on "+n.name, func() error {
		_, err := n.try("systemd-inhibit --list --no-legend | grep '^"+who+" '", nil)
		return err
	})
}

// awaitAgent waits until bowout says that it could drain the node.
func (n *node) awaitAgent(t *testing.T) {
	t.Helper()
	client := http.Client{
		Transport: &http.Transport{DialContext: n.link.DialContext, DisableKeepAlives: true},
		Timeout:   10 * time.Second,
	}
	await(t, "bowout to be ready on "+n.name, func() error {
		request, err := http.NewRequestWithContext(context.Background(), http.MethodGet, "http://127.0.0.1:9751/readyz", nil)
		if err != nil {
			return err
		}
		reply, err := client.Do(request)
		if err != nil {
			return err
		}
		defer func() { _ = reply.Body.Close() }()
		return errorUnless(reply.StatusCode == http.StatusOK, "/readyz answers %s", reply.Status)
	})
	n.awaitLock(t, "bowout")
}

// serve answers on the guest's loopback address until the test ends or the guest goes down.
func (n *node) serve(t *testing.T, address string, handler http.Handler) {
	t.Helper()
	listener, err := n.link.Listen("tcp", address)
	lab.Must(t, err)
	server := http.Server{Handler: handler, ReadHeaderTimeout: waitTimeout}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
}

func (n *node) pressPowerButton(t *testing.T) {
	t.Helper()
	command(t, "virsh", "shutdown", "--mode", "acpi", n.name)
}

// powerOn waits until the VM has switched itself off, and switches it on.
func (n *node) powerOn(t *testing.T) {
	t.Helper()
	await(t, n.name+" to power off", func() error {
		state := command(t, "virsh", "domstate", n.name)
		return errorUnless(state == "shut off", "it is %s", state)
	})
	command(t, "virsh", "start", n.name)
}

// goDown runs a command that may end the link before it can answer.
func (n *node) goDown(t *testing.T, command string) {
	t.Helper()
	if _, err := n.try(command, nil); errors.As(err, new(*ssh.ExitError)) {
		t.Fatal(err)
	}
}

// reboot runs a command that resets the VM. The reset ends QEMU and a new one takes over, because an emulator that
// must discard the previous boot's translated code needs most of a minute to load the kernel.
func (n *node) reboot(t *testing.T, command string) {
	t.Helper()
	n.goDown(t, command)
	n.powerOn(t)
}
