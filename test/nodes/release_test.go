//go:build lab

package nodes

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"bowout/test/lab"
)

// mayListPods asks what the service account of the release's pods may do.
func mayListPods(r *lab.Release) bool {
	account := r.Kubectl("get", "daemonset", r.Name, "--output=jsonpath={.spec.template.spec.serviceAccountName}").Succeed()
	return r.Kubectl("auth", "can-i", "list", "pods", "--all-namespaces", "--as=system:serviceaccount:"+r.Namespace+":"+account).Wait().Code == 0
}

// It runs apart, since the release has the seal policy and runs on every node.
func TestAnUpgradeFromThePreviousChart(t *testing.T) {
	if ranApart(t) {
		return
	}
	s := shared.RealScene(t, 1)
	r, h := s.Release("bowout", "kube-system"), s.Host
	h.Write("/etc/bowout-sees-boot-id", "")
	bootBare(t, s)
	h.LoadImage(s.Env.Extra[lab.Image])
	h.LoadImage(s.Env.Extra[lab.PreviousImage])
	r.Helm("install", r.Name, s.Env.Extra[lab.PreviousChart], "--set=settings.cloud=none,settings.window=3m,settings.reboots=on-request,metrics.port=9800",
		"--set=settings.stop-in-place=never,hooks=true,runtimeSocket=/run/containerd/containerd.sock,apiServer="+s.ExternalServer).Succeed()
	r.WaitRolledOut()
	logs := s.Deploy(logShipper())

	t.Log("the upgrade comes while the node is down, with a taint that no kubelet may lift")
	h.Reboot()
	h.WaitDown()
	if !s.Node.State().Has(lab.DrainingTaint) {
		t.Fatal("the previous release left no taint, so this test shows nothing")
	}
	mustSay(t, r.Helm("upgrade", r.Name, s.Env.Extra[lab.Chart], "--reuse-values").Wait(), 0, "run helm upgrade again")
	h.PowerOn()
	h.WaitReady()
	r.WaitRolledOut()
	lab.Wait(t, "the node to be in service", s.Node.Restored)
	mustSay(t, inPod(r, "check", "--output=json"), 0, "from the chart", "/run/bowout/token")
	mustSay(t, inPod(r, "report"), 0, logs[0].Name)

	lab.Wait(t, "the DaemonSet's pod", func() bool { return len(s.Pods("logs").Where((*lab.Pod).Running)) > 0 })
	h.Reboot()
	h.WaitDown()
	if state := s.Node.State(); !state.Has(lab.SealLabel) || state.Has(lab.DrainingTaint) {
		t.Errorf("want the seal, and no taint that would outlive the token; got %v", state.Marks())
	}

	t.Log("the next upgrade takes the token away, and the one after that its role")
	r.Upgrade()
	h.PowerOn()
	h.WaitReady()
	r.WaitRolledOut()
	mustSay(t, inPod(r, "check", "--output=json"), 0, lab.KubeletKubeconfig, "window is 3m")
	if mayListPods(r) || h.Run("test", "-e", "/run/bowout/token").Code == 0 {
		t.Error("the node still has the token, or its pod the right to list every pod")
	}
	r.Upgrade()
	mustSay(t, r.Kubectl("get", "clusterrole", r.Name).Wait(), 1, "not found")
}

// It runs apart, for the same reason. The manifest is there first, with a seal that Helm does not own.
func TestTheManualsCommandsForHelm(t *testing.T) {
	if ranApart(t) {
		return
	}
	s := shared.RealScene(t, 1)
	s.Apply(t, s.Node.Command(nil, "manifest").Succeed())
	for _, kind := range []string{"PodMonitor", "PrometheusRule"} {
		s.Apply(t, fmt.Sprintf(`{"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "%[2]s.monitoring.coreos.com"},
			"spec": {"group": "monitoring.coreos.com", "scope": "Namespaced", "names": {"kind": %[1]q, "plural": %[2]q}, "versions": [{"name": "v1", "served": true,
			"storage": true, "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}}]}}`, kind, strings.ToLower(kind)+"s"))
	}
	r := s.Release("bowout", "kube-system")
	bootBare(t, s)
	s.Host.LoadImage(s.Env.Extra[lab.Image])

	followHelm(t, s, r, "try-it.md", "reference/monitoring.md", "reference/requests.md")
	if !mayListPods(r) {
		t.Error("surge gave the pod no rights")
	}

	t.Log("a drain begins once the token has gone with its pod")
	web := s.Deploy(lab.Workload{Kind: lab.BarePod, Name: "web"})
	withNoReplacement(t, r, func() {
		s.Host.Reboot()
		s.Host.WaitDown()
	})
	if !s.Node.Cordoned() || web[0].Ready() {
		t.Error("the agent did not reach the API server")
	}
	r.Helm("uninstall", r.Name).Succeed()
	s.Host.PowerOn()
	s.Host.WaitReady()

	followHelm(t, s, r, "install.md")
	awaitNoTrace(t, s)
	r.Kubectl("get", "validatingadmissionpolicy", "bowout-seal").Succeed()
}

// followHelm types each page's sh blocks that begin with helm, except for the commands about the reader's own workloads.
// It keeps the agent away from any metadata service.
func followHelm(t *testing.T, s *lab.RealScene, r *lab.Release, pages ...string) {
	t.Helper()
	names := strings.NewReplacer("dist/bowout-VERSION.tgz", s.Env.Extra[lab.Chart], "bowout-VERSION.tgz", s.Env.Extra[lab.Chart],
		"REGISTRY", "localhost", "POD", "daemonset/bowout", "helm install", "helm install --set settings.cloud=none")
	for _, page := range pages {
		text, err := os.ReadFile(filepath.Join(s.Env.Repo, "docs", page))
		lab.Must(t, err)
		blocks := regexp.MustCompile("(?s)```sh\n(helm .*?)```").FindAllStringSubmatch(string(text), -1)
		if len(blocks) == 0 {
			t.Fatalf("%s has no block that begins with helm", page)
		}
		for _, block := range blocks {
			for _, command := range regexp.MustCompile(`(?m)^(helm|kubectl -n kube-system) (.*\\\n)*(.*<<'END'\n(?s:.*?)^END$|.*)`).FindAllString(block[1], -1) {
				var says []string
				if quoted := regexp.MustCompile(`# .*says "(.*)"`).FindStringSubmatch(command); quoted != nil {
					says = quoted[1:]
				}
				mustSay(t, lab.Spawn(t, r.Environment(), "sh", "-c", names.Replace(command)).Wait(), 0, says...)
				if regexp.MustCompile(`^helm (install|upgrade)`).MatchString(command) {
					r.WaitRolledOut()
				}
			}
		}
	}
}
