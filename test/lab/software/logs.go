package software

import (
	"bufio"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"bowout/test/lab"
)

// logServer takes what rsyslog ships: on each line the name of a file, a space, and a line of that file.
type logServer struct {
	address *net.TCPAddr

	mu     sync.Mutex
	byFile map[string][]logLine
}

type logLine struct {
	arrived time.Time
	text    string
}

func startLogServer(t lab.T) *logServer {
	t.Helper()
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.MustParseAddrPort(lab.Gateway+":0")))
	lab.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	l := &logServer{address: listener.Addr().(*net.TCPAddr), byFile: map[string][]logLine{}}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go l.receive(conn)
		}
	}()
	return l
}

func (l *logServer) receive(conn net.Conn) {
	defer conn.Close()
	for lines := bufio.NewScanner(conn); lines.Scan(); {
		file, text, _ := strings.Cut(lines.Text(), " ")
		l.mu.Lock()
		l.byFile[file] = append(l.byFile[file], logLine{time.Now(), text})
		l.mu.Unlock()
	}
}

func (l *logServer) lines(file string) []logLine {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.byFile[file])
}

// arrival returns when the first line of a file with those words came.
func (l *logServer) arrival(file, words string) (at time.Time, found bool) {
	for _, line := range l.lines(file) {
		if strings.Contains(line.text, words) {
			return line.arrived, true
		}
	}
	return time.Time{}, false
}

// search returns the lines of all files that have those words, by the time at which they were written.
func (l *logServer) search(words string) (found []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, lines := range l.byFile {
		for _, line := range lines {
			if strings.Contains(line.text, words) {
				found = append(found, line.text)
			}
		}
	}
	slices.Sort(found) // The runtime begins each line with its time.
	return found
}
