package config

import (
	"bytes"
	"errors"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// Mistakes is all that is wrong with the settings. The zero value is no mistake.
type Mistakes struct{ err error }

// Err lists every mistake, one a line. It is nil if there is none.
func (m Mistakes) Err() error { return m.err }

// Affect reports whether a setting may not have the value that was meant for it.
func (m Mistakes) Affect(name string) bool { return m.err != nil && affects(m.err, name) }

// AffectNode reports whether it is in doubt which cluster, or which Node, was meant.
func (m Mistakes) AffectNode() bool {
	return slices.ContainsFunc([]string{"kubeconfig", "node-name", "api-server"}, m.Affect)
}

// OnlyReboots reports whether there are mistakes, and all are in settings that nothing but a reboot's turn reads.
func (m Mistakes) OnlyReboots() bool { return m.err != nil && onlyReboots(m.err) }

func onlyReboots(err error) bool {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		return !slices.ContainsFunc(joined.Unwrap(), func(err error) bool { return !onlyReboots(err) })
	}
	known, _ := errors.AsType[mistake](err)
	other := func(name string) bool { return name != "" && !forReboots(name) }
	return slices.ContainsFunc(known.settings, forReboots) && !slices.ContainsFunc(known.settings, other)
}

func forReboots(name string) bool {
	return strings.HasPrefix(name, "reboot") || slices.Contains([]string{"time-zone", "max-unavailable", "parked-nodes"}, name)
}

// mistake is an error that affects only the named settings. Any other error affects all.
type mistake struct {
	error
	settings []string
}

func about(err error, settings ...string) error { return mistake{err, settings} }

func affects(err error, name string) bool {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		return slices.ContainsFunc(joined.Unwrap(), func(err error) bool { return affects(err, name) })
	}
	known, ok := errors.AsType[mistake](err)
	return !ok || slices.Contains(known.settings, name)
}

// meantSettings is the setting that a key names or misspells, if there is one.
func meantSettings(key string) []string {
	if _, ok := settingNamed(key); ok {
		return []string{key}
	}
	if name, typo := closestSetting(key); typo {
		return []string{name}
	}
	if forReboots(key) { // such as kured's reboot-days
		return []string{"reboots"}
	}
	return nil
}

// salvage reads what it can of a file that does not parse: each line that sets one value
// when read alone. The syntax error affects every setting that any other line begins with,
// and a setting whose value may go on in the next line.
func salvage(path string, data []byte, syntax error) (layer, error) {
	const mostLines = 1000
	lines := bytes.Split(bytes.TrimPrefix(data, []byte("\ufeff")), []byte("\n"))
	if !utf8.Valid(data) || bytes.ContainsRune(data, 0) || len(lines) > mostLines {
		return nil, syntax
	}
	found, last := layer{}, ""
	var doubted []string
	keys := regexp.MustCompile(`(?:^|[{,])[\s"']*([\w-]+)`)
	for i, line := range lines {
		text := bytes.TrimSpace(line)
		if len(text) == 0 || text[0] == '#' {
			continue
		}
		indented := line[0] == ' ' || line[0] == '\t'
		if name, value := loneSetting(line); name != "" && !indented && found[name].text == "" {
			found[name], last = rawValue{text: value, source: FromFile, where: place(path, i+1)}, name
			continue
		}
		before := len(doubted)
		for _, key := range keys.FindAllSubmatch(line, mostLines) {
			doubted = append(doubted, meantSettings(string(key[1]))...)
		}
		if indented && len(doubted) == before {
			doubted = append(doubted, last)
		}
		last = ""
	}
	return found, about(syntax, doubted...)
}

// loneSetting returns the one setting that a line gives a value, or no name.
func loneSetting(line []byte) (name, value string) {
	root, err := parseDocument(line)
	if err != nil || len(root.Content) != 2 {
		return "", ""
	}
	if value, err = entryText(root.Content[0], root.Content[1]); err != nil || value == "" {
		return "", ""
	}
	return root.Content[0].Value, value
}
