//go:build lab

package packaging_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// clusterRights lists who may do what in every namespace, whatever the roles are called.
func clusterRights(objects []object) (rights []string) {
	for _, binding := range objects {
		for _, role := range objects {
			if binding.Kind != "ClusterRoleBinding" || role.Kind != "ClusterRole" || role.Metadata.Name != binding.RoleRef.Name {
				continue
			}
			for _, rule := range role.Rules {
				for _, subject := range binding.Subjects {
					rights = append(rights, fmt.Sprint(subject.Kind, " ", subject.Name, rule.Verbs, rule.APIGroups, rule.Resources, rule.ResourceNames))
				}
			}
		}
	}
	slices.Sort(rights)
	return rights
}

func TestTheChartGrantsWhatTheManifestDoes(t *testing.T) {
	const reads = "--read-deployments"
	printed := map[string][]string{}
	for _, flag := range []string{"", reads} {
		printed[flag] = clusterRights(parseObjects(t, shell(t, "..", "CGO_ENABLED=0 go run -trimpath -tags grpcnotrace ./cmd/bowout manifest $1 2>/dev/null", flag)))
	}
	if len(printed[""]) == 0 || len(printed[reads]) <= len(printed[""]) {
		t.Fatalf("bowout manifest grants %q", printed)
	}
	for values, flag := range map[string]string{
		"inPod=false": "",
		"settings.reboots=when-needed,settings.conditions=A,settings.handover=auto,hooks=true,runtimeSocket=/run/a.sock": "",
		"settings.handover=0s":  "",
		"settings.handover=10s": reads,
		"readDeployments=true":  reads,
	} {
		if diff := cmp.Diff(printed[flag], clusterRights(renderObjects(t, "--set="+values))); diff != "" {
			t.Errorf("with %s (-bowout manifest %s +chart):\n%s", values, flag, diff)
		}
	}
}

func TestTheLauncherGetsOnlyTheBusOfItsHost(t *testing.T) {
	const path = "/var/lib/microshift/kubeconfig"
	pod := renderDaemonSet(t, "bowout", "chart", "--set=settings.reboots=when-needed,hooks=true,runtimeSocket=/run/a/b.sock,kubeletKubeconfig="+path).Spec.Template.Spec
	for _, volume := range pod.Volumes {
		if volume.HostPath != nil && volume.HostPath.Path != "/run/dbus" {
			t.Errorf("%s is mounted", volume.HostPath.Path)
		}
	}
	if c := loadSettings(t, "", environOf(pod.Containers[0])...); c.RuntimeSocket != "/run/a/b.sock" || c.Kubeconfig != path || c.HostRoot != "/" || len(c.Warnings) > 0 {
		t.Errorf("the agent gets %+v", c)
	}
}

func TestOnlyAValueThatNeedsTheTokenGivesThePodOne(t *testing.T) {
	for values, want := range map[string]string{
		"inPod=false":         "launch as bowout-launcher",
		"surge=true":          "launch as bowout, confined",
		"inPod=true":          "run as bowout, confined",
		"seLinuxType=super_t": "run as bowout, confined",
	} {
		pod := renderDaemonSet(t, "bowout", "chart", "--set="+values).Spec.Template.Spec
		got := pod.Containers[0].Args[0] + " as " + pod.ServiceAccountName
		if strings.Contains(plain(t, "bowout", "chart", "--set="+values), "system:serviceaccount:kube-system:"+pod.ServiceAccountName+"'") {
			got += ", confined"
		}
		if got != want {
			t.Errorf("with %s: got %q, want %q", values, got, want)
		}
	}
}
