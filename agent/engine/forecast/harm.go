package forecast

import (
	"fmt"
	"slices"
	"strings"

	"bowout/agent/model"
)

// Harm is a class of findings. Its values are in JSON output and in --fail-on, so they never change.
type Harm string

// The harms.
const (
	BlocksDrain       Harm = "blocks-drain"
	LosesData         Harm = "loses-data"
	DropsRequests     Harm = "drops-requests"
	NeedsMoreTime     Harm = "needs-more-time"
	IgnoredAnnotation Harm = "ignored-annotation"
)

// Harms lists them in the order in which they are shown.
func Harms() []Harm {
	return []Harm{BlocksDrain, LosesData, DropsRequests, NeedsMoreTime, IgnoredAnnotation}
}

// ParseHarms reads a list with commas, in which "any" stands for all.
func ParseHarms(text string) (harms []Harm, err error) {
	for word := range strings.SplitSeq(text, ",") {
		switch harm := Harm(strings.TrimSpace(word)); {
		case harm == "any":
			harms = append(harms, Harms()...)
		case slices.Contains(Harms(), harm):
			harms = append(harms, harm)
		default:
			return nil, fmt.Errorf("%q is not a kind of finding: use any, or some of %s", word, JoinHarms(Harms()))
		}
	}
	return harms, nil
}

// JoinHarms lists harms for a person to read.
func JoinHarms(harms []Harm) string {
	names := make([]string, len(harms))
	for i, harm := range harms {
		names[i] = string(harm)
	}
	return strings.Join(names, ", ")
}

func harmOf(c model.Concern) Harm {
	switch {
	case c.Blocks:
		return BlocksDrain
	case c.AboutRequests():
		return DropsRequests
	case c.AboutAnnotations():
		return IgnoredAnnotation
	case c.Kind == model.GraceCut:
		return NeedsMoreTime
	}
	return LosesData
}

// fixOf also has a fix for what holds pods only at present, which the plan for one node just mentions.
func fixOf(c model.Concern) string {
	switch {
	case c.Lasting():
		return c.Fix
	case c.Kind == model.Held:
		return "if a drain need not wait for them, remove that label, annotation or rule"
	}
	return "get its other pods ready, or add a replica"
}
