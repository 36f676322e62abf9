package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"
)

const (
	// RequestRate is how many requests a [Flow] sends each second.
	RequestRate = 20
	// longestFlow ends a flow that nobody stops.
	longestFlow = 15 * time.Minute
	// requestPatience is how late an answer may be, beyond the work that it was asked to do.
	requestPatience = 3 * time.Second
)

// Flow is a steady stream of requests to a [Server]. Each is sent on time, however the others fare.
type Flow struct {
	// Address is a node port or a balancer, as host:port.
	Address string
	// KeepAlive reuses connections. Otherwise each request opens its own.
	KeepAlive bool
	// Takes is how long the server works on each request.
	Takes time.Duration
}

// Traffic is a [Flow] under way.
type Traffic struct {
	stop    context.CancelFunc
	senders sync.WaitGroup

	mu    sync.Mutex
	tally Tally
}

// Tally counts the requests of a flow.
type Tally struct {
	Sent     int
	Failures []FailedRequest
}

// FailedRequest is a request that got no good answer.
type FailedRequest struct {
	Sent time.Time
	Err  error
}

func (t Tally) String() string { return fmt.Sprintf("%d of %d", len(t.Failures), t.Sent) }

// Describe also says when, after start, the requests failed, and how the first did.
func (t Tally) Describe(start time.Time) string {
	if len(t.Failures) == 0 {
		return t.String()
	}
	first, last := t.Failures[0], t.Failures[len(t.Failures)-1]
	return fmt.Sprintf("%s, from %.1f to %.1f s: %v", t, first.Sent.Sub(start).Seconds(), last.Sent.Sub(start).Seconds(), first.Err)
}

// Send waits until the flow's address answers, and starts the flow.
func (s *RealScene) Send(flow Flow) *Traffic {
	s.t.Helper()
	client := &http.Client{
		Timeout:   flow.Takes + requestPatience,
		Transport: &http.Transport{DisableKeepAlives: !flow.KeepAlive, MaxIdleConnsPerHost: RequestRate},
	}
	Wait(s.t, flow.Address+" to answer", func() bool { return serves(s.t.Context(), flow.Address) })

	sending, stop := context.WithTimeout(s.t.Context(), longestFlow)
	traffic := &Traffic{stop: stop}
	traffic.senders.Go(func() {
		for next := time.Now(); sleep(sending, time.Until(next)) && sending.Err() == nil; next = next.Add(time.Second / RequestRate) {
			traffic.senders.Go(func() { traffic.count(time.Now(), flow.request(s.t.Context(), client)) })
		}
	})
	s.t.Cleanup(func() {
		traffic.Stop()
		client.CloseIdleConnections()
	})
	return traffic
}

func serves(ctx context.Context, address string) bool {
	client := &http.Client{Timeout: time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	return Flow{Address: address}.request(ctx, client) == nil
}

// request uses POST, which a client never repeats once it is sent.
func (f Flow) request(ctx context.Context, client *http.Client) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, fmt.Sprintf("http://%s/work/%s", f.Address, f.Takes), nil)
	if err != nil {
		return err
	}
	reply, err := client.Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if _, err := io.Copy(io.Discard, reply.Body); err != nil || reply.StatusCode == http.StatusOK {
		return err
	}
	return errors.New(reply.Status)
}

func (t *Traffic) count(sent time.Time, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.tally.Sent++
	if err != nil {
		t.tally.Failures = append(t.tally.Failures, FailedRequest{sent, err})
	}
}

// Stop waits for the requests in flight, and counts all.
func (t *Traffic) Stop() Tally {
	t.stop()
	t.senders.Wait()
	slices.SortFunc(t.tally.Failures, func(a, b FailedRequest) int { return a.Sent.Compare(b.Sent) })
	return t.tally
}
