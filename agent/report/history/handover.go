package history

import "bowout/internal/pass"

// Handovers is the number of pods whose handover ended in one way.
func (r *Report) Handovers(end pass.HandoverEnd) (n int) {
	for i := range r.Pods {
		if r.Pods[i].HandoverEnd == end {
			n++
		}
	}
	return n
}

// LongestHandover is in seconds, and 0 if no pod had one.
func (r *Report) LongestHandover() (longest float64) {
	for i := range r.Pods {
		longest = max(longest, r.Pods[i].HandoverSeconds)
	}
	return longest
}
