package systemd

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
	"unicode"

	"github.com/coreos/go-systemd/v22/activation"
	"github.com/coreos/go-systemd/v22/daemon"
	"golang.org/x/sys/unix"
)

const storedName = "delay-lock"

// Notifier speaks to the systemd that supervises this process. No method
// blocks. Outside a unit, and on a nil Notifier, none does anything.
type Notifier struct {
	socket    string
	interval  time.Duration
	inherited atomic.Pointer[os.File]

	// Only the newest of each is kept, so they cannot fill the queue.
	status, watchdog chan notice
	queue            chan notice
}

type notice struct {
	text string
	// file goes along with the text, and is then closed.
	file *os.File
}

// NewNotifier takes over what systemd passed to this process, and hides it
// from child processes. Call it once, before starting any.
func NewNotifier() *Notifier {
	n := &Notifier{socket: os.Getenv("NOTIFY_SOCKET")}
	_ = os.Unsetenv("NOTIFY_SOCKET")
	if n.socket == "" {
		return n
	}
	limit, _ := daemon.SdWatchdogEnabled(true)
	n.interval = limit / 2
	for _, file := range activation.Files(true) {
		if file.Name() != storedName || !n.inherited.CompareAndSwap(nil, file) {
			_ = file.Close()
		}
	}
	n.status, n.watchdog, n.queue = make(chan notice, 1), make(chan notice, 1), make(chan notice, 256)
	go n.deliver()
	return n
}

// Supervised reports whether this process runs as a unit.
func (n *Notifier) Supervised() bool { return n != nil && n.socket != "" }

// Ready ends the unit's start.
func (n *Notifier) Ready() { n.enqueue(notice{text: daemon.SdNotifyReady}) }

// Status sets the line that systemctl status shows.
func (n *Notifier) Status(line string) {
	if !n.Supervised() {
		return
	}
	// A line break would start a command, and systemd drops a message over 4 KiB.
	line = strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, line)
	replace(n.status, fmt.Sprintf("STATUS=%.900s", line))
}

// Watchdog tells systemd that the agent is alive.
func (n *Notifier) Watchdog() {
	if n.Supervised() {
		replace(n.watchdog, daemon.SdNotifyWatchdog)
	}
}

// WatchdogWithin tells systemd that the agent is alive, and to kill it unless it says
// so again within limit. It does nothing if the unit's watchdog is off.
func (n *Notifier) WatchdogWithin(limit time.Duration) {
	if n.WatchdogInterval() > 0 {
		replace(n.watchdog, "WATCHDOG_USEC="+strconv.FormatInt(limit.Microseconds(), 10)+"\n"+daemon.SdNotifyWatchdog)
	}
}

// WatchdogInterval is how often to call Watchdog, or 0 if the watchdog is off.
func (n *Notifier) WatchdogInterval() time.Duration {
	if !n.Supervised() {
		return 0
	}
	return n.interval
}

// ExtendStop asks systemd to wait this long from now before it kills the unit.
func (n *Notifier) ExtendStop(by time.Duration) {
	n.enqueue(notice{text: "EXTEND_TIMEOUT_USEC=" + strconv.FormatInt(by.Microseconds(), 10)})
}

// InheritedLock hands over the lock that an earlier run stored, once. It
// returns nil if there is none.
func (n *Notifier) InheritedLock() *os.File {
	if !n.Supervised() {
		return nil
	}
	return n.inherited.Swap(nil)
}

// StoreLock has systemd keep a copy of the lock, in place of any earlier one,
// until the unit stops for good.
func (n *Notifier) StoreLock(lock *os.File) {
	if !n.Supervised() {
		return
	}
	n.DropLock()
	fd, err := unix.FcntlInt(lock.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return
	}
	// Without FDPOLL=0, systemd discards the copy when logind restarts.
	n.enqueue(notice{"FDSTORE=1\nFDPOLL=0\nFDNAME=" + storedName, os.NewFile(uintptr(fd), storedName)})
}

// DropLock closes systemd's copy of the lock, and an inherited one that nobody took.
func (n *Notifier) DropLock() {
	_ = n.InheritedLock().Close()
	n.enqueue(notice{text: "FDSTOREREMOVE=1\nFDNAME=" + storedName})
}

func (n *Notifier) enqueue(message notice) {
	if !n.Supervised() {
		return
	}
	select {
	case n.queue <- message:
	default:
		_ = message.file.Close()
	}
}

func replace(slot chan notice, text string) {
	for {
		select {
		case slot <- notice{text: text}:
			return
		default:
		}
		select {
		case <-slot:
		default:
		}
	}
}

// deliver does the sending, which blocks while PID 1 is behind with its reading.
func (n *Notifier) deliver() {
	for {
		var message notice
		select {
		case message = <-n.queue:
		case message = <-n.status:
		case message = <-n.watchdog:
		}
		n.send(message)
	}
}

// send exists because daemon.SdNotify cannot pass a descriptor, and needs the
// variable that children must not see. Errors are dropped, since no caller waits for them.
func (n *Notifier) send(message notice) {
	var rights []byte
	if message.file != nil {
		defer func() { _ = message.file.Close() }()
		rights = unix.UnixRights(int(message.file.Fd()))
	}
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer func() { _ = unix.Close(fd) }()
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		err = unix.Sendmsg(fd, []byte(message.text), rights, &unix.SockaddrUnix{Name: n.socket}, 0)
	}
}
