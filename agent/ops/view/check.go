package view

import (
	"slices"
	"strings"

	"bowout/agent/ops/check"
	"bowout/agent/text"
)

// Check names the checks that passed, shows the hooks and each other finding with its fix, and last of all the answer.
func (p *Page) Check(result check.Result) {
	const levelSize, nameSize = 8, 14
	styles := map[check.Level]style{check.OK: good, check.Note: accent, check.Warning: caution, check.Failed: bad}
	levels := map[check.Level]int{}
	var passed []string
	for _, f := range result.Findings {
		faulted := slices.ContainsFunc(result.Findings, func(other check.Finding) bool {
			return other.Check == f.Check && (other.Level == check.Warning || other.Level == check.Failed)
		})
		if f.Level == check.OK && !f.Listing && !faulted && !slices.Contains(passed, f.Check) {
			passed = append(passed, f.Check)
		}
	}
	if len(passed) > 0 {
		p.hangingIndent(good, pad(string(check.OK), levelSize), strings.Join(passed, ", "))
	}
	for _, f := range result.Findings {
		if f.Level == check.OK && !f.Listing {
			continue
		}
		levels[f.Level]++
		word := string(f.Level)
		if f.Level == check.Failed {
			word = "FAILED"
		}
		p.hangingIndent(styles[f.Level], pad(word, levelSize)+pad(f.Check, nameSize), f.Text)
		if f.Fix != "" {
			p.hangingIndent(bold, spaces(levelSize+nameSize)+"Fix: ", f.Fix)
		}
	}
	p.newline()
	switch {
	case result.Observed && levels[check.Failed] == 1:
		p.put(caution, "This host is observed, NOT protected: dry-run is on.")
	case result.Observed:
		p.put(bad, "This host is observed, NOT protected: dry-run is on, and "+text.Count(levels[check.Failed]-1, "other check")+" failed.")
	case !result.Protected:
		p.put(bad, "This host is NOT protected: "+text.Count(levels[check.Failed], "check")+" failed.")
	case levels[check.Warning] > 0:
		p.put(good, "This host is protected, with "+text.Count(levels[check.Warning], "warning")+".")
	default:
		p.put(good, "This host is protected.")
	}
	p.newline()
}
