package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/spf13/pflag"

	"bowout/agent/engine/cause"
	"bowout/agent/engine/plan"
	"bowout/agent/engine/turn"
	"bowout/agent/model"
)

type input struct {
	file  string
	env   []string
	flags []string
}

func (in input) load(t *testing.T) (Config, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(path, []byte(in.file), 0o600); err != nil {
		t.Fatal(err)
	}
	flags := pflag.NewFlagSet("test", pflag.ContinueOnError)
	AddFlags(flags)
	if err := flags.Parse(in.flags); err != nil {
		t.Fatal(err)
	}
	return load(flags, in.env, path)
}

func (in input) mustLoad(t *testing.T) Config {
	t.Helper()
	cfg, err := in.load(t)
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func sample(tb testing.TB) string {
	tb.Helper()
	data, err := os.ReadFile("testdata/v1.yaml")
	if err != nil {
		tb.Fatal(err)
	}
	return string(data)
}

func texts(cfg Config) map[string]string {
	values := map[string]string{}
	for _, v := range cfg.Values {
		values[v.Name] = v.Value
	}
	return values
}

func sameSettings() cmp.Options {
	return cmp.Options{
		cmpopts.IgnoreFields(plan.Rule{}, "Matches"),
		cmp.Transformer("text", (*time.Location).String), cmp.Transformer("text", model.Limit.String),
	}
}

func TestTheFirstReleasesFileIsStillRead(t *testing.T) {
	want := Config{
		Kubeconfig: "/etc/kubernetes/kubelet.conf", NodeName: "worker-1.example.internal", APIServer: "https://10.0.0.10:6443",
		Window: 90 * time.Second, ClearDeadPods: true,
		Policy: plan.Policy{
			Budgets: model.Always, InPlace: plan.InPlaceAuto, Unmanaged: plan.SkipPods, EmptyDir: plan.SkipPods, EvictControlPlaneNetwork: true,
			Handover: plan.LongestPause, AutoHandover: true, Settle: 5 * time.Second, MinHold: 20 * time.Second, Rules: []plan.Rule{{TierOverride: "skip"}, {TierOverride: "network"}},
		},
		Cloud: "aws", MetadataURL: "http://127.0.0.1:1338", AWSRebalance: true, ConditionSlots: 2,
		Conditions: []cause.ConditionRule{{Type: "KernelDeadlock", Status: "True"}, {Type: "Ready", Status: "False", For: 10 * time.Minute}},
		LogLevel:   "debug", LogFormat: "json", WebhookURL: "https://hooks.example.com/services/s3cret", WebhookFormat: "slack",
		StateDir: "/srv/bowout", RunDir: "/run/other",
		HostRoot: "/", HooksDir: "/etc/bowout/hooks.d", HookTimeout: time.Minute,
		Reboots: turn.Settings{
			Mode: turn.Off, Sentinels: []string{"/run/reboot-required", "/run/reboot-needed"},
			Schedule: turn.Schedule{Zone: time.UTC}, Timeout: 30 * time.Minute, Soak: time.Minute,
		},
	}
	got := input{file: sample(t)}.mustLoad(t)
	if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(Config{}, "Listing"), sameSettings()); diff != "" {
		t.Error(diff)
	}
}

func TestEverySettingIsAlsoAFlagAndAVariable(t *testing.T) {
	want := input{file: sample(t)}.mustLoad(t)
	var byFlag, byVariable input
	for name, text := range texts(want) {
		if name == "webhook-url" {
			text = want.WebhookURL
		}
		byFlag.flags = append(byFlag.flags, "--"+name+"="+text)
		byVariable.env = append(byVariable.env, variable(name)+"="+text)
	}
	for _, in := range []input{byFlag, byVariable} {
		diff := cmp.Diff(want, in.mustLoad(t), cmpopts.IgnoreFields(Listing{}, "File"),
			cmpopts.IgnoreFields(Value{}, "Source", "Where"), sameSettings())
		if diff != "" {
			t.Error(diff)
		}
	}
}

func TestAFlagBeatsAVariableWhichBeatsTheFile(t *testing.T) {
	cfg := input{
		file:  "window: 10s\nsettle: 1s\nmin-hold: 1s\n",
		env:   []string{"BOWOUT_WINDOW=20s", "BOWOUT_SETTLE=2s", "BOWOUT_MIN_HOLD="},
		flags: []string{"--window=30s"},
	}.mustLoad(t)
	got := map[string]Value{}
	for _, v := range cfg.Values {
		got[v.Name] = v
	}
	for _, want := range []Value{
		{"window", "30s", FromFlag, "--window"},
		{"settle", "2s", FromEnvironment, "BOWOUT_SETTLE"},
		{"min-hold", "1s", FromFile, cfg.File + ":3"},
		{"budgets", "until-deadline", FromDefault, ""},
	} {
		if got[want.Name] != want {
			t.Errorf("got %+v, want %+v", got[want.Name], want)
		}
	}
}

