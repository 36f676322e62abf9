package config

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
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
	data, err := os.ReadFile(manual)
	if err != nil {
		t.Fatal(err)
	}
	want := regexp.MustCompile(`(?s)(<!-- table: .*? -->\n).*(<!-- end of table)`).ReplaceAllString(string(data), "${1}"+table()+"${2}")
	if os.Getenv("GOLDEN") == "update" {
		data = []byte(want)
		if err := os.WriteFile(manual, data, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff(want, string(data)); diff != "" || !strings.Contains(want, table()) {
		t.Errorf("%s is out of date; GOLDEN=update rewrites its table:\n%s", manual, diff)
	}
	for _, example := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(want, -1) {
		input{file: example[1]}.mustLoad(t)
	}
}
