package gate

import "time"

// sealPatience is how long the seal's write may go unanswered under a hard deadline.
const sealPatience = time.Second

// seal keeps a per-node pod until the taint and the seal are on, or its controller would recreate it at once.
func seal(f Facts, s Step) wait {
	if !s.PerNode || f.SealAsked.IsZero() {
		return wait{}
	}
	w := wait{reason: "the seal to be written"}
	if f.Hard {
		w.latest = f.SealAsked.Add(min(sealPatience, s.End.Sub(s.Start)/4))
	}
	return w
}
