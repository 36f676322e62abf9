//go:build lab

package e2e

import (
	"testing"
	"time"

	"bowout/test/lab"
)

func TestAPodUnderTwoBudgetsAndAnUnreadyOneAreExplainedAndGetAGracefulStop(t *testing.T) {
	s := scene(t)
	twice := s.Deploy(lab.Workload{Name: "twice", Stop: stopTime, Grace: 4 * time.Second})
	web := s.Deploy(webApp(5))
	crashing := s.Deploy(lab.Workload{Name: "crashing", Replicas: 2, Unready: true, Stop: stopTime, Grace: 4 * time.Second})
	s.Protect(lab.Budget{Name: "crashing", App: "crashing", MaxUnavailable: 1})
	s.Protect(lab.Budget{Name: "first", App: "twice", MaxUnavailable: 1})
	s.Protect(lab.Budget{Name: "second", App: "twice", MaxUnavailable: 1})
	h := bootNode(s, lab.Settings{"window": "12s"})

	rebootNode(h)
	mustBeEvicted(t, web)
	mustBeOverridden(t, s.Node, twice[0])
	lab.AssertOrder(t, web, twice)
	mustSay(t, h.Journal(), twice[0].Name, "more than one disruption budget")
	lab.AssertClean(t, crashing)
	mustSay(t, h.Journal(), crashing[0].Name, "unhealthyPodEvictionPolicy")
}

func TestBudgetsSetToAlwaysAreNeverOverridden(t *testing.T) {
	s := scene(t)
	db, shipper := deployDBWithClosedBudget(s), s.Deploy(logShipper())
	h := bootNode(s, lab.Settings{"window": "12s", "budgets": "always"})

	rebootNode(h)
	lab.AssertUntouched(t, db)
	lab.AssertClean(t, shipper)
	mustSay(t, h.Journal(), "never stopped", db[0].Name)
}

func TestBudgetsSetToIgnoreAreOverriddenAtOnceAndOnRecord(t *testing.T) {
	s := scene(t)
	db := deployDBWithClosedBudget(s)
	h := bootNode(s, lab.Settings{"budgets": "ignore"})

	rebootNode(h)
	lab.AssertClean(t, db)
	mustSay(t, h.Journal(), db[0].Name, "overriding", "db-budget")
}

// It runs alone, so that its node is the cluster's only one.
func TestAClustersOnlyNodeDoesNotWaitForBudgets(t *testing.T) {
	s := shared.EmptyScene(t)
	s.Node = s.AddNode("only")
	db := deployDBWithClosedBudget(s)
	h := bootNodeAsOperator(s, nil)

	rebootNode(h)
	lab.AssertClean(t, db)
	mustSay(t, h.Journal(), db[0].Name, "only node")
}