func TestOnlyTheDefaultFileMayBeMissing(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "none.yaml")
	cfg, err := load(pflag.NewFlagSet("test", pflag.ContinueOnError), nil, missing)
	if err != nil || cfg.File != "" || cfg.Window != 2*time.Minute || !cfg.ManageLogind {
		t.Errorf("got %+v, %v; want the defaults", cfg, err)
	}
	for _, in := range []input{{flags: []string{"--config", missing}}, {env: []string{"BOWOUT_CONFIG=" + missing}}} {
		if _, err := in.load(t); err == nil || !strings.Contains(err.Error(), missing) {
			t.Errorf("%+v: got %v, want an error that names the file", in, err)
		}
	}
}

func TestAFileAsPeopleSaveItReadsLikeACleanOne(t *testing.T) {
	const clean = "window: 90s\nconditions:\n  - A\n  - B=False,1m\n"
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(clean)) {
		wide = append(wide, byte(unit&0xff), byte(unit>>8))
	}
	want := texts(input{file: clean}.mustLoad(t))
	for name, file := range map[string]string{
		"CRLF":               strings.ReplaceAll(clean, "\n", "\r\n"),
		"byte-order mark":    "\ufeff" + clean,
		"UTF-16":             string(wide),
		"comments":           "# settings\n\t# more\n" + strings.ReplaceAll(clean, "\n", " # why\n"),
		"document marks":     "---\n" + clean + "---\n",
		"trailing blanks":    strings.ReplaceAll(clean, "\n", " \t\n") + "\t\n\n",
		"no final newline":   strings.TrimSpace(clean),
		"keys with no value": clean + "tier-rules:\nsettle: ''\n",
		"one-line list":      "window: '90s'\nconditions: A; B=False,1m",
		"JSON":               `{"window":"90s","conditions":["A","B=False,1m"]}`,
		"JSON with tabs":     "\ufeff{\r\n\t\"window\": \"90s\",\r\n\t\"conditions\": [\"A\", \"B=False,1m\"]\r\n}\r\n",
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(want, texts(input{file: file}.mustLoad(t))); diff != "" {
				t.Error(diff)
			}
		})
	}
	for _, empty := range []string{"", "\n", "---\n", "# nothing\n", "\ufeff", "{}"} {
		if got := (input{file: empty}).mustLoad(t).Window; got != 2*time.Minute {
			t.Errorf("%q: window is %s, want the default", empty, got)
		}
	}
}

func TestJSONMayEscapeItsSlashes(t *testing.T) {
	if got := (input{file: `{"kubeconfig": "\/etc\\/k"}`}).mustLoad(t).Kubeconfig; got != `/etc\/k` {
		t.Errorf("the path is %s", got)
	}
}

