package systemd

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// startFromFile starts a service from a file in unitDir, for when /run has no room for a
// transient unit. That needs only a link in /run, and no reload.
func (m manager) startFromFile(ctx context.Context, prefix string, settings []unitSetting) (unit string, err error) {
	// systemd looks for new links only if their folder's time has changed, so it misses
	// one that is made in the same tick of the clock as another.
	const tries = 4
	for range tries {
		unit = newUnitName(prefix)
		err = m.linkAndStart(ctx, unit, unitText(settings))
		if !refusedAs(err, managerName+".NoSuchUnit") {
			break
		}
		time.Sleep(pollEvery / 2)
	}
	return unit, err
}

// linkAndStart leaves neither the file nor its link, since systemd has read both once the start is queued.
func (m manager) linkAndStart(ctx context.Context, unit, text string) error {
	const runtime, force = true, false
	file := filepath.Join(m.unitDir, unit)
	defer func() { _ = os.Remove(file) }() // The next boot empties the folder.
	if err := os.WriteFile(file, []byte(text), 0o644); err != nil {
		return err
	}
	if err := m.call(ctx, "LinkUnitFiles", []string{file}, runtime, force).Err; err != nil {
		return err
	}
	defer m.call(ctx, "DisableUnitFiles", []string{unit}, runtime)
	return m.call(ctx, "StartUnit", unit, "fail").Err
}

// unitText is the unit file that has the same effect as a transient service's settings.
func unitText(settings []unitSetting) string {
	var unit, service strings.Builder
	for _, s := range settings {
		section := &service
		switch s.Name {
		case "Description", "DefaultDependencies", "IgnoreOnIsolate", "CollectMode":
			section = &unit
		}
		switch value := s.Value.Value().(type) {
		case []execCommand:
			for _, command := range value {
				fmt.Fprintf(section, "%s=%s\n", s.Name, quoteWords(command.Args))
			}
		case []string:
			fmt.Fprintf(section, "%s=%s\n", s.Name, quoteWords(value))
		case uint64:
			fmt.Fprintf(section, "%sSec=%dus\n", strings.TrimSuffix(s.Name, "USec"), value)
		default:
			fmt.Fprintf(section, "%s=%s\n", s.Name, escape(fmt.Sprint(value)))
		}
	}
	return "[Unit]\n" + unit.String() + "[Service]\n" + service.String()
}

func quoteWords(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = `"` + escape(word) + `"`
	}
	return strings.Join(quoted, " ")
}

// escape leaves nothing that systemd would read as a specifier, a quote or the end of a line.
func escape(text string) string {
	var out strings.Builder
	for _, b := range []byte(text) {
		switch {
		case b == '%':
			out.WriteString("%%")
		case b < ' ' || b > '~' || b == '"' || b == '\\':
			fmt.Fprintf(&out, `\x%02x`, b)
		default:
			out.WriteByte(b)
		}
	}
	return out.String()
}
