// Package cloud reads a cloud's metadata service and reports its notices that
// this machine will go down. It owns the clouds' protocols and nothing else: when
// a notice starts a drain, and whether it was seen before, is the agent's to say.
package cloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/problem"
)

const (
	pollInterval = time.Second
	// maxBackoff leaves most of the shortest notice, 30 s, even when throttled.
	// It caps Retry-After too.
	maxBackoff = 8 * time.Second
	// maxBackoffUnderDeadline replaces it while the feed lists a notice with a deadline.
	maxBackoffUnderDeadline = 3 * time.Second
)

// The names of the feeds.
const (
	awsSpot        = "aws-spot"
	awsMaintenance = "aws-maintenance"
	awsAutoScaling = "aws-autoscaling"
	awsRebalance   = "aws-rebalance"
	gcePreemption  = "gce-preemption"
	gceMaintenance = "gce-maintenance"
	azureEvents    = "azure-events"
	alibabaSpot    = "alibaba-spot"
	tencentSpot    = "tencent-spot"
)

// Options says which cloud to ask, and where.
type Options struct {
	// Provider is "aws", "gce", "azure", "alibaba" or "tencent".
	Provider string
	// MetadataURL replaces the address of the cloud's metadata service.
	MetadataURL string
	// Rebalance adds AWS's rebalance advice.
	Rebalance bool
	Leads     Leads
}

// Source is the metadata service of one cloud.
type Source struct {
	feeds    []feed
	azure    *azure
	leads    Leads
	interval time.Duration
}

// A feed is one endpoint.
type feed struct {
	name string
	// read is given the cursor of the reading before, if that one succeeded.
	read func(ctx context.Context, cursor string) reading
}

// A reading is what one request to a feed found. It has both notices and an
// error when only some entries of a list could be understood.
type reading struct {
	notices []pass.Notice
	// unread has the ID, or "", of each entry that was not understood.
	unread []string
	// cursor lets the next request wait for a change, where the cloud can.
	cursor string
	err    error
}

// New checks the options and contacts nothing.
func New(o Options) (*Source, error) {
	c, err := newClient(cmp.Or(o.MetadataURL, addressOf(o.Provider)))
	if err != nil {
		return nil, err
	}
	s := &Source{leads: o.Leads, interval: pollInterval}
	switch o.Provider {
	case "aws":
		s.feeds = awsFeeds(c, o.Rebalance)
	case "gce":
		s.feeds = gceFeeds(c)
	case "azure":
		s.azure = &azure{client: c}
		s.feeds = []feed{{azureEvents, s.azure.read}}
	case "alibaba":
		s.feeds = []feed{{alibabaSpot, (&alibaba{client: c}).read}}
	case "tencent":
		s.feeds = tencentFeeds(c)
	default:
		return nil, fmt.Errorf("unknown cloud %q: use aws, gce, azure, alibaba or tencent", o.Provider)
	}
	return s, nil
}

func addressOf(provider string) string {
	switch provider {
	case "alibaba":
		return alibabaAddress
	case "tencent":
		return tencentAddress
	}
	return linkLocal
}

// Feeds returns the names of the feeds that Run and Probe report on.
func (s *Source) Feeds() []string {
	names := make([]string, len(s.feeds))
	for i, f := range s.feeds {
		names[i] = f.name
	}
	return names
}

// Run follows every feed until ctx ends. It reports each one's first result and
// then only changes. Calls to report never overlap.
func (s *Source) Run(ctx context.Context, report func(pass.Feed)) {
	var (
		reporting sync.Mutex
		wg        sync.WaitGroup
	)
	for _, f := range s.feeds {
		wg.Go(func() {
			s.follow(ctx, f, func(state pass.Feed) {
				reporting.Lock()
				defer reporting.Unlock()
				report(state)
			})
		})
	}
	wg.Wait()
}

func (s *Source) follow(ctx context.Context, f feed, report func(pass.Feed)) {
	var (
		last   pass.Feed
		list   listing
		cursor string
	)
	pause := s.interval
	for {
		started := time.Now()
		r := s.read(ctx, f, cursor)
		if ctx.Err() != nil {
			return
		}
		if r.hasList() {
			list.take(r)
			r.notices = list.notices()
		}
		cursor = r.cursor
		if list.inDoubt() {
			cursor = "" // a long poll would put off the readings that settle it
		}
		withheld := r.hasList() && list.tooEarly()
		if state := r.state(f.name); !withheld && !sameState(state, last) {
			last = state
			report(state)
		}
		pause = s.nextPause(pause, r.err, list.hasDeadline())
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause - time.Since(started)):
		}
	}
}

func (s *Source) read(ctx context.Context, f feed, cursor string) reading {
	r := f.read(ctx, cursor)
	for i := range r.notices {
		s.leads.apply(f.name, &r.notices[i])
	}
	return r
}

// nextPause is the time from the start of one reading to the next.
func (s *Source) nextPause(last time.Duration, err error, underDeadline bool) time.Duration {
	throttled, ok := errors.AsType[throttledError](err)
	if !ok {
		return s.interval
	}
	limit := maxBackoff
	if underDeadline {
		limit = maxBackoffUnderDeadline
	}
	return min(max(2*last, throttled.retryAfter), limit)
}

// Probe reads each feed once. On Azure it only reaches the service: a request for
// events makes Azure hold each of them, for a day, until it is acknowledged.
func (s *Source) Probe(ctx context.Context) []pass.Feed {
	if s.azure != nil {
		_, err := s.azure.name(ctx)
		state := reading{err: err}.state(azureEvents)
		state.Unasked = err == nil
		return []pass.Feed{state}
	}
	states := make([]pass.Feed, len(s.feeds))
	var wg sync.WaitGroup
	for i, f := range s.feeds {
		wg.Go(func() { states[i] = s.read(ctx, f, "").state(f.name) })
	}
	wg.Wait()
	return states
}

// Acknowledge tells the cloud to go ahead with an event. Only Azure can be
// told, and only about an event that affects no other machine.
func (s *Source) Acknowledge(ctx context.Context, id string) error {
	if s.azure == nil {
		return fmt.Errorf("acknowledge event %q: only Azure takes acknowledgements", id)
	}
	if err := s.azure.acknowledge(ctx, id); err != nil {
		return fmt.Errorf("acknowledge event %q: %w", id, err)
	}
	return nil
}

// hasList reports whether the reading says what the feed lists, if only in part.
func (r reading) hasList() bool { return r.err == nil || len(r.unread) > 0 }

func (r reading) state(name string) pass.Feed {
	state := pass.Feed{Name: name, Notices: r.notices, Unread: r.unread}
	if r.err != nil {
		state.Problem, state.Code = r.err.Error(), codeOf(r.err)
	}
	return state
}

func codeOf(err error) problem.Code {
	switch {
	case errors.As(err, new(throttledError)):
		return problem.FeedThrottled
	case errors.As(err, new(statusError)):
		return problem.FeedRefused
	}
	return cmp.Or(problem.CodeOf(err), problem.FeedUnreadable)
}

func sameState(a, b pass.Feed) bool {
	return a.Name == b.Name && a.Problem == b.Problem && slices.Equal(a.Unread, b.Unread) && slices.EqualFunc(a.Notices, b.Notices, sameNotice)
}

func sameNotice(a, b pass.Notice) bool {
	a.At, b.At = a.At.UTC(), b.At.UTC()
	return a == b
}
