package report

import (
	"encoding/json"
	"net/url"
	"regexp"
	"strings"

	"bowout/agent/text"
)

// discordLimit leaves room below the 2000 characters at which Discord refuses a message.
const discordLimit = 1900

// chatText is a message as one line for people. Chat services find mentions, links and
// dates even in plain text, so a zero-width space breaks each of them.
func (m message) chatText() string {
	const gap = "\u200b"
	return strings.NewReplacer("@", "@"+gap, "://", ":"+gap+"//", "www.", "www"+gap+".", "{", "{"+gap).
		Replace("bowout on " + text.Clean(m.Node) + ": " + m.Text)
}

type slackMessage struct {
	Text        string `json:"text"`
	Markup      bool   `json:"mrkdwn"`
	UnfurlLinks bool   `json:"unfurl_links"`
	// Parse is "none", or Slack makes a link of any name that looks like a domain.
	Parse string `json:"parse"`
}

func (m message) forSlack(address string) ([]byte, error) {
	// Slack reads <...> as a mention or a link even with its other markup off.
	text := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(m.chatText())
	if isDiscord(address) {
		// Discord ignores mrkdwn. It leaves alone what is in a code span, which only a backtick can end.
		if len(text) > discordLimit {
			text = strings.ToValidUTF8(text[:discordLimit], "") + "..."
		}
		text = "`" + strings.ReplaceAll(text, "`", "'") + "`"
	}
	return json.Marshal(slackMessage{Text: text, Parse: "none"})
}

// isDiscord goes by the path, which is the same on each of Discord's hosts and through a proxy.
func isDiscord(address string) bool {
	u, err := url.Parse(address)
	return err == nil && regexp.MustCompile(`/webhooks/[^/]+/[^/]+/slack/?$`).MatchString(u.Path)
}

// These types are the body that a Teams workflow takes: an Adaptive Card in a message.
type (
	teamsMessage struct {
		Type        string            `json:"type"`
		Attachments []teamsAttachment `json:"attachments"`
	}
	teamsAttachment struct {
		ContentType string       `json:"contentType"`
		Content     adaptiveCard `json:"content"`
	}
	adaptiveCard struct {
		Schema  string        `json:"$schema"`
		Type    string        `json:"type"`
		Version string        `json:"version"`
		Body    []cardElement `json:"body"`
	}
	cardElement struct {
		Type    string        `json:"type"`
		Inlines []cardElement `json:"inlines,omitempty"`
		Text    string        `json:"text,omitempty"`
		Color   string        `json:"color,omitempty"`
	}
)

func (m message) forTeams() ([]byte, error) {
	// A TextBlock would be read as Markdown. A TextRun is not, but a workflow may pass it on as HTML.
	run := cardElement{Type: "TextRun", Text: strings.ReplaceAll(m.chatText(), "<", "<\u200b")}
	if m.Warning {
		run.Color = "attention"
	}
	return json.Marshal(teamsMessage{Type: "message", Attachments: []teamsAttachment{{
		ContentType: "application/vnd.microsoft.card.adaptive",
		Content: adaptiveCard{
			Schema: "http://adaptivecards.io/schemas/adaptive-card.json", Type: "AdaptiveCard", Version: "1.2",
			Body: []cardElement{{Type: "RichTextBlock", Inlines: []cardElement{run}}},
		},
	}}})
}
