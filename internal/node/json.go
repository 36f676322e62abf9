package node

import "bowout/internal/extra"

// Each object in the record keeps the fields that it does not know. The plain
// types have the same fields and no methods, which ends the recursion.
type (
	plainRecord   Record
	plainCause    Cause
	plainOwned    Owned
	plainWorkload Workload
)

// MarshalJSON writes Extra too.
func (r Record) MarshalJSON() ([]byte, error) { return extra.Encode(plainRecord(r), r.Extra) }

// UnmarshalJSON puts unknown fields into Extra.
func (r *Record) UnmarshalJSON(data []byte) (err error) {
	r.Extra, err = extra.Decode(data, (*plainRecord)(r))
	return err
}

// MarshalJSON writes Extra too.
func (c Cause) MarshalJSON() ([]byte, error) { return extra.Encode(plainCause(c), c.Extra) }

// UnmarshalJSON puts unknown fields into Extra.
func (c *Cause) UnmarshalJSON(data []byte) (err error) {
	c.Extra, err = extra.Decode(data, (*plainCause)(c))
	return err
}

// MarshalJSON writes Extra too.
func (o Owned) MarshalJSON() ([]byte, error) { return extra.Encode(plainOwned(o), o.Extra) }

// UnmarshalJSON puts unknown fields into Extra.
func (o *Owned) UnmarshalJSON(data []byte) (err error) {
	o.Extra, err = extra.Decode(data, (*plainOwned)(o))
	return err
}

// MarshalJSON writes Extra too.
func (w Workload) MarshalJSON() ([]byte, error) { return extra.Encode(plainWorkload(w), w.Extra) }

// UnmarshalJSON puts unknown fields into Extra.
func (w *Workload) UnmarshalJSON(data []byte) (err error) {
	w.Extra, err = extra.Decode(data, (*plainWorkload)(w))
	return err
}
