package packaging_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/spf13/pflag"

	"bowout/agent/config"
)

func require(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contents(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	require(t, err)
	return string(text)
}

func loadSettings(t *testing.T, file string, environ ...string) config.Config {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config.yaml")
	require(t, os.WriteFile(path, []byte(file), 0o644))
	c, err := config.Load(pflag.NewFlagSet("", pflag.ContinueOnError), append(environ, "BOWOUT_CONFIG="+path))
	require(t, err)
	return c
}

func settingValues(c config.Config) map[string]config.Value {
	values := map[string]config.Value{}
	for _, v := range c.Values {
		values[v.Name] = v
	}
	return values
}

func TestTheExampleConfigShowsEverySettingAndTheTrueDefaults(t *testing.T) {
	text := contents(t, "config.example.yaml")
	defaults := settingValues(loadSettings(t, text))
	shown := settingValues(loadSettings(t, regexp.MustCompile(`(?m)^#([a-z])`).ReplaceAllString(text, "$1")))
	examples := []string{"kubeconfig", "node-name", "api-server", "tier-rules", "runtime-socket", "metadata-url", "notice-leads", "conditions", "webhook-url",
		"reboot-windows", "parked-nodes"}
	for name, fallback := range defaults {
		switch got := shown[name]; {
		case fallback.Source != config.FromDefault:
			t.Errorf("%s is not commented out", name)
		case got.Source != config.FromFile:
			t.Errorf("%s is missing", name)
		case got.Value != fallback.Value && !slices.Contains(examples, name):
			t.Errorf("%s is shown as %q, and its default is %q", name, got.Value, fallback.Value)
		}
	}
}
