package drain

// markReplacements finds the pods that it would be no use to evict: each took the
// place of an evicted one, and nothing would keep its own successor off the node.
func (d *Drainer) markReplacements(in input) {
	for _, pod := range d.pods.live {
		if pod.state != running {
			continue
		}
		ignoresCordon := pod.PerNode() || pod.IgnoresCordon && !pod.Unmanaged()
		pod.Replacement = pod.successor && (ignoresCordon || !in.marks.Cordoned) || ignoresCordon && d.followsEarlierProcess(pod, in)
	}
}

// followsEarlierProcess reports whether a pod was created after an earlier process began to evict its like.
func (d *Drainer) followsEarlierProcess(pod *pod, in input) bool {
	since := d.run.started
	if pod.PerNode() {
		since = in.demand.Sealed
	}
	return d.run.resumed && !since.IsZero() && pod.Created.After(since)
}
