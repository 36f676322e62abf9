package cloud

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"bowout/agent/engine/pass"
)

func garbled(what string, text []byte) error {
	return fmt.Errorf("unreadable %s: %.120q", what, text)
}

func singleNotice(n pass.Notice) reading { return reading{notices: []pass.Notice{n}} }

// parseTerminationTime reads the answer of an endpoint that holds only the time of a
// spot instance's end. A 404 or an empty body is no notice.
func parseTerminationTime(body []byte, err error, layout string, zone *time.Location) reading {
	switch {
	case errors.Is(err, statusError(http.StatusNotFound)), err == nil && len(body) == 0:
		return reading{}
	case err != nil:
		return reading{err: err}
	}
	at, err := time.ParseInLocation(layout, string(body), zone)
	if err != nil {
		return reading{err: garbled("termination time", body)}
	}
	return singleNotice(pass.Notice{ID: "spot", Detail: "spot interruption", At: at.UTC()})
}

// isToken reports whether a reply is fit to be sent back in a header.
func isToken(body []byte) bool {
	return len(body) > 0 && !slices.ContainsFunc(body, func(b byte) bool { return b <= ' ' || b > '~' })
}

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
