//go:build lab

package nodes

import (
	"testing"

	"bowout/test/lab"
	"bowout/test/lab/software"
)

// Promises 2 and 9, with no settings and no manifest. It runs alone, since kube-proxy must keep up.
func TestRealSoftwareLosesNoRequestWriteOrLogLineInAReboot(t *testing.T) {
	s := shared.RealScene(t, software.Nodes)
	s.Boot()
	outcome := software.Deploy(t, s).Measure([]*lab.Host{s.Host}, func() {
		s.Host.Reboot()
		lab.WaitUpTo(t, 3*lab.Patience, "the host to go down", func() bool { return !s.Host.Up() })
	}, func() {
		s.Boot()
		lab.WaitUpTo(t, 2*lab.Patience, "the node to be restored", s.Node.Restored)
	})

	// etcd drops a write that meets its change of leader. PostgreSQL and Valkey are away with their node.
	mayFail := map[string]int{software.Nginx: 0, software.Traefik: 0, software.CoreDNS: 0, software.Etcd: 1}
	for name, cost := range outcome.Costs {
		if limit, replicated := mayFail[name]; replicated && len(cost.Requests.Failures) > limit {
			t.Errorf("%s failed too many requests: %s", name, cost.Requests.Describe(outcome.Start))
		}
		if cost.LostWrites > 0 {
			t.Errorf("%s lost %d acknowledged writes", name, cost.LostWrites)
		}
		if cost.LastLines != 1 {
			t.Errorf("%s had %d pods on the node, want 1", name, cost.LastLines)
		}
		if cost.LostLines+cost.LateLines > 0 {
			t.Errorf("%s's last log line was not shipped before the host went down", name)
		}
	}
}
