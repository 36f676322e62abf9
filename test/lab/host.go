package lab

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// KubeletKubeconfig is where a host keeps its kubelet's credentials, as under kubeadm.
const KubeletKubeconfig = "/etc/kubernetes/kubelet.conf"

// Host is a systemd machine in systemd-nspawn, with its own bus and logind. Its disk outlives
// its reboots, and its node's kubelet runs only while it is up. It shares the lab's loopback,
// unless its node is real.
type Host struct {
	Node *Node
	// Root is the host's disk, seen from the lab.
	Root string
	// BootID is that of the latest boot.
	BootID string

	t        T
	name     string
	settings []Settings
	nspawn   *Process
	// down is closed once the kubelet knows that this boot has ended.
	down chan struct{}
	// hasImage is set once the runtime of a real node has the witness.
	hasImage bool
}

// Host makes a host for the node, switched off, with bowout and its unit installed and enabled.
func (n *Node) Host(systemd int) *Host {
	n.t.Helper()
	h := n.BareHost(systemd)
	h.installBowout()
	return h
}

func (h *Host) installBowout() {
	h.t.Helper()
	env := h.Node.scene.Env
	h.Copy(env.Binary, "/usr/bin/bowout")
	h.Copy(filepath.Join(env.Repo, "packaging/systemd/bowout.service"), "/usr/lib/systemd/system/bowout.service")
	Spawn(h.t, nil, "systemctl", "--root", h.Root, "enable", "bowout").Succeed()
}

// BareHost makes a host that has the kubelet's credentials and no bowout.
func (n *Node) BareHost(systemd int) *Host {
	n.t.Helper()
	lower, ok := n.scene.Env.Roots[systemd]
	if !ok {
		n.t.Fatalf("systemd %d is not among the lab's Needs", systemd)
	}
	return n.newHost(lower)
}

// newHost makes a host whose disk starts as a copy of the tree lower.
func (n *Node) newHost(lower string) *Host {
	t, s := n.t, n.scene
	t.Helper()
	h := &Host{Node: n, t: t, name: fmt.Sprintf("host-%d", s.serial.Add(1))}
	n.host = h
	dir := filepath.Join(s.dir, h.name)
	h.Root = filepath.Join(dir, "root")
	for _, name := range []string{"root", "upper", "work"} {
		Must(t, os.MkdirAll(filepath.Join(dir, name), 0o755))
	}
	Must(t, syscall.Mount("overlay", h.Root, "overlay", 0, fmt.Sprintf("lowerdir=%s,upperdir=%s/upper,workdir=%[2]s/work", lower, dir)))
	t.Cleanup(func() { Must(t, syscall.Unmount(h.Root, syscall.MNT_DETACH)) })
	logOnFailure(t, "the journal of "+n.Name, h.Journal)

	// The hostname is not the node's name, as on many real nodes.
	h.Write("/etc/hostname", "Worker-1\n")
	h.Write(KubeletKubeconfig, s.Kubeconfig(t, h.server(), n.Kubelet()))
	h.Configure(nil)
	return h
}

// server returns the API server's URL as the host sees it.
func (h *Host) server() string {
	if h.Node.link != nil {
		return h.Node.scene.ExternalServer
	}
	return h.Node.scene.Server
}

// Write writes a file on the host's disk. For /run, use [Host.Run].
func (h *Host) Write(path, text string) {
	h.t.Helper()
	writeFile(h.t, filepath.Join(h.Root, path), text)
}

// Copy copies a file from the lab to the host's disk, with its mode.
func (h *Host) Copy(from, to string) {
	h.t.Helper()
	info, err := os.Stat(from)
	Must(h.t, err)
	data, err := os.ReadFile(from)
	Must(h.t, err)
	h.Write(to, string(data))
	Must(h.t, os.Chmod(filepath.Join(h.Root, to), info.Mode()))
}

// Configure adds to the agent's settings, from the next boot or daemon-reload and restart.
func (h *Host) Configure(settings Settings) {
	h.t.Helper()
	h.settings = append(h.settings, settings)
	lines := []string{"[Service]"}
	for _, variable := range environment(h.settings...) {
		lines = append(lines, "Environment="+strconv.Quote(strings.ReplaceAll(variable, "%", "%%")))
	}
	h.Write("/etc/systemd/system/bowout.service.d/lab.conf", strings.Join(lines, "\n")+"\n")
}

