package cloud

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"bowout/agent/trigger"
)

// gceWait bounds a long poll. A connection that has silently died is noticed
// only when the wait runs out, and a preemption leaves 30 s.
const gceWait = 5 * time.Second

func gceFeeds(c *client) []feed {
	at := func(name, key string, parse func([]byte) reading) feed {
		return feed{name, func(ctx context.Context, etag string) reading {
			got, err := c.do(ctx, gceRequest(key, etag))
			if err != nil {
				return reading{err: err}
			}
			r := parse(got.body)
			if r.err == nil {
				r.cursor = got.etag
			}
			return r
		}}
	}
	return []feed{
		at("gce-preemption", "preempted", parseGCEPreempted),
		at("gce-maintenance", "maintenance-event", parseGCEMaintenance),
	}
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
		return singleNotice(trigger.Notice{ID: "preempted", Detail: "preemption"})
	case "FALSE":
		return reading{}
	}
	return reading{err: garbled("preemption flag", body)}
}

func parseGCEMaintenance(body []byte) reading {
	switch string(body) {
	// Google's manual has the first spelling and its sample code the second.
	case "TERMINATE_ON_HOST_MAINTENANCE", "SHUTDOWN_ON_HOST_MAINTENANCE":
		return singleNotice(trigger.Notice{ID: "maintenance", Detail: "host maintenance that stops the VM"})
	case "NONE", "MIGRATE_ON_HOST_MAINTENANCE":
		return reading{}
	}
	return reading{err: garbled("maintenance event", body)}
}
