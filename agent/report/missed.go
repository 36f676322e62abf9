package report

import (
	"context"
	"slices"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/problem"
	"bowout/agent/report/history"
)

const missed = "the previous shutdown was missed: the host went down with no drain. " +
	"It crashed, lost power or was forced down, or bowout was not running; journalctl -b -1 -e shows its last moments"

func (r *Reporter) queueBootMarker() {
	s := &r.now.Status
	goingDown := s.Host.Shutdown != nil || slices.ContainsFunc(s.Causes, mayPowerOff) || slices.ContainsFunc(s.Observed, mayPowerOff)
	if r.opts.StateDir != "" && r.opts.BootID != "" && (r.queued.goingDown == nil || *r.queued.goingDown != goingDown) {
		r.queued.goingDown = &goingDown
		r.marker.put(goingDown)
	}
}

// mayPowerOff reports whether the machine may be switched off for a cause with no
// shutdown, as after a cloud's notice. A cause that holds the host is not counted:
// it stays in the record after the boot, and the host itself reports a real one.
func mayPowerOff(c model.Cause) bool {
	traits := model.TraitsOf(c.Kind)
	return traits.GoingDown && !traits.HoldsHost
}

// bootMarkerWriter writes and removes the boot marker, and reports a missed shutdown if an earlier boot left one.
type bootMarkerWriter struct {
	*Reporter
	current history.Marker
}

func (w *bootMarkerWriter) write(_ context.Context, goingDown bool) error {
	if w.current.BootID == "" {
		if err := w.checkPreviousBoot(); err != nil {
			return err
		}
	}
	if goingDown {
		return w.store.ClearMarker()
	}
	return w.store.SetMarker(w.current)
}

func (w *bootMarkerWriter) checkPreviousBoot() error {
	found := w.store.Marker()
	if found.BootID != w.opts.BootID {
		// Remove it first: on a read-only disk the marker survives a clean shutdown too.
		if err := w.store.ClearMarker(); err != nil {
			return err
		}
		found = history.Marker{BootID: w.opts.BootID, Since: time.Now(), Missed: found.BootID != ""}
		if found.Missed {
			w.Note(pass.Note{At: time.Now(), Kind: noteMissed, Warning: true, Code: problem.ShutdownMissed, Text: missed})
		}
	}
	w.current = found
	w.mu.Lock()
	defer w.mu.Unlock()
	w.now.boot = found
	return nil
}
