//go:build lab

package e2e

import (
	"context"
	"net/http"
	"testing"
	"time"

	"bowout/test/lab"
)

func TestAnExpiredWatchLosesNoPodAndNoExit(t *testing.T) {
	s := scene(t)
	p := s.Proxy()
	h := bootNode(s, lab.Settings{"api-server": p.URL})
	p.ExpireWatches()
	web, shipper := s.Deploy(webApp(2)), s.Deploy(logShipper())

	h.Reboot()
	lab.Wait(t, "the evictions", web.Asked)
	p.ExpireWatches()
	h.WaitDown()
	mustBeEvicted(t, web, shipper)
	lab.AssertOrder(t, web, shipper)
	mustNotSay(t, h.Journal(), "unconfirmed")
}

func TestADroppedWatchIsResumedWithNoNewList(t *testing.T) {
	s := scene(t)
	quick, slow := s.Deploy(lab.Workload{Name: "quick"}), s.Deploy(lab.Workload{Name: "slow", Stop: 5 * time.Second})
	p := s.Proxy()
	ofPods := func(watch bool) func(*http.Request) bool {
		return func(r *http.Request) bool { return r.URL.Path == "/api/v1/pods" && r.URL.Query().Has("watch") == watch }
	}
	dropped, drop := context.WithCancel(t.Context())
	droppable := p.Answer(ofPods(true), func(w http.ResponseWriter, r *http.Request) {
		// With no server in its context, the proxy ends the stream cleanly, as the API server does.
		ctx, cancel := context.WithCancel(context.WithValue(r.Context(), http.ServerContextKey, nil))
		defer context.AfterFunc(dropped, cancel)()
		p.Forward(w, r.WithContext(ctx))
	})
	h := bootNode(s, lab.Settings{"api-server": p.URL})

	h.Reboot()
	h.WaitJournal(quick[0].Name, "exited")
	lists, watches := p.Answer(ofPods(false), p.Forward), p.Answer(ofPods(true), p.Forward)
	droppable.Remove()
	drop()
	h.WaitDown()
	mustBeEvicted(t, quick, slow)
	if lists.Hits() != 0 || watches.Hits() != 1 {
		t.Errorf("%d lists and %d watches of the pods, want one watch", lists.Hits(), watches.Hits())
	}
}
