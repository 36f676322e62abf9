package problem

// DryRun is the code of a node that its agent only observes.
const DryRun Code = "dry-run"

// Observed is why a node with dry-run on is not protected.
func Observed() Problem {
	return Fail(DryRun, "dry-run is on, so bowout changes nothing and holds no shutdown", "to protect the node, set dry-run to false and restart the agent")
}

// OnlyObserved reports whether dry-run is on and nothing else is wrong.
func OnlyObserved(problems []Problem) bool { return len(problems) == 1 && problems[0].Code == DryRun }
