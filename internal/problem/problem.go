// Package problem is how every part of bowout says that something is wrong. A
// program goes by a problem's code. Its words are for people, and may change.
package problem

// Code names a kind of problem. Codes appear in JSON output, so they never change.
type Code string

// Severity is how much a problem matters.
type Severity string

// The severities.
const (
	// Warning weakens protection without ending it.
	Warning Severity = "warning"
	// Failed means that the node is not protected.
	Failed Severity = "failed"
)

// Problem is one thing that is wrong. The zero value is no problem.
type Problem struct {
	Code     Code     `json:"code"`
	Severity Severity `json:"severity"`
	// Text may quote the cluster, so it is not safe for a terminal.
	Text string `json:"text"`
	// Fix says what to do, if an operator can do anything.
	Fix string `json:"fix,omitempty"`
}

// Warn returns a problem that weakens protection.
func Warn(code Code, text, fix string) Problem { return Problem{code, Warning, text, fix} }

// Fail returns a problem that leaves the node unprotected.
func Fail(code Code, text, fix string) Problem { return Problem{code, Failed, text, fix} }

// String is the text and the fix as one line.
func (p Problem) String() string {
	if p.Fix == "" {
		return p.Text
	}
	return p.Text + "; " + p.Fix
}

// Lines is each problem as one line.
func Lines(problems []Problem) []string {
	var lines []string
	for _, p := range problems {
		lines = append(lines, p.String())
	}
	return lines
}
