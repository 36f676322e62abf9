// Package cloud reads a cloud's metadata service and reports its notices that
// this machine will go down. It owns the three protocols and nothing else: when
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

	"bowout/agent/trigger"
	"bowout/internal/problem"
)

const (
	pollInterval = time.Second
	// maxBackoff leaves most of the shortest notice, 30 s, even when throttled.
	maxBackoff = 8 * time.Second
)

// Options says which cloud to ask, and where.
type Options struct {
	// Provider is "aws", "gce" or "azure".
	Provider string
	// MetadataURL replaces the link-local address that all three clouds use.
	MetadataURL string
	// Rebalance adds AWS's rebalance advice.
	Rebalance bool
}

// Source is the metadata service of one cloud.
type Source struct {
	feeds    []feed
	azure    *azure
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
	notices []trigger.Notice
	// cursor lets the next request wait for a change, where the cloud can.
	cursor string
	err    error
}

// New checks the options and contacts nothing.
func New(o Options) (*Source, error) {
	c, err := newClient(o.MetadataURL)
	if err != nil {
		return nil, err
	}
	s := &Source{interval: pollInterval}
	switch o.Provider {
	case "aws":
		s.feeds = awsFeeds(c, o.Rebalance)
	case "gce":
		s.feeds = gceFeeds(c)
	case "azure":
		s.azure = &azure{client: c}
		s.feeds = []feed{{"azure-events", s.azure.read}}
	default:
		return nil, fmt.Errorf("unknown cloud %q: use aws, gce or azure", o.Provider)
	}
	return s, nil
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
func (s *Source) Run(ctx context.Context, report func(trigger.Feed)) {
	var (
		reporting sync.Mutex
		wg        sync.WaitGroup
	)
	for _, f := range s.feeds {
		wg.Go(func() {
			s.follow(ctx, f, func(state trigger.Feed) {
				reporting.Lock()
				defer reporting.Unlock()
				report(state)
			})
		})
	}
	wg.Wait()
}

func (s *Source) follow(ctx context.Context, f feed, report func(trigger.Feed)) {
	var (
		last   trigger.Feed
		listed []trigger.Notice
		cursor string
	)
	pause := s.interval
	for {
		started := time.Now()
		r := f.read(ctx, cursor)
		if ctx.Err() != nil {
			return
		}
		cursor = r.cursor
		state := r.state(f.name, listed)
		if state.Problem == "" {
			listed = state.Notices
		}
		if !sameState(state, last) {
			last = state
			report(state)
		}
		if errors.Is(r.err, errThrottled) {
			pause = min(2*pause, maxBackoff)
		} else {
			pause = s.interval
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause - time.Since(started)):
		}
	}
}

// Probe reads each feed once.
func (s *Source) Probe(ctx context.Context) []trigger.Feed {
	states := make([]trigger.Feed, len(s.feeds))
	var wg sync.WaitGroup
	for i, f := range s.feeds {
		wg.Go(func() { states[i] = f.read(ctx, "").state(f.name, nil) })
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

// state turns a reading into a report, given what the feed listed before.
func (r reading) state(name string, before []trigger.Notice) trigger.Feed {
	if r.err == nil {
		return trigger.Feed{Name: name, Notices: r.notices}
	}
	// A report holds either notices or a problem. If a new notice came with a garbled
	// entry, report the notice now and the problem at the next reading. The garbled
	// entry may be any of the earlier notices, so none of those is withdrawn.
	hasNewNotice := slices.ContainsFunc(r.notices, func(n trigger.Notice) bool {
		return !slices.ContainsFunc(before, func(b trigger.Notice) bool { return sameNotice(n, b) })
	})
	if !hasNewNotice {
		return trigger.Feed{Name: name, Problem: r.err.Error(), Code: codeOf(r.err)}
	}
	notices := slices.Clone(r.notices)
	for _, b := range before {
		if !slices.ContainsFunc(notices, func(n trigger.Notice) bool { return n.ID == b.ID }) {
			notices = append(notices, b)
		}
	}
	return trigger.Feed{Name: name, Notices: notices}
}

func codeOf(err error) problem.Code {
	switch {
	case errors.Is(err, errThrottled):
		return problem.FeedThrottled
	case errors.As(err, new(statusError)):
		return problem.FeedRefused
	}
	return cmp.Or(problem.CodeOf(err), problem.FeedUnreadable)
}

func sameState(a, b trigger.Feed) bool {
	return a.Name == b.Name && a.Problem == b.Problem && slices.EqualFunc(a.Notices, b.Notices, sameNotice)
}

func sameNotice(a, b trigger.Notice) bool {
	return a.ID == b.ID && a.Detail == b.Detail && a.At.Equal(b.At) &&
		a.Advice == b.Advice && a.Acknowledgeable == b.Acknowledgeable
}
