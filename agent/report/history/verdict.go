package history

import (
	"path/filepath"

	"bowout/agent/host/state"
	"bowout/agent/problem"
)

// Verdict is the running agent's own judgement of whether the host is protected. It
// is left in the run directory for bowout check, whose credentials and settings
// may differ from the agent's.
type Verdict struct {
	Protected bool `json:"protected"`
	// Problems is empty, with Protected false, while the agent starts.
	Problems []string `json:"problems,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	// Faults are Problems and then Warnings, with their codes.
	Faults []problem.Problem `json:"faults,omitempty"`
	// WindowSeconds is the agent's window setting.
	WindowSeconds float64 `json:"windowSeconds"`
}

const verdictFile = "verdict.json"

// WriteVerdict replaces the verdict in a run directory.
func WriteVerdict(runDir string, verdict Verdict) error {
	return state.WriteJSON(filepath.Join(runDir, verdictFile), verdict)
}

// ReadVerdict returns the verdict of the last agent that used a run directory.
func ReadVerdict(runDir string) (Verdict, error) {
	return state.ReadJSON[Verdict](filepath.Join(runDir, verdictFile))
}
