//go:build lab

package e2e

import (
	"slices"
	"testing"

	"bowout/test/lab"
)

func TestDisableEvictionDeletesPodsPastTheirBudgetAndInOrder(t *testing.T) {
	s := scene(t)
	db, shipper := deployDBWithClosedBudget(s), s.Deploy(logShipper())

	output := s.Node.Command(nil, "drain", "--disable-eviction", "--daemonsets", "--timeout=1m").Succeed()
	mustSay(t, output, db[0].Name+" deleted")
	mustNotSay(t, output, "overriding")
	lab.AssertOrder(t, db, shipper)
	if slices.ContainsFunc(s.Node.Requests(), func(r lab.Request) bool { return r.Subresource == "eviction" }) {
		t.Error("an eviction was sent")
	}
}
