package sim

import (
	"context"
	"slices"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
)

// memory is what the agent has left in the host's run and state directories.
type memory struct {
	graces []pass.Grant
	// boot is the one in which the graces and the pods were written.
	boot   int
	cordon string
	pods   []model.Pod
}

// granted reports whether an agent is known to have granted a pod its grace. One that
// it only has on record for a later, unanswered request is not that grace.
func (m *memory) granted(p *pod) bool {
	return p.Terminating() && slices.ContainsFunc(m.graces, func(g pass.Grant) bool { return g.UID == p.UID && g.Grace == p.Granted })
}

type disk struct{ *process }

func (d disk) Run(_ context.Context, report func(pass.Event)) {
	d.submit("disk", func() {
		m := &d.w.memory
		if m.boot != d.w.host.boots {
			m.graces, m.pods, m.boot = nil, nil, d.w.host.boots
		}
		report(pass.GracesRecalled{Grants: m.graces})
		report(pass.PodsRecalled{Pods: m.pods})
		report(pass.CordonRecalled{NodeUID: m.cordon})
	})
}

func (d disk) RememberGraces(e pass.RememberGraces) {
	d.submit("disk", func() { d.w.memory.graces = e.Grants })
}

func (d disk) RememberPods(e pass.RememberPods) {
	d.submit("disk", func() { d.w.memory.pods = e.Pods })
}

func (d disk) RememberCordon(e pass.RememberCordon) {
	d.submit("disk", func() { d.w.memory.cordon = e.NodeUID })
}

func (disk) RememberTurn(pass.RememberTurn) {}
