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
		all.err = cmp.Or(all.err, r.err)
	}
	return all
}

// isName reports whether s is fit to be kept on the Node and shown in a log.
func isName(s string) bool {
	return s != "" && len(s) <= 128 && !strings.ContainsFunc(s, func(r rune) bool { return r <= ' ' || r > '~' })
}
