package turn

// HasSlot reports whether the Node has any part of a slot's claim.
func (m Marks) HasSlot() bool { return m.Slot != "" || m.Turn == SlotToken }
