//go:build lab

package packaging_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

const monitoring = "--set=podMonitor.enabled=true,prometheusRule.enabled=true,grafanaDashboard.enabled=true"

type object struct {
	Kind     string
	Metadata metav1.ObjectMeta
	Spec     json.RawMessage
	Data     map[string]string
	Rules    []rbacv1.PolicyRule
	RoleRef  rbacv1.RoleRef
	Subjects []rbacv1.Subject
}

func renderObjects(t *testing.T, args ...string) []object {
	t.Helper()
	return parseObjects(t, plain(t, append([]string{"bowout", "chart"}, args...)...))
}

func parseObjects(t *testing.T, text string) (objects []object) {
	t.Helper()
	for _, document := range strings.Split("\n"+text, "\n---\n")[1:] {
		var o object
		require(t, yaml.Unmarshal([]byte(document), &o))
		objects = append(objects, o)
	}
	return objects
}

func valuesFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "values.yaml")
	require(t, os.WriteFile(path, []byte(text), 0o644))
	return "--values=" + path
}

func environOf(container corev1.Container) (environ []string) {
	for _, variable := range container.Env {
		environ = append(environ, variable.Name+"="+variable.Value)
	}
	return environ
}

func TestTheChartsMonitoringReachesThePodAndShipsItsFilesUnchanged(t *testing.T) {
	byKind := map[string]object{}
	for _, o := range renderObjects(t, monitoring) {
		byKind[o.Kind] = o
	}
	alerts, err := yaml.YAMLToJSON([]byte(contents(t, "alerts.yaml")))
	require(t, err)
	if diff := cmp.Diff(string(alerts), string(byKind["PrometheusRule"].Spec)); diff != "" {
		t.Errorf("(-alerts.yaml +PrometheusRule):\n%s", diff)
	}
	if board := byKind["ConfigMap"]; board.Metadata.Labels["grafana_dashboard"] != "1" ||
		strings.TrimSpace(board.Data["bowout.json"]) != strings.TrimSpace(contents(t, "chart/files/dashboard.json")) {
		t.Errorf("the dashboard is %.300v", board)
	}
	var monitor struct {
		Selector            metav1.LabelSelector
		PodMetricsEndpoints []struct{ Port string }
	}
	require(t, json.Unmarshal(byKind["PodMonitor"].Spec, &monitor))
	set := renderDaemonSet(t, "bowout", "chart", monitoring)
	container := set.Spec.Template.Spec.Containers[0]
	if !cmp.Equal(&monitor.Selector, set.Spec.Selector) || container.Ports[0].Name != monitor.PodMetricsEndpoints[0].Port ||
		container.Ports[0].ContainerPort != 9751 || loadSettings(t, "", environOf(container)...).MetricsAddress != "0.0.0.0:9751" {
		t.Errorf("%+v does not reach %+v", monitor, container)
	}
}

func TestCommonLabelsGoOnEveryObjectAndLeaveTheSelectorAlone(t *testing.T) {
	values := valuesFile(t, `
commonLabels: {team: infra}
podLabels: {cost: low, app.kubernetes.io/name: other}
settings: {conditions: KernelDeadlock}
openShiftSCC: true
readDeployments: true
`)
	for _, o := range slices.Concat(renderObjects(t, values, monitoring, "--set=hookScripts.after.a=b"), renderObjects(t, values, "--set=inPod=true"), renderObjects(t, values, "--set=agents=unit")) {
		if o.Metadata.Labels["team"] != "infra" {
			t.Errorf("%s %s has the labels %v", o.Kind, o.Metadata.Name, o.Metadata.Labels)
		}
	}
	spec := renderDaemonSet(t, "bowout", "chart", values).Spec
	if labels := spec.Template.Labels; len(spec.Selector.MatchLabels) != 2 || labels["cost"] != "low" || labels["team"] != "infra" || labels["app.kubernetes.io/name"] != "bowout" {
		t.Errorf("%v selects %v", spec.Selector, labels)
	}
}

