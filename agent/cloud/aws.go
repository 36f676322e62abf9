package cloud

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"bowout/agent/engine/pass"
)

const awsEventTime = "2 Jan 2006 15:04:05 GMT"

// An awsEndpoint keeps an IMDSv2 token of its own, so that no feed ever waits
// for another's request.
type awsEndpoint struct {
	client *client
	path   string
	parse  func([]byte) reading
	token  atomic.Pointer[string]
}

func awsFeeds(c *client, rebalance bool) []feed {
	at := func(name, path string, parse func([]byte) reading) feed {
		e := &awsEndpoint{client: c, path: "/latest/meta-data/" + path, parse: parse}
		return feed{name, e.read}
	}
	feeds := []feed{
		at(awsSpot, "spot/instance-action", parseAWSSpot),
		at(awsMaintenance, "events/maintenance/scheduled", parseAWSMaintenance),
		at(awsAutoScaling, "autoscaling/target-lifecycle-state", parseAWSLifecycle),
	}
	if rebalance {
		feeds = append(feeds, at(awsRebalance, "events/recommendations/rebalance", parseAWSRebalance))
	}
	return feeds
}

func (e *awsEndpoint) read(ctx context.Context, _ string) reading {
	if token := e.token.Load(); token != nil {
		if r := e.get(ctx, *token); !errors.Is(r.err, statusError(http.StatusUnauthorized)) {
			return r
		}
	}
	token, err := e.newToken(ctx)
	if err != nil {
		return reading{err: fmt.Errorf("get an IMDSv2 token: %w", err)}
	}
	e.token.Store(&token)
	return e.get(ctx, token)
}

func (e *awsEndpoint) newToken(ctx context.Context) (string, error) {
	got, err := e.client.do(ctx, request{
		method: http.MethodPut,
		path:   "/latest/api/token",
		header: http.Header{"X-Aws-Ec2-Metadata-Token-Ttl-Seconds": {"21600"}},
	})
	switch {
	case errors.Is(err, statusError(http.StatusForbidden)):
		return "", fmt.Errorf("%w; enable the instance's metadata endpoint", err)
	case err != nil:
		return "", err
	case !isToken(got.body):
		return "", errors.New("the reply is not a token")
	}
	return string(got.body), nil
}

func (e *awsEndpoint) get(ctx context.Context, token string) reading {
	got, err := e.client.do(ctx, request{
		method: http.MethodGet,
		path:   e.path,
		header: http.Header{"X-Aws-Ec2-Metadata-Token": {token}},
	})
	switch {
	case errors.Is(err, statusError(http.StatusNotFound)):
		return reading{}
	case err != nil:
		return reading{err: err}
	}
	return e.parse(got.body)
}

func parseAWSSpot(body []byte) reading {
	var spot struct {
		Action string    `json:"action"`
		Time   time.Time `json:"time"`
	}
	if json.Unmarshal(body, &spot) != nil || !slices.Contains([]string{"terminate", "stop", "hibernate"}, spot.Action) {
		return reading{err: garbled("spot notice", body)}
	}
	return singleNotice(pass.Notice{ID: "spot", Detail: "spot interruption (" + spot.Action + ")", At: spot.Time})
}

func parseAWSRebalance(body []byte) reading {
	var advice struct {
		// Issued is when the advice was given, not a deadline.
		Issued time.Time `json:"noticeTime"`
	}
	if json.Unmarshal(body, &advice) != nil || advice.Issued.IsZero() {
		return reading{err: garbled("rebalance advice", body)}
	}
	return singleNotice(pass.Notice{ID: "rebalance", Detail: "rebalance recommendation", Advice: true})
}

func parseAWSLifecycle(body []byte) reading {
	switch state := string(body); state {
	case "Terminated", "Warmed:Terminated", "Warmed:Stopped", "Warmed:Hibernated":
		return singleNotice(pass.Notice{ID: state, Detail: "Auto Scaling target state " + state})
	case "InService", "Standby", "Detached", "Warmed:Running":
		return reading{}
	}
	return reading{err: garbled("lifecycle state", body)}
}

func parseAWSMaintenance(body []byte) reading {
	var entries []json.RawMessage
	if json.Unmarshal(body, &entries) != nil || entries == nil {
		return reading{err: garbled("list of events", body)}
	}
	return parseEntries(entries, parseAWSEvent)
}

func parseAWSEvent(entry []byte) reading {
	var event struct {
		ID                                  string `json:"EventId"`
		Code, State, Description, NotBefore string
	}
	if json.Unmarshal(entry, &event) != nil {
		return reading{err: garbled("event", entry)}
	}
	// A finished event stays listed for days, marked in either of two ways.
	for _, over := range []string{"completed", "canceled", "cancelled"} {
		if strings.EqualFold(event.State, over) || strings.HasPrefix(strings.ToLower(event.Description), "["+over+"]") {
			return reading{}
		}
	}
	codes := []string{"instance-reboot", "instance-retirement", "instance-stop", "system-maintenance", "system-reboot"}
	at, err := time.Parse(awsEventTime, event.NotBefore)
	if err != nil || !isName(event.ID) || !slices.Contains(codes, event.Code) {
		return reading{err: garbled("event", entry)}
	}
	// Of these, only an instance's reboot can be done ahead of AWS.
	return singleNotice(pass.Notice{ID: event.ID, Detail: "scheduled " + event.Code, At: at, EndsAtBoot: event.Code == "instance-reboot"})
}
