package history

import (
	"fmt"
	"path/filepath"
	"time"

	"bowout/agent/host/state"
	"bowout/agent/model"
)

// Marker is on disk while the host is up, and is removed when bowout sees it
// going down. One that is left from another boot shows a missed shutdown.
// Removal, unlike a write, still works when the disk has filled up.
type Marker struct {
	BootID string `json:"bootID"`
	// Since is when the agent first ran in that boot.
	Since time.Time `json:"since"`
	// Missed is true if the shutdown before that boot was missed.
	Missed bool `json:"missed,omitempty"`
	// Extra holds the fields that a newer bowout wrote, so that a rewrite keeps them.
	Extra model.UnknownFields `json:"-"`
}

func (s Store) marker() string { return filepath.Join(s.Dir, "boot.json") }

// Marker returns the marker, or a zero one if there is none that can be read.
func (s Store) Marker() Marker {
	marker, _ := state.ReadJSON[Marker](s.marker())
	return marker
}

// SetMarker replaces the marker.
func (s Store) SetMarker(marker Marker) error {
	marker.Since = stamp(marker.Since)
	if err := state.WriteJSON(s.marker(), marker); err != nil {
		return fmt.Errorf("write the boot marker: %w", err)
	}
	return nil
}

// ClearMarker removes the marker, if there is one.
func (s Store) ClearMarker() error {
	if err := state.Remove(s.marker()); err != nil {
		return fmt.Errorf("remove the boot marker: %w", err)
	}
	return nil
}