func TestBadInputNamesThePlaceAndTheFix(t *testing.T) {
	bomb := []string{"a: &a [x,x,x,x,x,x,x,x,x]"}
	for c := 'b'; c <= 'z'; c++ {
		bomb = append(bomb, string(c)+": &"+string(c)+" ["+strings.Repeat("*"+string(c-1)+",", 9)+"]")
	}
	for want, in := range map[string]input{
		":2: the line is indented with a tab: use spaces": {file: "conditions:\n\t- A\n"},
		":3: window is already set on line 1":             {file: "window: 1m\nsettle: 1s\nwindow: 2m\n"},
		"metadata-url: the URL has a query":               {file: "metadata-url: http://127.0.0.1:1/?a=b\n"},
		":1: window: 120 has no unit: write 120s":         {file: "window: 120\n"},
		`:1: unknown key "widnow": did you mean window?`:  {file: "widnow: 1m\n"},
		`"nodeName": did you mean node-name?`:             {file: "nodeName: a\n"},
		`"webhook": the nearest is webhook-url`:           {file: "webhook: a\n"},
		"over 1 MiB":                                      {file: strings.Repeat("#\n", maxFileSize)},
		":2: YAML aliases are not supported":              {file: strings.Join(bomb, "\n")},
		":1: expected a key, a colon, a space":            {file: "window=2m\n"},
		":2: expected a colon and a plain space":          {file: "settle: 1s\nwindow:2m\ncloud: aws\n"},
		":2: a second document":                           {file: "window: 1m\n---\nsettle: 1s\n"},
		"save it as UTF-8":                                {file: "# caf\xe9 au lait\n"},
		":1: window takes one value":                      {file: "window: [1m]\n"},
		":1: tier-rules takes a list":                     {file: "tier-rules:\n  tier: skip\n"},
		`:3: a rule has no key "labels"`:                  {file: "tier-rules:\n- tier: skip\n  labels: a=b\n"},
		":3: selector takes one value":                    {file: "tier-rules:\n- tier: skip\n  selector: {app: db}\n"},
		":3: a value that starts with * needs quotes":     {file: "tier-rules:\n- tier: skip\n  namespace: *\n"},
		"it would put every pod in skip":                  {flags: []string{"--tier-rules=skip"}},
		"or use the setting budgets":                      {flags: []string{"--tier-rules=budgets=always"}},
		`budgets: "never" is not until-deadline`:          {file: "tier-rules:\n- budgets: never\n  namespace: db\n"},
		"says too much":                                   {flags: []string{"--tier-rules=skip,wait:db"}},
		`"last" is not a tier`:                            {flags: []string{"--tier-rules=last:db"}},
		`"app=db" is not a namespace`:                     {flags: []string{"--tier-rules=skip:app=db"}},
		"is not a label selector":                         {flags: []string{"--tier-rules=skip:*:a in b"}},
		"use until-deadline, always or ignore":            {flags: []string{"--budgets=never"}},
		"--window: 1s leaves the pods no time":            {flags: []string{"--window=1s"}},
		"--settle: -1s is out of range":                   {flags: []string{"--settle=-1s"}},
		"write HOST:PORT":                                 {flags: []string{"--metrics-address=9751"}},
		"use a whole number from 1":                       {flags: []string{"--condition-slots=0"}},
		"is not an absolute path":                         {flags: []string{"--state-dir=state"}},
		"is not a Node's name":                            {flags: []string{"--node-name=Worker-1"}},
		`BOWOUT_MANAGE_LOGIND: "maybe" is not allowed`:    {env: []string{"BOWOUT_MANAGE_LOGIND=maybe"}},
		"did you mean BOWOUT_WINDOW?":                     {env: []string{"BOWOUT_WINDOWS=1m"}},
		`:1: window: "soon" is not a duration`:            {file: "window: soon\n", flags: []string{"--window=1m"}},
	} {
		if _, err := in.load(t); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v\nwant %s", err, want)
		}
	}
}

func TestEveryFaultIsListedAtOnce(t *testing.T) {
	_, err := input{file: "window: 5\nclod: aws\n", flags: []string{"--budgets=x"}}.load(t)
	if err == nil || strings.Count(err.Error(), "\n") != 2 {
		t.Errorf("got %v, want three faults", err)
	}
}

func TestSecretsAppearInNoErrorOrListing(t *testing.T) {
	for _, in := range []input{
		{flags: []string{"--webhook-url=htps://example.com/s3cret"}},
		{flags: []string{"--webhook-url=https://example.com/%zz/s3cret"}},
		{flags: []string{"--api-server=https://admin:s3cret@example.com"}},
		{flags: []string{"--kubeconfig=https://example.com/s3cret"}},
		{env: []string{"BOWOUT_WEBHOOK_URI=https://example.com/s3cret"}},
		{file: "webhook-url:https://example.com/s3cret"},
		{file: "{webhook-url:https://example.com/s3cret}"},
		{file: "window: 2m\n  webhook-url:https://example.com/s3cret"},
		{file: "webhook-format: https://example.com/s3cret"},
	} {
		if _, err := in.load(t); err == nil || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%+v: got %v, want an error without the secret", in, err)
		}
	}
	if got := texts(input{file: sample(t)}.mustLoad(t))["webhook-url"]; got != "(secret)" {
		t.Errorf("the webhook is listed as %q", got)
	}
}

func TestOtherProgramsVariablesDoNotStopTheAgent(t *testing.T) {
	cfg := input{env: []string{
		"BOWOUT_SERVICE_HOST=10.0.0.1", "BOWOUT_SERVICE_PORT_METRICS=9751", "BOWOUT_PORT=tcp://10.0.0.1:9751",
		"BOWOUT_PORT_9751_TCP_ADDR=10.0.0.1", "BOWOUT_METRICS_PORT=tcp://10.0.0.2:9751", "BOWOUT_VERSION=1.0", "PATH=/bin",
	}}.mustLoad(t)
	if len(cfg.Warnings) != 1 || !strings.Contains(cfg.Warnings[0], "BOWOUT_VERSION") {
		t.Errorf("got %q, want one warning, about BOWOUT_VERSION", cfg.Warnings)
	}
}

