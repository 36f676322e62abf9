package check

import (
	"bowout/agent/problem"
)

const leasesResource = "leases.coordination.k8s.io"

// slotsWithoutLeases judges credentials that may not take a slot's Lease.
func (j *judge) slotsWithoutLeases(c Cluster, leases Right) {
	if c.SeesAllNodes {
		j.add("permissions", Note, problem.RightsLimited,
			"may not "+leases.String()+", so a slot is only a claim on the Node, and conditions cause no drain while any Node has an agent of the first release",
			"upgrade every agent; bowout status --all shows their versions")
		return
	}
	j.add("permissions", leases.Level, problem.RightsLimited, "may not "+leases.String()+" or list/watch all nodes, so "+leases.Lost,
		manifestFix)
}
