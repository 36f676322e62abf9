//go:build lab

package packaging_test

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/yaml"

	"bowout/test/lab/provision"
)

var regenerate = flag.Bool("regenerate", false, "rewrite the plain manifests") //nolint:gochecknoglobals // Flags are parsed before any test runs.

func render(t *testing.T, args ...string) (string, error) {
	t.Helper()
	cache, err := provision.Open()
	require(t, err)
	helm, err := cache.Helm(t.Context())
	require(t, err)
	args = append([]string{"template", "--namespace=kube-system", "--kube-version=1.30.0"}, args...)
	out, err := exec.CommandContext(t.Context(), helm, args...).CombinedOutput()
	return string(out), err
}

func renderDaemonSet(t *testing.T, args ...string) (set appsv1.DaemonSet) {
	t.Helper()
	text, err := render(t, append(args, "--show-only=templates/daemonset.yaml")...)
	if err != nil {
		t.Fatal(text)
	}
	require(t, yaml.UnmarshalStrict([]byte(text), &set))
	return set
}

const generatedHeader = "# Generated from packaging/chart by make manifests. Edit the chart.\n"

// plain renders the chart without blank lines, in which Helm's versions differ.
func plain(t *testing.T, args ...string) string {
	t.Helper()
	text, err := render(t, args...)
	if err != nil {
		t.Fatal(text)
	}
	return regexp.MustCompile(`(?m)^(# Source:.*)?\n`).ReplaceAllString(text, "")
}

func TestThePlainManifestsAreRenderingsOfTheChart(t *testing.T) {
	for name, args := range map[string][]string{
		"bowout.yaml":        {"bowout", "chart"},
		"bowout-in-pod.yaml": {"bowout", "chart", "--set=inPod=true"},
		"seal-policy.yaml":   {"bowout", "chart", "--show-only=templates/seal-policy.yaml"},
		"unit-rbac.yaml":     {"bowout-unit", "chart", "--set=agents=unit,sealPolicy=false"},
	} {
		generated(t, filepath.Join("kubernetes", name), generatedHeader+plain(t, args...))
	}
}

// generated holds a file to what make manifests would write there.
func generated(t *testing.T, path, want string) {
	t.Helper()
	if *regenerate {
		require(t, os.WriteFile(path, []byte(want), 0o644))
	}
	if diff := cmp.Diff(want, contents(t, path)); diff != "" {
		t.Errorf("%s is out of date: run make manifests (-want +got):\n%s", path, diff)
	}
}

// A chart can read only its own files.
func TestThePlainManifestsAlertsAreCopiedIntoTheChart(t *testing.T) {
	generated(t, "chart/files/alerts.yaml", "# Copied from packaging/alerts.yaml by make manifests. Edit that file.\n"+contents(t, "alerts.yaml"))
}

func TestThePlainManifestsAreWhatTheBinaryPrints(t *testing.T) {
	seal := plain(t, "bowout", "chart", "--show-only=templates/seal-policy.yaml")
	reads := plain(t, "bowout-unit", "chart", "--set=agents=unit", "--show-only=templates/kubelet-rbac.yaml")
	generated(t, "../cmd/bowout/manifest.yaml", generatedHeader+seal+reads)
}

func TestTheChartsSettingsReachTheAgentUnchanged(t *testing.T) {
	values := filepath.Join(t.TempDir(), "values.yaml")
	require(t, os.WriteFile(values, []byte(`
apiServer: https://192.0.2.1:6443
metrics: {host: 0.0.0.0, port: 9000}
settings:
  window: 1m30s
  manage-logind: false
  condition-slots: 3
  conditions: [KernelDeadlock, "Ready=False,10m"]
  tier-rules:
    - "skip:lab:app in (a, b)"
    - {tier: wait, namespace: batch}
    - {tier: network, budgets: ignore, selector: app=vip}
    - {budgets: always, namespace: db}
`), 0o644))
	pod := renderDaemonSet(t, "bowout", "chart", "--set=inPod=true", "--values", values).Spec.Template.Spec
	environ := environOf(pod.Containers[0])
	c := loadSettings(t, "", environ...)
	if c.APIServer != "https://192.0.2.1:6443" || c.MetricsAddress != "0.0.0.0:9000" || c.Window.Seconds() != 90 || c.ManageLogind ||
		c.ConditionSlots != 3 || len(c.Conditions) != 2 || len(c.Policy.Rules) != 4 ||
		c.Policy.Rules[1].Budgets != "" || c.Policy.Rules[2].Budgets != "ignore" || c.Policy.Rules[3].Budgets != "always" ||
		!c.Policy.Rules[1].Matches("batch", nil) || !c.Policy.Rules[2].Matches("any", map[string]string{"app": "vip"}) {
		t.Errorf("%q gave %+v", environ, c)
	}
	for _, volume := range pod.Volumes {
		if strings.Contains(volume.HostPath.Path, "kubelet") {
			t.Errorf("%s is mounted although the address was given", volume.HostPath.Path)
		}
	}
}

