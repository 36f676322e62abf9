package cloud

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"bowout/agent/engine/pass"
)

const (
	// gceWait bounds a long poll. A connection that has silently died is noticed
	// only when the wait runs out, and a preemption leaves 30 s.
	gceWait = 5 * time.Second
	// gceHorizon tells this maintenance from a later one: GCE gives about an hour's notice at most.
	gceHorizon = 3 * time.Hour
)

func gceFeeds(c *client) []feed {
	read := func(ctx context.Context, key, etag string, parse func([]byte) reading) reading {
		got, err := c.do(ctx, gceRequest(key, etag))
		if err != nil {
			return reading{err: err}
		}
		r := parse(got.body)
		if r.err == nil {
			r.cursor = got.etag
		}
		return r
	}
	return []feed{
		{gcePreemption, func(ctx context.Context, etag string) reading { return read(ctx, "preempted", etag, parseGCEPreempted) }},
		{gceMaintenance, func(ctx context.Context, etag string) reading {
			r := read(ctx, "maintenance-event", etag, parseGCEMaintenance)
			if len(r.notices) == 0 {
				return r
			}
			// Many machine types lack this key. Without it the notice has its feed's lead.
			if got, err := c.do(ctx, gceRequest("upcoming-maintenance?alt=json", "")); err == nil {
				r.notices[0].At = parseGCEUpcoming(got.body, time.Now())
			}
			return r
		}},
	}
}

// parseGCEUpcoming returns the start of the maintenance that is under notice, or zero.
func parseGCEUpcoming(body []byte, now time.Time) time.Time {
	// Google's manual has both spellings.
	var upcoming struct {
		Camel time.Time `json:"windowStartTime"`
		Snake time.Time `json:"window_start_time"`
	}
	if json.Unmarshal(body, &upcoming) != nil {
		return time.Time{}
	}
	if at := cmp.Or(upcoming.Camel, upcoming.Snake); at.After(now) && at.Sub(now) <= gceHorizon {
		return at
	}
	return time.Time{}
}

func gceRequest(key, etag string) request {
	r := request{
		method: http.MethodGet,
		path:   "/computeMetadata/v1/instance/" + key,
		header: http.Header{"Metadata-Flavor": {"Google"}},
	}
	if etag != "" {
		r.wait = gceWait
		r.path += fmt.Sprintf("?wait_for_change=true&timeout_sec=%.0f&last_etag=%s", gceWait.Seconds(), url.QueryEscape(etag))
	}
	return r
}

func parseGCEPreempted(body []byte) reading {
	switch string(body) {
	case "TRUE":
		return singleNotice(pass.Notice{ID: "preempted", Detail: "preemption", EndsAtBoot: true})
	case "FALSE":
		return reading{}
	}
	return reading{err: garbled("preemption flag", body)}
}

func parseGCEMaintenance(body []byte) reading {
	switch string(body) {
	// Google's manual has the first spelling and its sample code the second.
	case "TERMINATE_ON_HOST_MAINTENANCE", "SHUTDOWN_ON_HOST_MAINTENANCE":
		return singleNotice(pass.Notice{ID: "maintenance", Detail: "host maintenance that stops the VM", Imminent: true})
	case "NONE", "MIGRATE_ON_HOST_MAINTENANCE":
		return reading{}
	}
	return reading{err: garbled("maintenance event", body)}
}