func TestTierRulesMatchByNamespaceAndSelector(t *testing.T) {
	rules := input{flags: []string{"--tier-rules=skip:db", "--tier-rules=wait:*:app=a", "--tier-rules=network:db:app in (a,b)"}}.mustLoad(t).Policy.Rules
	for _, pod := range []struct {
		namespace, app string
		want           [3]bool
	}{{"db", "a", [3]bool{true, true, true}}, {"db", "c", [3]bool{true, false, false}}, {"web", "a", [3]bool{false, true, false}}} {
		for i, want := range pod.want {
			if got := rules[i].Matches(pod.namespace, map[string]string{"app": pod.app}); got != want {
				t.Errorf("rule %d on %s/%s: got %t", i, pod.namespace, pod.app, got)
			}
		}
	}
}

func TestTierRulesCanSayBudgetsWithOrWithoutATier(t *testing.T) {
	for name, in := range map[string]input{
		"flag": {flags: []string{"--tier-rules=budgets=always:db; app-support, budgets=ignore:*:app=a; skip:db"}},
		"file": {file: "tier-rules:\n- {budgets: always, namespace: db}\n- {tier: app-support, budgets: ignore, selector: app=a}\n- {tier: skip, namespace: db}\n"},
	} {
		var got []string
		for _, rule := range in.mustLoad(t).Policy.Rules {
			got = append(got, string(rule.TierOverride)+"/"+string(rule.Budgets))
		}
		if strings.Join(got, " ") != "/always app-support/ignore skip/" {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func FuzzAnyFileGivesValidSettingsOrAPrintableError(f *testing.F) {
	for _, seed := range []string{sample(f), `{"window":"1m"}`, "a: &a [*a]", "? [a]\n: b", "--- \n...\n", "cloud: \"\\e[2J\""} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		found, err := parseFile("config.yaml", data)
		var cfg Config
		if err == nil {
			cfg, err = resolve(found)
		}
		switch {
		case err != nil && (!strings.HasPrefix(err.Error(), "config.yaml") || strings.ContainsAny(err.Error(), "\x1b\r\x00")):
			t.Errorf("the error names no place or is not printable: %q", err)
		case err == nil && (cfg.Window < minWindow || cfg.ConditionSlots < 1 || !filepath.IsAbs(cfg.StateDir)):
			t.Errorf("accepted %+v", cfg)
		}
	})
}

func TestTheRuntimesSocketMayBeWrittenAsTheKubeletHasIt(t *testing.T) {
	if got := (input{file: "runtime-socket: unix:///run/crio/crio.sock"}).mustLoad(t).RuntimeSocket; got != "/run/crio/crio.sock" {
		t.Errorf("got %q", got)
	}
	for _, bad := range []string{"tcp://192.0.2.1:80", "crio.sock", "unix://"} {
		if path, err := parseSocket(bad); err == nil {
			t.Errorf("%s was taken for %s", bad, path)
		}
	}
}

func TestAHookCanRunBowoutWithNoWarningAboutItsVariables(t *testing.T) {
	_, warnings, err := readEnvironment([]string{
		"BOWOUT_CAUSE=reboot", "BOWOUT_CAUSE_DETAIL=x", "BOWOUT_DEADLINE=x", "BOWOUT_HOOK_POINT=check", "BOWOUT_HOOK_SECONDS=60",
	})
	if len(warnings) > 0 || err != nil {
		t.Errorf("the warnings are %q, and the error is %v", warnings, err)
	}
}

func TestHandoverAndMinHoldTakeAutoOrADuration(t *testing.T) {
	for text, want := range map[string]plan.Policy{
		"Auto": {Handover: 20 * time.Second, MinHold: 20 * time.Second, AutoHandover: true, AutoMinHold: true},
		"0s":   {},
		"7s":   {Handover: 7 * time.Second, MinHold: 7 * time.Second},
		"45s":  {Handover: 20 * time.Second, MinHold: 45 * time.Second},
	} {
		got := input{file: "handover: " + text + "\nmin-hold: " + text}.mustLoad(t).Policy
		if got.Handover != want.Handover || got.MinHold != want.MinHold || got.AutoHandover != want.AutoHandover || got.AutoMinHold != want.AutoMinHold {
			t.Errorf("%s: got %+v", text, got)
		}
	}
}