func TestTheChartGrantsPatchOnPodsOnlyForASurge(t *testing.T) {
	for value, granted := range map[string]bool{"surge=true": true, "surge=true,agents=unit": true, "settings.handover=10s": false, "agents=unit": false} {
		if text, err := render(t, "bowout", "chart", "--set", value); err != nil || strings.Contains(text, "resources: [pods]\n    verbs: [patch]") != granted {
			t.Errorf("with %s: %v\n%s", value, err, text)
		}
	}
}

func TestTheChartFollowsADistribution(t *testing.T) {
	const path = "/etc/kubernetes/kubelet/kubeconfig"
	pod := renderDaemonSet(t, "bowout", "chart", "--set=seLinuxType=super_t,kubeletKubeconfig="+path).Spec.Template.Spec
	label, mounted := pod.Containers[0].SecurityContext.SELinuxOptions.Type, pod.Volumes[len(pod.Volumes)-1].HostPath.Path
	if label != "super_t" || mounted != path {
		t.Errorf("the SELinux type is %s, and %s is mounted", label, mounted)
	}
	for value, granted := range map[string]bool{"openShiftSCC=true": true, "openShiftSCC=false": false} {
		if text, err := render(t, "bowout", "chart", "--set", value); err != nil || strings.Contains(text, "resourceNames: [privileged]") != granted {
			t.Errorf("--set %s: got %v and %s", value, err, text)
		}
	}
}

func TestThePodGetsTheRuntimesSocketOnlyIfAValueAsks(t *testing.T) {
	for socket, asked := range map[string]bool{"": false, "/run/crio/crio.sock": true} {
		text, err := yaml.Marshal(renderDaemonSet(t, "bowout", "chart", "--set=inPod=true,runtimeSocket="+socket))
		require(t, err)
		for _, part := range []string{"path: /run/crio\n", "mountPath: /run/runtime\n", "value: /run/runtime/crio.sock\n", "name: runtime\n"} {
			if strings.Contains(string(text), part) != asked {
				t.Errorf("runtimeSocket=%s: %q is there: %t", socket, part, !asked)
			}
		}
	}
}

func TestThePodSeesTheHostsRootOnlyIfAValueAsks(t *testing.T) {
	for value, asked := range map[string]bool{"false": false, "true": true} {
		text, err := yaml.Marshal(renderDaemonSet(t, "bowout", "chart", "--set=inPod=true,settings.reboots=when-needed,hooks="+value))
		require(t, err)
		for part, want := range map[string]bool{"path: /\n": asked, "mountPath: /host\n": asked, "sentinel-0": !asked, "BOWOUT_HOST_ROOT": true} {
			if strings.Contains(string(text), part) != want {
				t.Errorf("hooks=%s: %q is there: %t", value, part, !want)
			}
		}
	}
}

func TestTheChartRefusesABadValueByName(t *testing.T) {
	for value, name := range map[string]string{
		"settings.windoe=1m":               "windoe",
		"settings.window=90":               "window",
		"settings.budgets=never":           "budgets",
		"settings.webhook-url=https://a.b": "webhook-url",
		"settings.tier-rules[0].tier=wait": "tier-rules",
		"apiServer=192.0.2.1":              "apiServer",
		"runtimeSocket=containerd.sock":    "runtimeSocket",
		"settings.reboots=yes":             "reboots",
		"settings.reboots=true":            "reboots",
		"settings.reboot-window=Sat":       "reboot-window",
		"settings.max-unavailable=0":       "max-unavailable",
		"settings.host-root=/":             "host-root",
		"settings.reboots=when-needed,settings.reboot-sentinel=reboot-me": "not an absolute path",
		"extraEnv[0].name=BOWOUT_WINDOE":                                  "under settings",
		"tolerations[0].kee=a":                                            "kee",
		"podMonitor.enable=true":                                          "enable",
		"podMonitor.enabled=true,agents=unit":                             "a unit has no pod",
		"hookScripts.befor.a=b":                                           "befor",
		"hookScripts.before.a/b=c":                                        "a/b",
		"hookScripts.before.a=b,inPod=true":                               "hookScripts needs",
		"sealpolicy=false":                                                "sealpolicy",
	} {
		if text, err := render(t, "bowout", "chart", "--set", value); err == nil || !strings.Contains(text, name) {
			t.Errorf("--set %s: got %v and %.200q", value, err, text)
		}
	}
}
