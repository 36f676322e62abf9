package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

const maxFileSize = 1 << 20

// lineError is a mistake in the file. Line 0 means that the place is unknown.
type lineError struct {
	line int
	text string
}

func (e lineError) Error() string { return e.text }

func lineErrorAt(node *yaml.Node, format string, args ...any) error {
	return lineError{node.Line, fmt.Sprintf(format, args...)}
}

func place(path string, line int) string {
	if line == 0 {
		return path
	}
	return path + ":" + strconv.Itoa(line)
}

func locate(path string, err error) error {
	at, _ := errors.AsType[lineError](err)
	return fmt.Errorf("%s: %w", place(path, at.line), err)
}

func readFile(path string) (layer, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("read the settings: %w", err)
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return nil, fmt.Errorf("read the settings: %w", err)
	}
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("%s: the file is over 1 MiB, too large to hold settings: check the path", path)
	}
	return parseFile(path, data)
}

// parseFile works on YAML's syntax tree, which knows line numbers, expands no
// alias, and keeps each value as it was typed.
func parseFile(path string, data []byte) (layer, error) {
	root, err := parseDocument(data)
	if err != nil {
		return salvage(path, data, locate(path, err))
	}
	const maxErrors = 10
	var errs []error
	found, seen := layer{}, map[string]int{}
	for i := 0; i+1 < len(root.Content); i += 2 {
		if len(errs) == maxErrors {
			// The rest goes unread, so this affects every setting.
			return found, errors.New(errors.Join(errs...).Error())
		}
		key, value := root.Content[i], root.Content[i+1]
		text, err := entryText(key, value)
		if first, repeated := seen[key.Value]; err == nil && repeated {
			err = lineErrorAt(key, "%s is already set on line %d: keep one of the two", key.Value, first)
		}
		seen[key.Value] = key.Line
		switch {
		case err != nil:
			errs = append(errs, about(locate(path, err), meantSettings(key.Value)...))
		case text != "":
			found[key.Value] = rawValue{text: text, source: FromFile, where: place(path, key.Line)}
		}
	}
	return found, errors.Join(errs...)
}

// parseDocument returns the file's one mapping, which is empty if the file is.
func parseDocument(data []byte) (*yaml.Node, error) {
	// YAML rejects a tab on a line that is otherwise blank or a comment.
	data = regexp.MustCompile(`(?m)^[ \t]+(#|\r?$)`).ReplaceAll(data, []byte("$1"))
	if json.Valid(bytes.TrimPrefix(data, []byte("\ufeff"))) {
		// JSON may escape a slash, which the YAML parser refuses.
		data = []byte(strings.NewReplacer(`\\`, `\\`, `\/`, `/`).Replace(string(data)))
	}
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		err := decoder.Decode(&document)
		switch {
		case errors.Is(err, io.EOF) && root == nil:
			return &yaml.Node{}, nil
		case errors.Is(err, io.EOF):
			return root, refuseAliases(root)
		case err != nil:
			return nil, explainSyntax(data, err)
		}
		switch top := document.Content[0]; {
		case top.Kind == yaml.ScalarNode && scalarText(top) == "":
		case root != nil:
			return nil, lineErrorAt(&document, "a second document starts here: remove the --- and keep the settings together")
		case top.Kind != yaml.MappingNode:
			return nil, lineErrorAt(top, "expected a key, a colon, a space and a value, as in window: 2m")
		default:
			root = top
		}
	}
}

func refuseAliases(node *yaml.Node) error {
	if node.Kind == yaml.AliasNode {
		return lineErrorAt(node, "YAML aliases are not supported: write the value out")
	}
	for _, child := range node.Content {
		if err := refuseAliases(child); err != nil {
			return err
		}
	}
	return nil
}

// explainSyntax looks for common typos and reports their line. The parser
// reports the line where it gave up, which is often a different one.
func explainSyntax(data []byte, err error) error {
	if !bytes.HasPrefix(bytes.TrimLeft(data, "\ufeff \t\r\n"), []byte("{")) {
		for _, typo := range []struct{ pattern, text string }{
			{`(?m)^ *\t`, "the line is indented with a tab: use spaces"},
			{`(?m)^[\w-]+(:\S| *=)`, "expected a colon and a plain space after the key, as in window: 2m"},
			{`(?m)^[ \w-]+: +\*`, `a value that starts with * needs quotes, as in "*"`},
			{"(?m)^```", "this is a Markdown fence: remove it"},
		} {
			if at := regexp.MustCompile(typo.pattern).FindIndex(data); at != nil {
				return lineError{1 + bytes.Count(data[:at[0]], []byte("\n")), typo.text}
			}
		}
	}
	parts := regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`).FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1])
	if strings.Contains(parts[2], "UTF-") || strings.Contains(parts[2], "control characters") {
		return lineError{line, "the file is not plain text: save it as UTF-8"}
	}
	return lineError{line, fmt.Sprintf("not valid YAML or JSON (%.100s): check the indentation, quotes and brackets near here", parts[2])}
}

// entryText returns a key's value in the form that its variable takes.
func entryText(key, value *yaml.Node) (string, error) {
	s, ok := settingNamed(key.Value)
	switch {
	case !ok:
		name, typo := closestSetting(key.Value)
		if typo {
			return "", lineErrorAt(key, "unknown key %q: did you mean %s?", keyWord(key.Value), name)
		}
		return "", lineErrorAt(key, "unknown key %q: the nearest is %s, and bowout config --help lists them all", keyWord(key.Value), name)
	case value.Kind == yaml.ScalarNode:
		return scalarText(value), nil
	case s.kind != kindRules:
		return "", lineErrorAt(key, "%s takes one value, not a list or a map", s.name)
	case value.Kind != yaml.SequenceNode:
		return "", lineErrorAt(key, "%s takes a list: start each item with a dash", s.name)
	}
	var items []string
	for _, item := range value.Content {
		text, err := itemText(s.name, item)
		if err != nil {
			return "", err
		}
		if text != "" {
			items = append(items, text)
		}
	}
	return strings.Join(items, ruleSeparator), nil
}

func itemText(name string, item *yaml.Node) (string, error) {
	switch {
	case item.Kind == yaml.ScalarNode:
		return scalarText(item), nil
	case item.Kind == yaml.MappingNode && name == tierRules:
		return tierRuleText(item)
	case name == tierRules:
		return "", lineErrorAt(item, "each of %s is a map of tier, namespace and selector", name)
	}
	return "", lineErrorAt(item, "each of %s is one line of text, as in - Ready=False,10m", name)
}

func scalarText(node *yaml.Node) string {
	if node.Tag == "!!null" {
		return ""
	}
	// YAML takes a selector such as !spare for a tag with no value.
	if node.Value == "" && !strings.HasPrefix(node.Tag, "!!") {
		return node.Tag
	}
	return strings.TrimSpace(node.Value)
}
