package history

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"bowout/agent/engine/pass"
)

// summaryPods keeps an Event to a few kilobytes, since a whole fleet may write one at once.
const summaryPods = 20

// Summary is a report cut down to what an Event can carry after the Node has gone.
type Summary struct {
	// Report lists only the first pods that did not stop well.
	Report *Report `json:"report"`
	// Counts are of all the pods.
	Counts Counts `json:"counts"`
}

// Counts says how many pods of a drain met each end.
type Counts struct {
	Results    map[Result]int `json:"results"`
	Killed     int            `json:"killed"`
	Overridden int            `json:"overridden"`
	InPlace    int            `json:"inPlace"`
	// Flawed counts the pods that did not stop well, whether or not they are listed.
	Flawed int `json:"flawed"`
}

// Summarize cuts a report down.
func Summarize(r *Report) Summary {
	short := *r
	short.Pods = []Pod{}
	counts := Counts{Results: map[Result]int{}, Killed: r.Killed(), Overridden: r.Overrides(), InPlace: r.StoppedInPlace()}
	for _, pod := range r.Pods {
		counts.Results[pod.Result]++
		if r.Outcome == "" || !flawed(pod) {
			continue
		}
		counts.Flawed++
		if len(short.Pods) < summaryPods {
			short.Pods = append(short.Pods, pod)
		}
	}
	return Summary{Report: &short, Counts: counts}
}

func flawed(pod Pod) bool {
	mayStillRun := pod.Result != Exited && pod.Result != Left
	hookMissed := pod.Hook != "" && pod.Hook != pass.HookRan
	return mayStillRun || hookMissed || pod.Killed || pod.Override != "" || pod.HandoverEnd == pass.HandoverLimit || pod.HandoverEnd == pass.HandoverCut
}

// String words the counts, as in "3 exited, 1 left; 1 killed; 1 overridden".
func (c Counts) String() string {
	if c.Overridden > 0 {
		return fmt.Sprintf("%s; %d overridden", c.Ends(), c.Overridden)
	}
	return c.Ends()
}

// Ends words how the pods ended, as in "3 exited, 1 left; 1 killed".
func (c Counts) Ends() string {
	var parts []string
	for _, result := range Results() {
		if n := c.Results[result]; n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, strings.ReplaceAll(string(result), "-", " ")))
		}
	}
	if len(parts) == 0 {
		return "none"
	}
	text := strings.Join(parts, ", ")
	if c.Killed > 0 {
		text += fmt.Sprintf("; %d killed", c.Killed)
	}
	return text
}

// ParseSummary reads the value of model.SummaryAnnotation.
func ParseSummary(text string) (Summary, error) {
	var stored struct {
		Report json.RawMessage `json:"report"`
		Counts Counts          `json:"counts"`
	}
	if err := json.Unmarshal([]byte(text), &stored); err != nil {
		return Summary{}, fmt.Errorf("the summary is corrupt: %w", err)
	}
	if stored.Report == nil {
		return Summary{}, errors.New("the summary is corrupt: it holds no report")
	}
	report, err := Parse(stored.Report)
	return Summary{Report: report, Counts: stored.Counts}, err
}