func TestThePodTakesTolerationsAPriorityClassAndVariables(t *testing.T) {
	pod := renderDaemonSet(t, "bowout", "chart", valuesFile(t, `
tolerations: [{key: gpu, operator: Exists}]
priorityClassName: high
extraEnv: [{name: HTTPS_PROXY, value: "http://127.0.0.1:3128"}]
`)).Spec.Template.Spec
	want := []corev1.Toleration{{Key: "gpu", Operator: "Exists"}, {Key: "bowout.dev/draining", Operator: "Exists"}}
	if !cmp.Equal(pod.Tolerations, want) || pod.PriorityClassName != "high" || !slices.Contains(environOf(pod.Containers[0]), "HTTPS_PROXY=http://127.0.0.1:3128") {
		t.Errorf("got %+v", pod)
	}
}

// helm upgrade --reuse-values leaves out the values that an older chart lacked.
func TestValuesThatAreUnsetLeaveThePodAsItWas(t *testing.T) {
	var unset []string
	for _, name := range []string{"podMonitor", "prometheusRule", "grafanaDashboard", "tolerations", "priorityClassName", "commonLabels", "podLabels", "extraEnv", "inPod", "hookScripts", "readDeployments"} {
		unset = append(unset, name+"=null")
	}
	if diff := cmp.Diff(plain(t, "bowout", "chart"), plain(t, "bowout", "chart", "--set="+strings.Join(unset, ","))); diff != "" {
		t.Error(diff)
	}
}

func TestTheChartTakesEverySpellingOfTheFirstRelease(t *testing.T) {
	for _, settings := range []string{
		`{window: 1.5m, settle: 500ms, min-hold: 1m0s, manage-logind: false, clear-dead-pods: true, aws-rebalance: true, condition-slots: 2}`,
		`{budgets: always, unmanaged-pods: skip, emptydir-pods: skip, control-plane-network: evict, cloud: none, metadata-url: "http://127.0.0.1:1"}`,
		`{log-level: warn, log-format: text, webhook-format: slack, conditions: "A; B=False,1m", tier-rules: "skip:a; wait:b"}`,
		`{conditions: [], tier-rules: ["skip:a", {tier: wait, selector: a=b}]}`,
	} {
		set := renderDaemonSet(t, "bowout", "chart", valuesFile(t, "settings: "+settings))
		loadSettings(t, "", environOf(set.Spec.Template.Spec.Containers[0])...)
	}
}

func TestThePodSeesEverySentinelOnlyWithRebootsOn(t *testing.T) {
	for settings, want := range map[string][]string{
		`{reboots: off, reboot-sentinel: /run/a}`:                           nil,
		`{reboots: when-needed, max-unavailable: 10%}`:                      {"/run"},
		`{reboots: on-request, reboot-sentinel: [/var/a/x, "/b/y, /b//z"]}`: {"/b", "/var/a"},
	} {
		pod := renderDaemonSet(t, "bowout", "chart", "--set=inPod=true", valuesFile(t, "settings: "+settings)).Spec.Template.Spec
		c := loadSettings(t, "", environOf(pod.Containers[0])...)
		var got []string
		for _, mount := range pod.Containers[0].VolumeMounts {
			source := pod.Volumes[slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })].HostPath.Path
			if strings.HasPrefix(mount.MountPath, "/host") && mount.ReadOnly && mount.MountPath == filepath.Join(c.HostRoot, source) {
				got = append(got, source)
			}
		}
		unseen := func(path string) bool { return !slices.Contains(got, filepath.Dir(path)) }
		if !slices.Equal(got, want) || c.Reboots.Mode.On() != (want != nil) || want != nil && slices.ContainsFunc(c.Reboots.Sentinels, unseen) {
			t.Errorf("%s mounts %v for %v", settings, got, c.Reboots.Sentinels)
		}
	}
}

func TestSettingsThatAreAllCommentedOutAreNoSettings(t *testing.T) {
	empty := valuesFile(t, "settings:\n#  window: 5m\n")
	if diff := cmp.Diff(plain(t, "bowout", "chart"), plain(t, "bowout", "chart", empty)); diff != "" {
		t.Errorf("-default +empty:\n%s", diff)
	}
}
