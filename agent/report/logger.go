package report

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/coreos/go-systemd/v22/journal"
	"github.com/go-logr/logr/funcr"
	"github.com/sirupsen/logrus"
	"k8s.io/klog/v2"

	"bowout/agent/engine/pass"
	"bowout/agent/text"
)

const logTime = "2006-01-02T15:04:05.000Z07:00"

// NewLogger returns the process's logger and routes klog into it. The format
// is text, json, journal, or auto for journal fields when standard error is the
// journal and text otherwise. No message or field can break out of its line.
func NewLogger(level, format string, out io.Writer) *logrus.Logger {
	log := logrus.New()
	log.SetOutput(out)
	if parsed, err := logrus.ParseLevel(level); err == nil {
		log.SetLevel(parsed)
	}
	if format == "auto" {
		if yes, _ := journal.StderrIsJournalStream(); yes && journal.Enabled() {
			format = "journal"
		}
	}
	log.AddHook(cleanHook{})
	switch format {
	case "json":
		log.SetFormatter(&logrus.JSONFormatter{TimestampFormat: logTime, DisableHTMLEscape: true})
	case "journal":
		log.SetFormatter(journalFormatter{send: journal.Send})
	default:
		log.SetFormatter(textFormatter{})
	}
	// The agent explains API failures itself, once; client-go repeats them at every retry.
	klog.SetLogger(funcr.New(func(_, line string) { log.WithField("source", "client-go").Debug(line) }, funcr.Options{}))
	return log
}

type cleanHook struct{}

func (cleanHook) Levels() []logrus.Level { return logrus.AllLevels }

func (cleanHook) Fire(entry *logrus.Entry) error {
	entry.Message = text.Clean(entry.Message)
	for key, value := range entry.Data {
		switch value.(type) {
		case bool, int, int64, float64:
		default:
			entry.Data[key] = text.Clean(fmt.Sprint(value))
		}
	}
	return nil
}

// textFormatter leaves the message unquoted, so that it reads as a sentence.
type textFormatter struct{}

func (textFormatter) Format(entry *logrus.Entry) ([]byte, error) {
	level := strings.TrimSuffix(strings.ToUpper(entry.Level.String()), "ING")
	return fmt.Appendf(nil, "%s %-5s %s\n", entry.Time.Format(logTime), level, withFields(entry)), nil
}

// withFields is the message, then each field that it does not already spell out.
func withFields(entry *logrus.Entry) string {
	var line strings.Builder
	line.WriteString(entry.Message)
	for _, key := range slices.Sorted(maps.Keys(entry.Data)) {
		value := fmt.Sprint(entry.Data[key])
		if text, ok := entry.Data[key].(string); key == fieldEvent || ok && strings.Contains(entry.Message, text) {
			continue
		}
		if strings.ContainsAny(value, ` "=`) {
			value = strconv.Quote(value)
		}
		fmt.Fprintf(&line, " %s=%s", key, value)
	}
	return line.String()
}

// fieldEvent is for queries. Text logs omit it, since the message says the same.
const fieldEvent = "event"

// fieldCode is the code of the problem that a line tells of.
const fieldCode = "code"

// journalFormatter sends each entry to the journal and leaves the logger
// nothing to write, unless the journal refuses it: then it is written as text.
type journalFormatter struct {
	send func(message string, priority journal.Priority, fields map[string]string) error
}

func (f journalFormatter) Format(entry *logrus.Entry) ([]byte, error) {
	fields := map[string]string{"SYSLOG_IDENTIFIER": "bowout"}
	for key, value := range entry.Data {
		fields["BOWOUT_"+strings.Map(journalLetter, strings.ToUpper(key))] = fmt.Sprint(value)
	}
	if f.send(withFields(entry), journalPriority(entry.Level), fields) != nil {
		return textFormatter{}.Format(entry)
	}
	return nil, nil
}

func journalLetter(r rune) rune {
	if 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' {
		return r
	}
	return '_'
}

func journalPriority(level logrus.Level) journal.Priority {
	switch {
	case level <= logrus.ErrorLevel:
		return journal.PriErr
	case level == logrus.WarnLevel:
		return journal.PriWarning
	case level == logrus.InfoLevel:
		return journal.PriInfo
	}
	return journal.PriDebug
}

// logRebootWait logs what a reboot waits for, each time that changes. What
// follows a colon may be a hook's output, which can differ with every run.
func (r *Reporter) logRebootWait() {
	reboot := r.now.Reboot
	subject, _, _ := strings.Cut(reboot.Waiting, ": ")
	switch {
	case reboot.Step == "":
		r.queued.rebootWait = ""
	case subject != "" && subject != r.queued.rebootWait:
		r.queued.rebootWait = subject
		r.logs.put(pass.Note{At: time.Now(), Kind: pass.NoteWaiting, Text: "the reboot waits for " + reboot.Waiting})
	}
}

func (r *Reporter) writeLog(_ context.Context, note pass.Note) error {
	fields := logrus.Fields{fieldEvent: string(note.Kind)}
	if note.Code != "" {
		fields[fieldCode] = string(note.Code)
	}
	if pod := note.Pod; pod != nil {
		fields["pod"], fields["tier"] = pod.ID(), pod.Tier.String()
		if note.Kind == pass.NoteRefused {
			fields["answer"] = string(pod.Answer)
		}
		if pod.Budget != "" && (note.Kind == pass.NoteRefused || note.Kind == pass.NoteOverridden) {
			fields["budget"] = pod.Budget
		}
	}
	level := logrus.InfoLevel
	if note.Warning {
		level = logrus.WarnLevel
	}
	r.opts.Log.WithFields(fields).WithTime(note.At).Log(level, note.Text)
	return nil
}
