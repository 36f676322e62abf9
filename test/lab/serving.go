package lab

import "bowout/test/vm/record"

// Serving returns the pods of a workload that are Ready, and whose latest container has had no SIGTERM.
// The API alone cannot tell: a pod that went down with its host keeps a stale Ready.
func (s *RealScene) Serving(app string) Pods {
	own := s.witnesses.All().Where(func(r record.Record) bool {
		return r.App == app && (r.Event == record.Ready || r.Event == record.SIGTERM)
	})
	return s.Pods(app).Where(func(p *Pod) bool {
		status := p.History().Status
		if !p.Running() || !p.Ready() || len(status.ContainerStatuses) == 0 {
			return false
		}
		lives, running := own.OfPod(p), status.ContainerStatuses[0].State.Running
		if len(lives) == 0 || running == nil {
			return false
		}
		latest, starts := lives[len(lives)-1], lives.Of(app, record.Ready)
		stale := len(starts) > 1 && running.StartedAt.Time.Before(starts[len(starts)-2].At)
		return latest.Event == record.Ready && !stale
	})
}
