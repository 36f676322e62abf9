package config

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"bowout/test/golden"
)

const manual = "../../docs/reference/settings.md"

func table() string {
	code := func(words ...string) string {
		if words[0] == "" {
			return ""
		}
		return "`" + strings.Join(words, "`, `") + "`"
	}
	var out strings.Builder
	out.WriteString("| Setting | Default | Values | Meaning |\n|---|---|---|---|\n")
	for _, s := range settings() {
		values := string(s.kind)
		switch s.kind {
		case kindChoice:
			values = code(s.choices...)
		case kindSwitch:
			values = code("true", "false")
		default:
			if len(s.choices) > 0 {
				values += ", " + code(s.choices...)
			}
		}
		fmt.Fprintf(&out, "| `%s` | %s | %s | %s |\n", s.name, code(s.defaultText), values, s.help)
	}
	return out.String()
}

func TestTheManualListsEverySettingAndItsExamplesAreValid(t *testing.T) {
	golden.InPage(t, manual, "settings", table())
	page, err := os.ReadFile(manual)
	if err != nil {
		t.Fatal(err)
	}
	for _, example := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		input{file: example[1]}.mustLoad(t)
	}
}
