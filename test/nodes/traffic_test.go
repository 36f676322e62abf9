//go:build lab

package nodes

import (
	"maps"
	"slices"
	"testing"
	"time"

	"bowout/test/lab"
)

// The flows that go through a reboot. No workload has a preStop hook.
const (
	newConnections = "two replicas, new connections"
	keptAlive      = "two replicas, kept-alive connections"
	slowRequests   = "two replicas, requests that take 2 s"
	oneReplica     = "one replica that needs 3 s to start"
	byRequest      = "HAProxy in HTTP mode, kept-alive connections"
	byConnection   = "HAProxy in TCP mode, new connections"
	tunnelled      = "HAProxy in TCP mode, kept-alive connections"
	localPolicy    = "HAProxy before externalTrafficPolicy: Local"
)

// The log of this test is a table in docs/performance.md. It runs alone, since kube-proxy must keep up.
func TestRequestsThroughAReboot(t *testing.T) {
	t.Run("with no handover or min-hold", func(t *testing.T) {
		tallies := rebootUnderTraffic(t, scene(t, 2), lab.Settings{"handover": "0s", "min-hold": "0s"})
		for _, flow := range []string{oneReplica, byConnection} {
			if len(tallies[flow].Failures) == 0 {
				t.Errorf("%s: no request failed, so the test cannot show a cure", flow)
			}
		}
	})
	t.Run("with the defaults", func(t *testing.T) {
		s := scene(t, 2)
		tallies := rebootUnderTraffic(t, s, nil)
		if solo := lastReport(t, s.Host).of(t, s.Pods("solo")[0]); solo.HandoverEnd != "replacement" || solo.HandoverSeconds < 5 {
			t.Errorf("the replacement took 3 s and the routes 2 s, but the report says %+v", solo)
		}
		// A kept-alive connection can break under a request, which nothing on the node prevents. Those flows are only counted.
		for _, flow := range []string{newConnections, slowRequests, oneReplica, byConnection, localPolicy} {
			if tally := tallies[flow]; len(tally.Failures) > 0 || tally.Sent == 0 {
				t.Errorf("%s: %s failed", flow, tally)
			}
		}
	})
}

func rebootUnderTraffic(t *testing.T, s *lab.RealScene, settings lab.Settings) map[string]lab.Tally {
	t.Helper()
	s.Host.Configure(settings)
	s.Boot()
	s.LetKubeletsReadDeployments()
	s.DeployKubeProxy()
	s.DeployAll(
		lab.Workload{Name: "pair", Role: lab.Server, Replicas: 2, Spread: true},
		lab.Workload{Name: "local", Role: lab.Server, Replicas: 2, Spread: true},
		// In a later tier, its long handover does not lengthen that of the others.
		lab.Workload{Name: "solo", Role: lab.Server, Start: 3 * time.Second, PriorityClass: "system-cluster-critical"},
		lab.Workload{Name: "far", Role: lab.Server, On: s.Spare},
	)
	pair, solo := s.Spare.Address(s.Expose("pair", lab.WitnessPort)), s.Spare.Address(s.Expose("solo", lab.WitnessPort))
	far := s.Expose("far", lab.WitnessPort)
	local, localHealth := s.ExposeLocal("local", lab.WitnessPort)
	http := s.Balance(lab.Balancer{Mode: "http", Port: far, HealthPort: lab.KubeProxyPort})
	tcp := s.Balance(lab.Balancer{Mode: "tcp", Port: far, HealthPort: lab.KubeProxyPort})
	flows := map[string]lab.Flow{
		newConnections: {Address: pair},
		keptAlive:      {Address: pair, KeepAlive: true, Takes: 300 * time.Millisecond},
		slowRequests:   {Address: pair, Takes: 2 * time.Second},
		oneReplica:     {Address: solo},
		byRequest:      {Address: http.Address, KeepAlive: true},
		byConnection:   {Address: tcp.Address},
		tunnelled:      {Address: tcp.Address, KeepAlive: true, Takes: 300 * time.Millisecond},
		localPolicy:    {Address: s.Balance(lab.Balancer{Mode: "tcp", Port: local, HealthPort: localHealth}).Address},
	}
	traffic := map[string]*lab.Traffic{}
	for name, flow := range flows {
		traffic[name] = s.Send(flow)
	}

	start := s.Host.Reboot()
	lab.WaitUpTo(t, 2*lab.Patience, "the host to go down", func() bool { return !s.Host.Up() })
	http.WaitOut(s.Node)
	tcp.WaitOut(s.Node)
	s.Boot()
	lab.WaitUpTo(t, 2*lab.Patience, "the node to be restored", s.Node.Restored)
	http.WaitBack(s.Node)
	tcp.WaitBack(s.Node)

	tallies := map[string]lab.Tally{}
	for _, name := range slices.Sorted(maps.Keys(traffic)) {
		tallies[name] = traffic[name].Stop()
		t.Logf("%s: %s", name, tallies[name].Describe(start))
	}
	return tallies
}
