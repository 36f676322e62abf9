package report

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"syscall"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/problem"
	"bowout/agent/report/history"
	"bowout/agent/task"
	"bowout/agent/text"
)

const (
	webhookBacklog = 16
	// webhookTries is for an answer that blames the call. Other failures are transient.
	webhookTries = 4
	// retryAfterUnderDeadline caps Retry-After while the host may go down at any moment.
	retryAfterUnderDeadline = 3 * time.Second
)

// message is the webhook's body in the json format.
type message struct {
	Version int           `json:"version"`
	Event   pass.NoteKind `json:"event"`
	Node    string        `json:"node"`
	Time    time.Time     `json:"time"`
	Warning bool          `json:"warning"`
	Code    problem.Code  `json:"code,omitempty"`
	Text    string        `json:"text"`
	Causes  []model.Cause `json:"causes,omitempty"`
	Outcome pass.Outcome  `json:"outcome,omitempty"`
	Killed  []killedPod   `json:"killed,omitempty"`
	// InPlace is as in the report, and StoppedInPlace counts the pods.
	InPlace        string `json:"inPlace,omitempty"`
	StoppedInPlace int    `json:"stoppedInPlace,omitempty"`
	// Report is made from ended as the message is sent, so that the agent's loop does not pay for it.
	Report *history.Report `json:"report,omitempty"`
	ended  *pass.DrainStatus
}

var errTooLarge = errors.New("it answered 413 Request Entity Too Large: check webhook-url and webhook-format")

// killedPod has the names that the report gives its pods' fields.
type killedPod struct {
	Namespace       string `json:"namespace"`
	Name            string `json:"name"`
	GraceSeconds    int64  `json:"graceSeconds"`
	OwnGraceSeconds int64  `json:"ownGraceSeconds"`
}

func killedPods(drain *pass.DrainStatus) []killedPod {
	var killed []killedPod
	for _, pod := range drain.Pods {
		if pod.Killed {
			killed = append(killed, killedPod{pod.Namespace, pod.Name, int64(pod.Grace / time.Second), int64(pod.OwnGrace / time.Second)})
		}
	}
	return killed
}

func (r *Reporter) queueWebhook(note pass.Note) {
	ends := note.Kind == pass.NoteFinished || correctsOutcome(note)
	ofDrain := note.Kind == pass.NoteStarted || ends
	wanted := ofDrain || note.Kind == pass.NoteRestored || note.Kind == pass.NoteReboot || note.Kind == pass.NoteHalt
	if !wanted || r.opts.WebhookURL == "" {
		return
	}
	m := message{
		Version: 1, Event: note.Kind, Node: cmp.Or(note.Node, r.now.Node, r.opts.NodeName, r.opts.Hostname), Time: note.At.UTC(),
		Warning: note.Warning, Code: note.Code, Text: clip(note.Text),
	}
	if drain := r.now.drainOf(note); drain != nil && ofDrain {
		m.Causes, m.Killed = drain.Causes, killedPods(drain)
		m.InPlace, m.StoppedInPlace = drain.InPlace, stoppedInPlace(drain)
	}
	if ends {
		m.Outcome, m.Warning = r.now.outcomeOf(note), m.Warning || len(m.Killed) > 0
		if drain := r.now.drainOf(note); drain != nil && drain.Outcome != "" {
			m.ended = drain
		}
	}
	r.webhook.put(m)
}

func (m message) encode(format, address string) ([]byte, error) {
	switch format {
	case "slack":
		return m.forSlack(address)
	case "teams":
		return m.forTeams()
	}
	return json.Marshal(m)
}

func (r *Reporter) post(ctx context.Context, m message) error {
	r.awaitHeadStart(ctx)
	if m.ended != nil {
		m.Report = r.outgoingReport(m.Node, m.ended)
	}
	err := r.call(ctx, m)
	if errors.Is(err, errTooLarge) && m.Report != nil {
		m.Report = nil
		return r.call(ctx, m)
	}
	return err
}

func (r *Reporter) call(ctx context.Context, m message) error {
	body, err := m.encode(r.opts.WebhookFormat, r.opts.WebhookURL)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.opts.WebhookURL, bytes.NewReader(body))
	if err != nil {
		return errors.New("webhook-url is not a URL")
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "bowout/"+r.opts.Version)
	request.Close = true
	// A redirect would hand the secret URL to another host, as the referrer.
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return transientError{withoutAddress(err), func() time.Duration { return 0 }}
	}
	_ = response.Body.Close()
	return r.judgeAnswer(response)
}

func (r *Reporter) judgeAnswer(response *http.Response) error {
	status := response.StatusCode
	answered := strings.TrimSpace(fmt.Sprintf("it answered %d %s", status, http.StatusText(status)))
	switch {
	case status/100 == 2:
		return nil
	case status == http.StatusRequestEntityTooLarge:
		return errTooLarge
	case status != http.StatusTooManyRequests && status != http.StatusRequestTimeout && status/100 != 5:
		return errors.New(answered + ": check webhook-url and webhook-format")
	}
	asked := task.RetryAfter(response.Header, time.Now())
	return transientError{fmt.Errorf("%s; each call is tried for %s", answered, text.Span(transientTimeout)), func() time.Duration {
		if drain := r.snapshot().Drain; drain != nil && time.Now().Before(drain.Deadline) {
			return min(asked, retryAfterUnderDeadline)
		}
		return asked
	}}
}

// withoutAddress rewords an error, since those of net/http quote the secret URL or its host.
func withoutAddress(err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("no answer in %s", sendTimeout)
	case errors.As(err, new(*net.DNSError)):
		return errors.New("its host name did not resolve")
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return errors.New("its TLS certificate is not trusted")
	}
	return errors.New("the connection failed, or the answer was not HTTP")
}
