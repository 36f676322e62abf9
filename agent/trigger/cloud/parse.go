package cloud

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"bowout/agent/trigger"
)

func garbled(what string, text []byte) error {
	return fmt.Errorf("unreadable %s: %.120q", what, text)
}

func singleNotice(n trigger.Notice) reading { return reading{notices: []trigger.Notice{n}} }

// parseEntries reads a list entry by entry, so that a garbled one costs only
// itself. parse returns no notice for an entry that is sound but of no concern.
func parseEntries(entries []json.RawMessage, parse func([]byte) reading) reading {
	var all reading
	for _, entry := range entries {
		r := parse(entry)
		all.notices = append(all.notices, r.notices...)
		if r.err != nil {
			all.unread = append(all.unread, eventID(entry))
		}
		all.err = cmp.Or(all.err, r.err)
	}
	return all
}

// eventID is the ID of an entry of AWS's or Azure's list, or "" if it has none.
func eventID(entry []byte) string {
	var event struct {
		ID string `json:"EventId"`
	}
	if json.Unmarshal(entry, &event) != nil || !isName(event.ID) {
		return ""
	}
	return event.ID
}

// isName reports whether s is fit to be kept on the Node and shown in a log.
func isName(s string) bool {
	return s != "" && len(s) <= 128 && !strings.ContainsFunc(s, func(r rune) bool { return r <= ' ' || r > '~' })
}