// UseCredentials gives the agent an identity other than the kubelet's.
func (h *Host) UseCredentials(id Identity) {
	h.t.Helper()
	const path = "/etc/kubernetes/bowout.conf"
	h.Write(path, h.Node.scene.Kubeconfig(h.t, h.server(), id))
	h.Configure(Settings{"kubeconfig": path, "node-name": h.Node.Name})
}

// Boot powers the host on, and waits until its node is Ready and bowout protects it.
func (h *Host) Boot() {
	h.t.Helper()
	start := time.Now()
	h.PowerOn()
	if h.Node.link != nil {
		h.WaitReady()
		h.WaitProtected()
		return
	}
	h.Node.ReportReady(h.BootID)
	Wait(h.t, "bowout's delay lock", h.Locked)
	h.WaitStarted()
	h.Node.WaitWatched(start)
}

// WaitStarted waits for a start of bowout's unit that is under way. The lock comes
// early in it, before logind allows the whole window.
func (h *Host) WaitStarted() {
	h.t.Helper()
	Wait(h.t, "bowout's unit to start", func() bool { return h.Run("systemctl", "is-active", "bowout").Stdout != "activating\n" })
}

// PowerOn starts the host and waits for systemd to finish booting. A simulated kubelet leaves the Node's status as it was.
func (h *Host) PowerOn() {
	h.t.Helper()
	if h.Up() {
		h.t.Fatalf("%s is already up", h.Node.Name)
	}
	command := []string{
		"systemd-nspawn", "--quiet", "--boot", "--directory", h.Root, "--machine", h.name, "--register=no", "--keep-unit",
		// A console that nobody reads fills up, and systemd then blocks on it.
		"--console=read-only", "--link-journal=no", "--resolv-conf=off", "--timezone=off",
	}
	link := h.Node.link
	if link != nil {
		link.plugIn(h.t, h.Node.scene.links)
		command = h.asRealNode(command)
	}
	// Each boot gets a cgroup of its own, or one host's systemd would manage another's processes.
	nspawn := Spawn(h.t, nil, append(h.Node.scene.inNewCgroup(h.t, "boot"), command...)...)
	down := make(chan struct{})
	h.nspawn, h.down = nspawn, down
	h.Node.SetPower(true)
	go func() {
		<-nspawn.done
		h.Node.SetPower(false)
		if link != nil {
			_ = link.unplug(context.WithoutCancel(h.t.Context())) // What is left over fails the next boot, which says why.
		}
		close(down)
	}()
	h.t.Cleanup(h.CutPower)

	Wait(h.t, "the host to boot", func() bool {
		if !nspawn.Running() {
			h.t.Fatalf("systemd-nspawn exited:\n%s", nspawn.Output())
		}
		_, err := os.Lstat(h.runningPath("/run/systemd/units/invocation:systemd-user-sessions.service"))
		return err == nil
	})
	// logind starts along with that unit; a test may also have masked it on purpose.
	h.Run("systemctl", "start", "systemd-logind")
	bootID, err := os.ReadFile(h.runningPath("/proc/sys/kernel/random/boot_id"))
	Must(h.t, err)
	h.BootID = strings.TrimSpace(string(bootID))
}

// CutPower stops the host at once, with no shutdown.
func (h *Host) CutPower() {
	if pid := h.initPID(); pid != 0 {
		_ = syscall.Kill(pid, syscall.SIGKILL)
		<-h.down
	}
}

// Up reports whether the host is running.
func (h *Host) Up() bool { return h.nspawn != nil && !isClosed(h.down) }

// Reboot runs "systemctl reboot", and returns the time just before. The host stays off until it is booted again.
func (h *Host) Reboot() time.Time {
	h.t.Helper()
	start := time.Now()
	h.Run("systemctl", "reboot") // A quick shutdown kills the command, so its exit code says nothing.
	return start
}

// WaitDown waits for the host to go down, and returns when it did.
func (h *Host) WaitDown() time.Time {
	h.t.Helper()
	Wait(h.t, "the host to go down", func() bool { return !h.Up() })
	return h.nspawn.ended
}

