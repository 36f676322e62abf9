package lab

import (
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"bowout/test/vm/record"
)

// Records are what witnesses have reported, in the order of receipt. A witness goes on only
// once its report is in, so that is also the order of cause and effect.
type Records []record.Record

// Witnessed returns what the scene's containers have reported since a time.
func (s *RealScene) Witnessed(since time.Time) Records {
	return s.witnesses.All().Since(since)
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

// WatchDeath returns a function that waits for the process of an [App] to end, and says when it did. A witness that
// is killed reports nothing, but the kernel closes its connections.
func (s *RealScene) WatchDeath(pod *Pod) (wait func() time.Time) {
	s.t.Helper()
	address := net.JoinHostPort(pod.History().Status.PodIP, strconv.Itoa(WitnessPort))
	conn, err := new(net.Dialer).DialContext(s.t.Context(), "tcp", address)
	Must(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close() })
	var died time.Time
	closed := make(chan struct{})
	go func() {
		_, _ = conn.Read(make([]byte, 1)) // Nothing is ever sent, so it returns only at the end.
		died = time.Now()
		close(closed)
	}()
	return func() time.Time {
		s.t.Helper()
		Wait(s.t, "the process of "+pod.Name+" to end", func() bool { return isClosed(closed) })
		return died
	}
}

// Where returns the records that keep accepts.
func (rs Records) Where(keep func(record.Record) bool) Records {
	return slices.DeleteFunc(slices.Clone(rs), func(r record.Record) bool { return !keep(r) })
}

// Since returns the records that came at a time or after it.
func (rs Records) Since(start time.Time) Records {
	return rs.Where(func(r record.Record) bool { return !r.At.Before(start) })
}

// On returns the records from one node.
func (rs Records) On(node *Node) Records { return rs.OnNode(node.Name) }

// OnNode is [Records.On] for a node that is not of a scene.
func (rs Records) OnNode(name string) Records {
	return rs.Where(func(r record.Record) bool { return r.Node == name })
}

// InBoot returns the records from one boot of a node.
func (rs Records) InBoot(id string) Records {
	return rs.Where(func(r record.Record) bool { return r.Boot == id })
}

// OfApps returns the records from some workloads.
func (rs Records) OfApps(apps ...string) Records {
	return rs.Where(func(r record.Record) bool { return slices.Contains(apps, r.App) })
}

// OfPod returns the records from one pod's containers.
func (rs Records) OfPod(pod *Pod) Records {
	return rs.Where(func(r record.Record) bool { return r.Pod == pod.Name })
}

// Of returns the records of one event from a workload or a sidecar.
func (rs Records) Of(app string, event record.Event) Records {
	return rs.Where(func(r record.Record) bool { return r.App == app && r.Event == event })
}

// Find returns the first such event in the life of a pod. Any record of that life names it.
func (rs Records) Find(life record.Record, event record.Event) (record.Record, bool) {
	for _, r := range rs {
		if r.Pod == life.Pod && r.Boot == life.Boot && r.Event == event {
			return r, true
		}
	}
	return record.Record{}, false
}

// Serving returns the Ready record of each pod that has had no SIGTERM since, in its node's latest boot.
func (rs Records) Serving() Records {
	var up Records
	for _, r := range rs {
		up = up.Where(func(u record.Record) bool { return u.Node != r.Node || u.Boot == r.Boot })
		if r.Event == record.Ready || r.Event == record.SIGTERM {
			up = up.Where(func(u record.Record) bool { return u.Pod != r.Pod })
		}
		if r.Event == record.Ready {
			up = append(up, r)
		}
	}
	return up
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

// startCollector takes the reports of a scene's witnesses, and adds them to the history of its pods.
func startCollector(s *Scene) *Collector {
	s.t.Helper()
	c := StartCollector(s.t, Gateway, func(r record.Record) {
		for _, pod := range s.Pods(r.App).Where(func(p *Pod) bool { return p.Name == r.Pod && !p.Gone() }) {
			pod.record(func(h *History) { h.addReport(r) })
		}
	})
	logOnFailure(s.t, "what the containers reported", func() string { return c.All().String() })
	return c
}

func (h *History) addReport(r record.Record) {
	switch {
	case r.Event == record.SIGTERM && h.Signalled.IsZero():
		h.Signalled = r.At
	case r.Event == record.Exit && h.Exited.IsZero():
		h.Exited, h.Clean = r.At, true
	case r.Event == record.Ready && !h.Exited.IsZero() && h.Restarted.IsZero():
		h.Restarted = r.At
	}
}
