//go:build lab && slow

package e2e

import (
	"net/http"
	"sync"
	"testing"
	"time"

	"bowout/test/lab"
)

// The pod changes while its eviction is on the way, and the real API server answers.
func TestAPodThatGoesBeforeItsEvictionArrivesCountsAsGone(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		kind lab.Kind
		code int
	}{
		"removed":                      {lab.BarePod, http.StatusNotFound},
		"replaced under the same name": {lab.StatefulSet, http.StatusConflict},
	} {
		t.Run(name, func(t *testing.T) {
			s := scene(t)
			db, shipper := s.Deploy(lab.Workload{Kind: c.kind, Name: "db"}), s.Deploy(logShipper())
			p, changed := s.Proxy(), make(chan struct{})
			pass := sync.OnceFunc(func() { close(changed) })
			defer pass()
			held := p.Answer(lab.Evictions("db"), func(w http.ResponseWriter, r *http.Request) {
				<-changed
				p.Forward(w, r.WithContext(t.Context()))
			})
			h := bootNodeAsOperator(s, lab.Settings{"api-server": p.URL})

			h.Reboot()
			lab.Wait(t, "the eviction", func() bool { return held.Hits() > 0 })
			removePod(t, s, db[0])
			lab.Wait(t, "the replacement", func() bool {
				return c.kind == lab.BarePod || len(s.Pods("db").On(s.Spare).Where((*lab.Pod).Running)) == 1
			})
			pass()
			h.WaitDown()
			lab.Wait(t, "the API server's answer", func() bool { return len(writesTo(s.Node, "db")) > 0 })
			if answer := writesTo(s.Node, "db")[0]; answer.Code != c.code {
				t.Errorf("the eviction got %d, want %d", answer.Code, c.code)
			}
			lab.AssertClean(t, shipper)
			lab.AssertUntouched(t, s.Pods("db").On(s.Spare))
		})
	}
}

func TestThrottledPodsDoNotStarveTheRestOfAFullNode(t *testing.T) {
	s := scene(t)
	web := s.Deploy(lab.Workload{Name: "web", Replicas: 90})
	throttled := s.Deploy(lab.Workload{Name: "throttled", Replicas: 20})
	// The replacements would only load the lab.
	s.Spare.SetCordon(true)
	p := s.Proxy()
	rule := p.Answer(lab.Evictions("throttled"), lab.Overloaded(10*time.Second))
	h := bootNode(s, lab.Settings{"api-server": p.URL})
	p.Slow(100 * time.Millisecond)

	start := h.Reboot()
	lab.Wait(t, "the other 90 pods to be evicted", web.Asked)
	rule.Remove()
	// Under a hard deadline a Retry-After is obeyed for 3 s.
	if rounds := 1 + int(time.Since(start)/(3*time.Second)); rule.Hits() > 20*rounds {
		t.Errorf("20 pods were told to wait 10s, and got %d evictions in %s", rule.Hits(), time.Since(start))
	}
	h.WaitDown()
	mustBeEvicted(t, web, throttled)
}
