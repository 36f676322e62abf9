package lab

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"bowout/test/vm/record"
)

// Records are what witnesses have reported, in the order of receipt. A witness goes on only
// once its report is in, so that is also the order of cause and effect.
type Records []record.Record

// Witnessed returns what the scene's containers have reported since a time.
func (s *RealScene) Witnessed(since time.Time) Records {
	return s.witnesses.all().Where(func(r record.Record) bool { return !r.At.Before(since) })
}

// WaitWitnessed waits until a container of app on the scene's main node reports an event, and returns when it did.
func (s *RealScene) WaitWitnessed(since time.Time, app string, event record.Event) time.Time {
	s.t.Helper()
	var found Records
	Wait(s.t, fmt.Sprintf("%s to report %s", app, event), func() bool {
		found = s.Witnessed(since).On(s.Node).Of(app, event)
		return len(found) > 0
	})
	return found[0].At
}

// Where returns the records that keep accepts.
func (rs Records) Where(keep func(record.Record) bool) Records {
	return slices.DeleteFunc(slices.Clone(rs), func(r record.Record) bool { return !keep(r) })
}

// On returns the records from one node.
func (rs Records) On(node *Node) Records {
	return rs.Where(func(r record.Record) bool { return r.Node == node.Name })
}

// OfPod returns the records from one pod's containers.
func (rs Records) OfPod(pod *Pod) Records {
	return rs.Where(func(r record.Record) bool { return r.Pod == pod.Name })
}

// Of returns the records of one event from a workload or a sidecar.
func (rs Records) Of(app string, event record.Event) Records {
	return rs.Where(func(r record.Record) bool { return r.App == app && r.Event == event })
}

// AssertSequence fails t unless each step was reported, and wholly before the next. A step is
// the name of a workload or a sidecar and an event, as in "web sigterm".
func (rs Records) AssertSequence(t T, steps ...string) {
	t.Helper()
	var previous Records
	for i, step := range steps {
		app, event, _ := strings.Cut(step, " ")
		current := rs.Of(app, record.Event(event))
		if len(current) == 0 {
			t.Fatalf("%s never reported %s", app, event)
		}
		if i > 0 && current[0].At.Before(previous[len(previous)-1].At) {
			t.Fatalf("%q came before %q", step, steps[i-1])
		}
		previous = current
	}
}

// String lists the records, one a line.
func (rs Records) String() string {
	var text strings.Builder
	for _, r := range rs {
		fmt.Fprintf(&text, "%s %s %s (%s): %s %s\n", r.At.Format("15:04:05.000"), r.Node, r.App, r.Pod, r.Event, r.Text)
	}
	return text.String()
}

// collector takes the reports of one scene's witnesses.
type collector struct {
	url   string
	scene *Scene

	mu      sync.Mutex
	records Records
}

func startCollector(s *Scene) *collector {
	s.t.Helper()
	listener, err := new(net.ListenConfig).Listen(s.t.Context(), "tcp", net.JoinHostPort(Gateway, "0"))
	Must(s.t, err)
	c := &collector{url: "http://" + listener.Addr().String(), scene: s}
	server := &http.Server{Handler: c}
	go func() { _ = server.Serve(listener) }() // It fails only once it is closed.
	s.t.Cleanup(func() { _ = server.Close() })
	logOnFailure(s.t, "what the containers reported", func() string { return c.all().String() })
	return c
}

func (c *collector) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	var r record.Record
	if err := json.NewDecoder(request.Body).Decode(&r); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	r.At = time.Now()
	c.records = append(c.records, r)
	for _, pod := range c.scene.Pods(r.App).Where(func(p *Pod) bool { return p.Name == r.Pod && !p.Gone() }) {
		pod.record(func(h *History) {
			switch {
			case r.Event == record.SIGTERM && h.Signalled.IsZero():
				h.Signalled = r.At
			case r.Event == record.Exit && h.Exited.IsZero():
				h.Exited, h.Clean = r.At, true
			case r.Event == record.Ready && !h.Exited.IsZero() && h.Restarted.IsZero():
				h.Restarted = r.At
			}
		})
	}
}

func (c *collector) all() Records {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.records)
}
