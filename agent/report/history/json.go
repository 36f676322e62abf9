package history

import "bowout/internal/extra"

// These types have the stored types' fields and none of their methods, so that encoding does not recurse.
type (
	reportFields Report
	podFields    Pod
	markerFields Marker
	hookFields   Hook
)

// MarshalJSON writes the known fields and then Extra.
func (r Report) MarshalJSON() ([]byte, error) { return extra.Encode(reportFields(r), r.Extra) }

// UnmarshalJSON keeps unknown fields in Extra.
func (r *Report) UnmarshalJSON(data []byte) (err error) {
	r.Extra, err = extra.Decode(data, (*reportFields)(r))
	return err
}

// MarshalJSON writes the known fields and then Extra.
func (p Pod) MarshalJSON() ([]byte, error) { return extra.Encode(podFields(p), p.Extra) }

// UnmarshalJSON keeps unknown fields in Extra.
func (p *Pod) UnmarshalJSON(data []byte) (err error) {
	p.Extra, err = extra.Decode(data, (*podFields)(p))
	return err
}

// MarshalJSON writes the known fields and then Extra.
func (m Marker) MarshalJSON() ([]byte, error) { return extra.Encode(markerFields(m), m.Extra) }

// UnmarshalJSON keeps unknown fields in Extra.
func (m *Marker) UnmarshalJSON(data []byte) (err error) {
	m.Extra, err = extra.Decode(data, (*markerFields)(m))
	return err
}

// MarshalJSON writes the known fields and then Extra.
func (h Hook) MarshalJSON() ([]byte, error) { return extra.Encode(hookFields(h), h.Extra) }

// UnmarshalJSON keeps unknown fields in Extra.
func (h *Hook) UnmarshalJSON(data []byte) (err error) {
	h.Extra, err = extra.Decode(data, (*hookFields)(h))
	return err
}
