// Package view writes what the commands print, in 80 columns or as JSON. All
// text passes through one place that makes it safe for a terminal.
package view

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"bowout/agent/text"
)

const width = 80

// Page is text on its way to a terminal.
type Page struct {
	// Color allows colour, which only ever repeats what the words say.
	Color bool
	text  bytes.Buffer
}

// WriteTo writes the page out.
func (p *Page) WriteTo(out io.Writer) (int64, error) { return p.text.WriteTo(out) }

// A style is the parameter of a terminal's escape sequence.
type style string

const (
	plain   style = ""
	bold    style = "1"
	good    style = "32"
	caution style = "33"
	bad     style = "31"
	accent  style = "36"
)

func (p *Page) put(s style, message string) {
	if message = text.Clean(message); p.Color && s != plain && message != "" {
		message = "\x1b[" + string(s) + "m" + message + "\x1b[0m"
	}
	p.text.WriteString(message)
}

func (p *Page) newline() {
	p.text.Truncate(len(bytes.TrimRight(p.text.Bytes(), " ")))
	p.text.WriteByte('\n')
}

// hangingIndent writes a lead, then text that wraps under its own start. A word is never
// broken, so that a name can be searched for and copied.
func (p *Page) hangingIndent(s style, lead, message string) {
	p.put(s, lead)
	indent := columns(lead)
	at := indent
	for word := range strings.FieldsSeq(text.Clean(message)) {
		switch {
		case at == indent:
		case at+1+columns(word) > width:
			p.newline()
			p.put(plain, spaces(indent))
			at = indent
		default:
			p.put(plain, " ")
			at++
		}
		p.put(plain, word)
		at += columns(word)
	}
	p.newline()
}

func (p *Page) para(indent int, text string) { p.hangingIndent(plain, spaces(indent), text) }

func (p *Page) heading(text string) {
	p.newline()
	p.put(bold, text)
	p.newline()
}

// cell writes text in a column, or on a line of its own if it does not fit.
func (p *Page) cell(text string, size int) {
	if columns(text) >= size {
		p.put(plain, text)
		p.newline()
		text = ""
	}
	p.put(plain, pad(text, size))
}

func columns(message string) int { return utf8.RuneCountInString(text.Clean(message)) }

func spaces(n int) string { return strings.Repeat(" ", max(n, 0)) }

func pad(text string, size int) string { return text + spaces(size-columns(text)) }

func span(seconds float64) string { return text.Span(time.Duration(seconds * float64(time.Second))) }

// scale turns a stretch of time into the cells of a bar.
type scale struct {
	total float64
	cells int
}

func (s scale) cell(at float64) int {
	if s.total <= 0 {
		return 0
	}
	return int(min(max(at/s.total, 0), 1)*float64(s.cells) + 0.5)
}

func (s scale) ruler(end string) string { return pad("0s", s.cells-len(end)) + end }

// JSON writes a value for a program to read.
func JSON(out io.Writer, value any) error {
	var encoded, safe bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return fmt.Errorf("encode the output: %w", err)
	}
	// The encoder escapes only the ASCII controls, and a terminal acts on others too.
	for _, r := range encoded.String() {
		if r == '\n' || strconv.IsGraphic(r) {
			safe.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&safe, `\u%04x`, unit)
		}
	}
	_, err := safe.WriteTo(out)
	return err
}
