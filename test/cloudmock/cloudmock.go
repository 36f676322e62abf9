// Package cloudmock imitates the metadata services of AWS, GCE, Azure, Alibaba and
// Tencent, all on one handler. It is as strict as they are about headers and
// tokens, and shares no code with the client that it tests.
package cloudmock

import (
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// An Endpoint is the path of one thing that a cloud publishes.
type Endpoint string

// The endpoints that the mock serves.
const (
	AWSToken       Endpoint = "/latest/api/token"
	AWSSpot        Endpoint = "/latest/meta-data/spot/instance-action"
	AWSMaintenance Endpoint = "/latest/meta-data/events/maintenance/scheduled"
	AWSLifecycle   Endpoint = "/latest/meta-data/autoscaling/target-lifecycle-state"
	AWSRebalance   Endpoint = "/latest/meta-data/events/recommendations/rebalance"
	GCEPreempted   Endpoint = "/computeMetadata/v1/instance/preempted"
	GCEMaintenance Endpoint = "/computeMetadata/v1/instance/maintenance-event"
	GCEUpcoming    Endpoint = "/computeMetadata/v1/instance/upcoming-maintenance"
	AzureName      Endpoint = "/metadata/instance/compute/name"
	AzureEvents    Endpoint = "/metadata/scheduledevents"
	// AlibabaToken is the same path as AWSToken. The request's header tells them apart.
	AlibabaToken          = AWSToken
	AlibabaSpot  Endpoint = "/latest/meta-data/instance/spot/termination-time"
	TencentSpot  Endpoint = "/latest/meta-data/spot/termination-time"
)

// VM is the name under which Azure knows the mock's machine.
const VM = "workers_3"

// Mock is an http.Handler. It starts with no notice on any cloud.
type Mock struct {
	mu           sync.Mutex
	bodies       map[Endpoint]string
	faults       map[Endpoint]http.HandlerFunc
	requests     map[Endpoint]int
	acknowledged []string
	tokens       int
	// changed is closed and replaced whenever a body changes.
	changed chan struct{}
}

// New returns a mock of a machine that is not going down.
func New() *Mock {
	return &Mock{
		bodies:   noNotices(),
		faults:   map[Endpoint]http.HandlerFunc{},
		requests: map[Endpoint]int{},
		changed:  make(chan struct{}),
	}
}

func noNotices() map[Endpoint]string {
	return map[Endpoint]string{
		AWSMaintenance: "[]",
		GCEPreempted:   "FALSE",
		GCEMaintenance: "NONE",
		AzureName:      VM,
		AzureEvents:    AzureList(),
	}
}

// Set publishes body at an endpoint.
func (m *Mock) Set(e Endpoint, body string) { m.change(func() { m.bodies[e] = body }) }

// Withdraw takes back every notice.
func (m *Mock) Withdraw() { m.change(func() { m.bodies = noNotices() }) }

// Break has fault answer for an endpoint, until it is called again with nil.
func (m *Mock) Break(e Endpoint, fault http.HandlerFunc) { m.change(func() { m.faults[e] = fault }) }

// ExpireTokens invalidates every token given out so far.
func (m *Mock) ExpireTokens() { m.change(func() { m.tokens++ }) }

func (m *Mock) change(apply func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	apply()
	close(m.changed)
	m.changed = make(chan struct{})
}

// Requests counts the requests made to the given endpoints, or to any path at
// all if none is given.
func (m *Mock) Requests(endpoints ...Endpoint) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	total := 0
	for e, n := range m.requests {
		if len(endpoints) == 0 || slices.Contains(endpoints, e) {
			total += n
		}
	}
	return total
}

// Acknowledged lists the Azure events that were told to start.
func (m *Mock) Acknowledged() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.acknowledged)
}

// Hang is a fault that never answers.
func Hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

// Status is a fault that answers with the given code.
func Status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
}

// Spot is the body of an AWS spot interruption.
func Spot(at time.Time) string {
	return object("action", "terminate", "time", at.UTC().Format(time.RFC3339))
}

// Rebalance is the body of AWS's rebalance advice.
func Rebalance(issued time.Time) string {
	return object("noticeTime", issued.UTC().Format(time.RFC3339))
}

// AWSEvent is one entry for AWSList.
func AWSEvent(id, code, state string, at time.Time) string {
	return object("EventId", id, "Code", code, "State", state, "Description", "scheduled maintenance",
		"NotBefore", at.UTC().Format("2 Jan 2006 15:04:05 GMT"))
}

// AWSList is the body of AWS's scheduled maintenance.
func AWSList(events ...string) string { return list(events) }

// AzureEvent is one entry for AzureList. With a zero time it has started.
func AzureEvent(id, kind string, at time.Time, resources ...string) string {
	status, notBefore := "Started", ""
	if !at.IsZero() {
		status, notBefore = "Scheduled", at.UTC().Format(http.TimeFormat)
	}
	names, _ := json.Marshal(resources) // Strings always encode.
	fields := object("EventId", id, "EventType", kind, "EventStatus", status, "NotBefore", notBefore,
		"ResourceType", "VirtualMachine", "EventSource", "Platform")
	return `{"DurationInSeconds":-1,"Resources":` + string(names) + "," + fields[1:]
}

// AzureList is the body of Azure's scheduled events.
func AzureList(events ...string) string {
	return `{"DocumentIncarnation":` + strconv.Itoa(len(events)) + `,"Events":` + list(events) + "}"
}

func list(entries []string) string { return "[" + strings.Join(entries, ",") + "]" }

func object(pairs ...string) string {
	fields := map[string]string{}
	for pair := range slices.Chunk(pairs, 2) {
		fields[pair[0]] = pair[1]
	}
	text, _ := json.Marshal(fields) // Strings always encode.
	return string(text)
}
