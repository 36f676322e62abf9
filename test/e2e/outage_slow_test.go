//go:build lab && slow

package e2e

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"bowout/test/lab"
)

// outage is one way for the API server to fail. It returns how to end it.
type outage func(p *lab.Proxy) (end func())

func outages() map[string]outage {
	all := func(*http.Request) bool { return true }
	answer := func(answer http.HandlerFunc) outage {
		return func(p *lab.Proxy) func() {
			rule := p.Answer(all, answer)
			p.ExpireWatches()
			return rule.Remove
		}
	}
	return map[string]outage{
		"down":       func(p *lab.Proxy) func() { p.Down(); return p.Heal },
		"silent":     func(p *lab.Proxy) func() { p.Blackhole(); return p.Heal },
		"throttling": answer(lab.Overloaded(time.Second)),
		"failing":    answer(lab.Failure(503, metav1.StatusReasonServiceUnavailable, "no leader")),
	}
}

func TestADrainOutlastsAShortOutage(t *testing.T) {
	t.Parallel()
	for name, begin := range outages() {
		for _, midway := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/midway=%t", name, midway), func(t *testing.T) {
				s := scene(t)
				web, shipper := s.Deploy(lab.Workload{Name: "web", Stop: 2 * time.Second}), s.Deploy(logShipper())
				p := s.Proxy()
				h := bootNode(s, lab.Settings{"api-server": p.URL})

				if midway {
					h.Reboot()
					lab.Wait(t, "the first eviction", web.Asked)
				}
				end := begin(p)
				if !midway {
					h.Reboot()
				}
				lab.Consistently(t, quietPeriod, "the host is held", h.Up)
				end()
				h.WaitDown()
				mustBeEvicted(t, web, shipper)
				lab.AssertOrder(t, web, shipper)
			})
		}
	}
}

func TestAnAPIServerThatStaysUnreachableDoesNotCostTheWholeWindow(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"down", "silent"} {
		t.Run(name, func(t *testing.T) {
			s := scene(t)
			web := s.Deploy(webApp(1))
			p := s.Proxy()
			h := bootNode(s, lab.Settings{"api-server": p.URL})

			outages()[name](p)
			rebootNode(h)
			lab.AssertUntouched(t, web)
			mustSay(t, h.Journal(), "gave up", "API server")
		})
	}
}

func TestAGraceThatWasGrantedIsKeptWhenTheAPIServerDies(t *testing.T) {
	s := scene(t)
	web := s.Deploy(lab.Workload{Name: "web", Stop: 13 * time.Second, Grace: 15 * time.Second})
	p := s.Proxy()
	h := bootNode(s, lab.Settings{"api-server": p.URL})

	h.Reboot()
	h.WaitJournal(web[0].Name, "evicted")
	p.Down()
	h.WaitDown()
	lab.AssertClean(t, web)
}

func TestABootDuringAnOutageEndsInARestore(t *testing.T) {
	t.Parallel()
	for name, begin := range outages() {
		t.Run(name, func(t *testing.T) {
			s := scene(t)
			p := s.Proxy()
			h := bootNode(s, lab.Settings{"api-server": p.URL})
			rebootNode(h)

			end := begin(p)
			h.PowerOn()
			s.Node.ReportReady(h.BootID)
			lab.Wait(t, "the lock, which needs no API server", h.Locked)
			h.WaitJournal("unprotected")
			if !s.Node.Cordoned() {
				t.Fatal("the node is not cordoned")
			}
			end()
			awaitRestore(t, s.Node)
		})
	}
}

func TestASlowAPIServerOnlySlowsTheDrain(t *testing.T) {
	s := scene(t)
	web, shipper := s.Deploy(webApp(5)), s.Deploy(logShipper())
	p := s.Proxy()
	h := bootNode(s, lab.Settings{"api-server": p.URL})

	p.Slow(1500 * time.Millisecond)
	rebootNode(h)
	mustBeEvicted(t, web, shipper)
	lab.AssertOrder(t, web, shipper)
}
