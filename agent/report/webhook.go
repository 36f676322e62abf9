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

	"bowout/agent/machine"
	"bowout/internal/problem"
)

const (
	webhookBacklog = 16
	webhookTries   = 4
)

// message is the webhook's body in the json format.
type message struct {
	Version int              `json:"version"`
	Event   machine.NoteKind `json:"event"`
	Node    string           `json:"node"`
	Time    time.Time        `json:"time"`
	Warning bool             `json:"warning"`
	Code    problem.Code     `json:"code,omitempty"`
	Text    string           `json:"text"`
	Causes  []machine.Cause  `json:"causes,omitempty"`
	Outcome machine.Outcome  `json:"outcome,omitempty"`
}

type slackMessage struct {
	Text        string `json:"text"`
	Markup      bool   `json:"mrkdwn"`
	UnfurlLinks bool   `json:"unfurl_links"`
}

func (r *Reporter) queueWebhook(note machine.Note) {
	wanted := note.Kind == machine.NoteStarted || note.Kind == machine.NoteFinished || note.Kind == machine.NoteRestored
	if !wanted || r.opts.WebhookURL == "" {
		return
	}
	m := message{
		Version: 1, Event: note.Kind, Node: cmp.Or(note.Node, r.now.Node), Time: note.At.UTC(),
		Warning: note.Warning, Code: note.Code, Text: clip(note.Text),
	}
	if drain := r.now.drainOf(note); drain != nil && note.Kind != machine.NoteRestored {
		m.Causes = drain.Causes
	}
	if note.Kind == machine.NoteFinished {
		m.Outcome = r.now.outcomeOf(note)
	}
	r.webhook.put(m)
}

func (m message) encode(format string) ([]byte, error) {
	if format != "slack" {
		return json.Marshal(m)
	}
	// Slack reads <...> as a mention or a link even with its other markup off.
	escape := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
	return json.Marshal(slackMessage{Text: escape.Replace("bowout on " + Clean(m.Node) + ": " + m.Text)})
}

func (r *Reporter) post(ctx context.Context, m message) error {
	body, err := m.encode(r.opts.WebhookFormat)
	if err != nil {
		return err
	}
	r.awaitHeadStart(ctx)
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
		return withoutAddress(err)
	}
	_ = response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("it answered %d %s: check webhook-url and webhook-format", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return nil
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
