package software

import (
	"context"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"bowout/test/lab"
)

const (
	// RequestTimeout is how late an answer may be.
	RequestTimeout = 3 * time.Second
	// longestStream ends a stream that nobody stops.
	longestStream = 10 * time.Minute
	// DNS queries take their source ports in turn from these, which nothing else in the lab uses. A random
	// port could meet the conntrack entry of an earlier query, and follow it to a pod that is gone.
	firstDNSPort, dnsPorts = 5000, 15000
)

// stream sends a program [lab.RequestRate] requests a second. Each is sent on time, however the others fare.
type stream struct {
	cancel  context.CancelFunc
	senders sync.WaitGroup

	mu sync.Mutex
	// requests are in the order in which they were sent.
	requests []*request
}

type request struct {
	id          int
	sent, ended time.Time
	err         error
}

func (r *request) succeeded() bool { return !r.ended.IsZero() && r.err == nil }

func (s *Stack) startStream(p Program, entry *lab.Node) *stream {
	sending, cancel := context.WithTimeout(s.t.Context(), longestStream)
	st, address := &stream{cancel: cancel}, entry.Address(s.nodePorts[p.Name])
	st.senders.Go(func() {
		ticker := time.NewTicker(time.Second / lab.RequestRate)
		defer ticker.Stop()
		for ; sending.Err() == nil; <-ticker.C {
			r := &request{id: int(s.lastID.Add(1)), sent: time.Now()}
			st.mu.Lock()
			st.requests = append(st.requests, r)
			st.mu.Unlock()
			st.senders.Go(func() {
				err := s.exchange(p.Protocol, address, func(conn net.Conn) error { return p.request(conn, r.id) })
				st.mu.Lock()
				defer st.mu.Unlock()
				r.ended, r.err = time.Now(), err
			})
		}
	})
	s.t.Cleanup(st.stop)
	return st
}

// exchange gives talk a new connection, which lasts for one [RequestTimeout].
func (s *Stack) exchange(protocol corev1.Protocol, address string, talk func(net.Conn) error) error {
	dialer := net.Dialer{Deadline: time.Now().Add(RequestTimeout)}
	if protocol == corev1.ProtocolUDP {
		dialer.LocalAddr = &net.UDPAddr{Port: firstDNSPort + int(s.dnsQueries.Add(1))%dnsPorts}
	}
	conn, err := dialer.DialContext(s.t.Context(), strings.ToLower(string(protocol)), address)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.SetDeadline(dialer.Deadline); err != nil {
		return err
	}
	return talk(conn)
}

// flows reports whether a second's worth of requests in a row, all sent after a time, have succeeded.
func (st *stream) flows(since time.Time) bool {
	st.mu.Lock()
	defer st.mu.Unlock()
	inARow := 0
	for _, r := range slices.Backward(st.requests) {
		switch {
		case r.succeeded() && r.sent.After(since):
			inARow++
		case r.ended.IsZero() && inARow == 0: // The newest may still be on their way.
		default:
			return inARow >= lab.RequestRate
		}
	}
	return inARow >= lab.RequestRate
}

// stop waits for the requests in flight.
func (st *stream) stop() {
	st.cancel()
	st.senders.Wait()
}

// tally counts the requests of a stopped stream that were sent after a time, and finds the longest wait for an answer.
func (st *stream) tally(since time.Time) (tally lab.Tally, away time.Duration) {
	answers := []time.Time{since}
	for _, r := range st.requests {
		if r.sent.Before(since) {
			continue
		}
		if tally.Sent++; r.succeeded() {
			answers = append(answers, r.ended)
		} else {
			tally.Failures = append(tally.Failures, lab.FailedRequest{Sent: r.sent, Err: r.err})
		}
	}
	slices.SortFunc(answers, time.Time.Compare)
	for i, next := range answers[1:] {
		away = max(away, next.Sub(answers[i]))
	}
	return tally, away
}
