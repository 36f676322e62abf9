package conn

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"bowout/agent/problem"
)

// kubeletSettings is what OpenShift keeps where kubeadm keeps the kubeconfig.
const kubeletSettings = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"

func write(t *testing.T, root, path, text string) string {
	t.Helper()
	path = filepath.Join(root, path)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func kubeconfig(server, user string) string {
	return `{"apiVersion":"v1","kind":"Config","current-context":"c","contexts":[{"name":"c","context":{"cluster":"c","user":"u"}}],
"clusters":[{"name":"c","cluster":{"server":"` + server + `"}}],"users":[{"name":"u","user":` + user + `}]}`
}

func TestTheKubeletsKubeconfigIsFoundOnEveryDistribution(t *testing.T) {
	for _, path := range []string{
		"etc/kubernetes/kubelet.conf", "var/lib/rancher/k3s/agent/kubelet.kubeconfig", "var/lib/rancher/rke2/agent/kubelet.kubeconfig",
		"var/lib/k0s/kubelet.conf", "var/snap/microk8s/current/credentials/kubelet.config", "var/lib/kubelet/kubeconfig",
		"run/k0s/kubelet-direct.conf", "run/k0s/nllb/kubeconfig.yaml", "etc/kubernetes/kubelet/kubeconfig",
	} {
		root := t.TempDir()
		write(t, root, "etc/kubernetes/kubelet.conf", kubeletSettings)
		want := write(t, root, path, kubeconfig("https://127.0.0.1:6443", "{}"))
		if found, err := findCredentials(Options{Root: root}); err != nil || len(found) != 1 || found[0].source != want {
			t.Errorf("%s: got %+v, %v", path, found, err)
		}
	}
}

func TestAPodUsesItsTokenWithTheKubeletsAddress(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "127.0.0.9")
	root := t.TempDir()
	token := write(t, root, serviceAccountDir+"/token", "secret")
	if _, err := findCredentials(Options{Root: root}); err == nil || !strings.Contains(err.Error(), "set api-server") {
		t.Errorf("with only the Service IP, got %v", err)
	}
	write(t, root, "etc/kubernetes/kubelet.conf", kubeletSettings)
	write(t, root, "var/lib/kubelet/kubeconfig", kubeconfig("https://127.0.0.1:6443", `{"client-key":"/not/mounted"}`))
	found, err := findCredentials(Options{Root: root})
	if err != nil || found[0].config.Host != "https://127.0.0.1:6443" || found[0].config.BearerTokenFile != token {
		t.Errorf("got %+v, %v", found, err)
	}
}

func TestBadCredentialsAreNamedAndNeverQuoted(t *testing.T) {
	root := t.TempDir()
	for path, want := range map[string]string{
		"":                            "found no kubeconfig",
		filepath.Join(root, "absent"): "does not exist",
		write(t, root, "empty", ""):   "names no cluster",
		write(t, root, "torn", "users: [{user: {token: s3cr3t"):                                      "cannot be parsed",
		write(t, root, "keyless", kubeconfig("https://127.0.0.1", `{"client-certificate":"/gone"}`)): "/gone",
	} {
		_, err := findCredentials(Options{Root: root, Kubeconfig: path})
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), path) || strings.Contains(err.Error(), "s3cr3t") {
			t.Errorf("%q: got %v, want %q in it", path, err, want)
		}
	}
}

func TestAContextIsNeverTakenForThePodsOwnCluster(t *testing.T) {
	root := t.TempDir()
	write(t, root, serviceAccountDir+"/token", "x")
	if _, err := findCredentials(Options{Root: root, Server: "https://127.0.0.1:1", Context: "prod"}); problem.CodeOf(err) != problem.KubeconfigMissing {
		t.Errorf("the error is %v", err)
	}
}