// Start starts a command as root inside the host. It can never run outside it, which matters: some reboot.
func (h *Host) Start(args ...string) *Process {
	h.t.Helper()
	pid := h.initPID()
	if pid == 0 {
		h.t.Fatalf("cannot run %q: the host is down", args)
	}
	p := Spawn(h.t, nil, append([]string{
		"nsenter", "--target", strconv.Itoa(pid), "--all", "env", "PATH=/usr/sbin:/usr/bin:/sbin:/bin",
	}, args...)...)
	// A shutdown briefly stops every process, and nsenter stops itself when its child stops.
	// Left so, it would never reap the child, and the host could not finish going down.
	go func() {
		for p.Running() {
			time.Sleep(200 * time.Millisecond)
			_ = p.cmd.Process.Signal(syscall.SIGCONT)
		}
	}()
	return p
}

// Run runs a command inside the host to its end.
func (h *Host) Run(args ...string) Result {
	h.t.Helper()
	return h.Start(args...).Wait()
}

// Must runs a command inside the host, fails the test if it fails, and returns its trimmed output.
func (h *Host) Must(args ...string) string {
	h.t.Helper()
	return strings.TrimSpace(h.Start(args...).Succeed())
}

// Locked reports whether logind has a lock in bowout's name. It reads logind's files, so it needs no bus.
func (h *Host) Locked() bool {
	paths, _ := filepath.Glob(h.runningPath("/run/systemd/inhibit/*[0-9]"))
	for _, path := range paths {
		if text, _ := os.ReadFile(path); strings.Contains(string(text), "\nWHO=bowout\n") {
			return true
		}
	}
	return false
}

// ShuttingDown reports whether the host is down, or logind has announced that it will be.
func (h *Host) ShuttingDown() bool {
	h.t.Helper()
	return !h.Up() || h.Run("busctl", "get-property", "org.freedesktop.login1", "/org/freedesktop/login1",
		"org.freedesktop.login1.Manager", "PreparingForShutdown").Stdout != "b false\n"
}

// InhibitDelay returns how long logind lets a lock delay a shutdown.
func (h *Host) InhibitDelay() time.Duration {
	h.t.Helper()
	reply := h.Must("busctl", "get-property", "org.freedesktop.login1", "/org/freedesktop/login1",
		"org.freedesktop.login1.Manager", "InhibitDelayMaxUSec")
	delay, err := time.ParseDuration(strings.TrimPrefix(reply, "t ") + "us")
	Must(h.t, err)
	return delay
}

// Journal returns what bowout's unit has logged in every boot, whether or not the host is up.
func (h *Host) Journal() string {
	h.t.Helper()
	return h.UnitJournal("bowout")
}

// UnitJournal is [Host.Journal] for any unit.
func (h *Host) UnitJournal(unit string) string {
	h.t.Helper()
	return Spawn(h.t, nil, "journalctl", "--directory", filepath.Join(h.Root, "var/log/journal"),
		"--unit="+unit, "--output=short-precise", "--no-hostname", "--no-pager").Wait().Output
}

// WaitJournal waits for a line of [Host.Journal] that holds all the words.
func (h *Host) WaitJournal(words ...string) {
	h.t.Helper()
	Wait(h.t, "a journal line with "+strings.Join(words, " and "), func() bool {
		// Each poll starts a process, so poll slowly.
		return sleep(h.t.Context(), 200*time.Millisecond) && HasLine(h.Journal(), words...)
	})
}

// runningPath maps a path into the running host's mount namespace, which has its /run and /proc.
func (h *Host) runningPath(path string) string {
	return fmt.Sprintf("/proc/%d/root%s", h.initPID(), path)
}

// initPID returns the host's systemd, or 0.
func (h *Host) initPID() int {
	if !h.Up() {
		return 0
	}
	children, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", h.nspawn.PID()))
	for child := range strings.FieldsSeq(string(children)) {
		if name, _ := os.ReadFile("/proc/" + child + "/comm"); strings.HasPrefix(string(name), "systemd") && string(name) != "systemd-nspawn\n" {
			pid, _ := strconv.Atoi(child)
			return pid
		}
	}
	return 0
}
