package report

import (
	"bytes"
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/coreos/go-systemd/v22/journal"
	"k8s.io/klog/v2"

	"bowout/agent/text"
)

func printable(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsGraphic(r) })
}

func FuzzNoTextBreaksOutOfItsLogLine(f *testing.F) {
	f.Add(hostile)
	f.Add("naïve 节点 \u2028")
	f.Fuzz(func(t *testing.T, message string) {
		if printable(message) && text.Clean(message) != message {
			t.Errorf("changed %q, which was harmless", message)
		}
		for _, format := range []string{"text", "json"} {
			var out bytes.Buffer
			NewLogger("info", format, &out).WithField("pod", message+"!").WithError(errors.New(message + "?")).Info(message)
			if line := strings.TrimSuffix(out.String(), "\n"); !printable(line) || format == "json" && !json.Valid(out.Bytes()) {
				t.Errorf("%s: wrote %q", format, line)
			}
		}
	})
}

func TestTheJournalGetsFieldsAndALineItRefusesIsNotLost(t *testing.T) {
	var out bytes.Buffer
	var got []string
	var refusal error
	log := NewLogger("info", "text", &out)
	log.SetFormatter(journalFormatter{func(message string, priority journal.Priority, fields map[string]string) error {
		got = []string{message, strconv.Itoa(int(priority)), fields["BOWOUT_POD"], fields["BOWOUT_GRACE_LEFT"]}
		return refusal
	}})
	log.WithField("pod", "a/b").WithField("grace-left", 3).Warn("a/b\nis slow")
	if want := `a/b\nis slow grace-left=3|4|a/b|3`; strings.Join(got, "|") != want || out.Len() > 0 {
		t.Errorf("sent %q and wrote %q, want %s", got, &out, want)
	}
	refusal = errors.New("no journal")
	log.Info("kept")
	mustContain(t, out.String(), "INFO  kept\n")
}

func TestClientGoIsHeardOnlyWhenDebugging(t *testing.T) {
	for level, want := range map[string]bool{"info": false, "debug": true} {
		var out bytes.Buffer
		NewLogger(level, "text", &out)
		if klog.Error("watch failed"); strings.Contains(out.String(), "watch failed") != want {
			t.Errorf("at %s: wrote %q", level, &out)
		}
	}
}
