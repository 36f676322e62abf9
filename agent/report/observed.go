package report

import (
	"bowout/agent/model"
	"bowout/agent/problem"
)

// reasonDryRun is the reason of ShutdownProtected on a node that is observed, and whose agent is well.
const reasonDryRun = "DryRun"

// observed reports whether dry-run is on, and the agent would see a cause.
func (s *state) observed() bool { return problem.OnlyObserved(s.Problems) }

func observedText() string { return "Observed, not protected: " + problem.Observed().String() }

func observedCondition() model.StatusCondition {
	return condition(ShutdownProtected, false, reasonDryRun, observedText())
}
