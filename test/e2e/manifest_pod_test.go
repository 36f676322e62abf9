//go:build lab

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"bowout/test/lab"
)

func manifestFile(t *testing.T, s *lab.Scene, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(s.Env.Repo, "packaging/kubernetes", name))
	lab.Must(t, err)
	return string(text)
}

// installChart installs the chart with inPod for the scene's nodes alone, under a name and namespace that are
// not the usual ones. The seal policy is left out, since it would act on every other scene.
func installChart(t *testing.T, s *lab.Scene, values ...string) {
	t.Helper()
	args := []string{s.Env.Helm, "template", s.Namespace, filepath.Join(s.Env.Repo, "packaging/chart"), "--namespace", s.Namespace}
	for _, value := range append(values, "inPod=true", "sealPolicy=false", "nodeSelector.lab/scene="+s.Namespace) {
		args = append(args, "--set", value)
	}
	s.Apply(t, lab.Spawn(t, nil, args...).Succeed())
}

// agentPod waits for bowout's running pod on the scene's node.
func agentPod(t *testing.T, s *lab.Scene, namespace string) *lab.Pod {
	t.Helper()
	var pods lab.Pods
	lab.Wait(t, "bowout's pod", func() bool {
		pods = s.AllPods().On(s.Node).Where(func(p *lab.Pod) bool {
			return p.Namespace == namespace && strings.Contains(p.Name, "bowout") && p.Running()
		})
		return len(pods) == 1
	})
	return pods[0]
}

// podAndToken returns a pod's object, and the token that a kubelet would give it.
func podAndToken(t *testing.T, s *lab.Scene, p *lab.Pod) (*corev1.Pod, string) {
	t.Helper()
	pod, err := s.Client.CoreV1().Pods(p.Namespace).Get(t.Context(), p.Name, metav1.GetOptions{})
	lab.Must(t, err)
	return pod, strings.TrimSpace(s.Kubectl(t, "create", "token", "--namespace", p.Namespace, pod.Spec.ServiceAccountName,
		"--bound-object-kind=Pod", "--bound-object-name="+p.Name))
}

// containerUnit is the unit that stands in for a container runtime.
const containerUnit = "container.service"

// runContainer has the host run a pod's container from every boot on, as closely as systemd can:
// an empty read-only root, no capabilities, and only the pod's own mounts and variables.
func runContainer(t *testing.T, s *lab.Scene, h *lab.Host, p *lab.Pod) {
	t.Helper()
	pod, token := podAndToken(t, s, p)
	container := pod.Spec.Containers[0]
	h.Copy(s.Env.Binary, "/container/usr/bin/bowout")
	h.Write("/account/token", token)
	h.Write("/account/ca.crt", string(s.CA()))
	h.Write("/account/namespace", pod.Namespace)
	// As kubeadm writes it: the key is elsewhere, out of the pod's reach.
	h.Write("/etc/kubernetes/kubeadm.conf", `{"apiVersion": "v1", "kind": "Config", "current-context": "c",
		"contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
		"clusters": [{"name": "c", "cluster": {"server": "`+s.Server+`"}}],
		"users": [{"name": "u", "user": {"client-certificate": "/var/lib/kubelet/pki/kubelet-client-current.pem",
			"client-key": "/var/lib/kubelet/pki/kubelet-client-current.pem"}}]}`)

	unit := []string{
		"[Unit]", "After=dbus.service systemd-logind.service",
		"[Install]", "WantedBy=multi-user.target",
		"[Service]", "ExecStart=/usr/bin/bowout " + strings.Join(container.Args, " "),
		"RootDirectory=/container", "MountAPIVFS=yes", "ProtectSystem=strict", "CapabilityBoundingSet=", "NoNewPrivileges=yes",
		"UnsetEnvironment=INVOCATION_ID JOURNAL_STREAM SYSTEMD_EXEC_PID", "StandardOutput=append:/container.log",
		// Nothing answers at the Service IP, as after kube-proxy has gone.
		"Environment=KUBERNETES_SERVICE_HOST=10.96.0.1 KUBERNETES_SERVICE_PORT=443 BOWOUT_CLOUD=none",
	}
	for _, variable := range container.Env {
		if variable.ValueFrom != nil && variable.ValueFrom.FieldRef.FieldPath == "spec.nodeName" {
			variable.Value = pod.Spec.NodeName
		}
		unit = append(unit, "Environment="+strconv.Quote(variable.Name+"="+variable.Value))
	}
	var directories strings.Builder
	for _, mount := range container.VolumeMounts {
		volume := pod.Spec.Volumes[slices.IndexFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })]
		source, kind := "/account", "BindPaths"
		if volume.HostPath != nil {
			source = strings.Replace(volume.HostPath.Path, lab.KubeletKubeconfig, "/etc/kubernetes/kubeadm.conf", 1)
			if *volume.HostPath.Type == corev1.HostPathDirectoryOrCreate {
				fmt.Fprintln(&directories, "d", source)
			}
		}
		if mount.ReadOnly {
			kind = "BindReadOnlyPaths"
		}
		unit = append(unit, kind+"="+source+":"+mount.MountPath)
	}
	h.Write("/etc/tmpfiles.d/container.conf", directories.String())
	h.Write("/etc/systemd/system/"+containerUnit, strings.Join(unit, "\n")+"\n")
	lab.Spawn(t, nil, "systemctl", "--root", h.Root, "enable", containerUnit).Succeed()
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the container's log:\n%s", containerLog(h))
		}
	})
}

// execInContainer runs a bowout command as kubectl exec would.
func execInContainer(h *lab.Host, command string) lab.Result {
	const script = `xargs -0 -a "/proc/$1/environ" sh -c 'exec env -i "$@" /usr/bin/nsenter -t '"$1"' -m -r /usr/bin/bowout '"$2" sh`
	return h.Run("sh", "-c", script, "sh", h.Must("systemctl", "show", "--value", "-p", "MainPID", containerUnit), command)
}

func containerLog(h *lab.Host) string {
	text, _ := os.ReadFile(filepath.Join(h.Root, "container.log"))
	return string(text)
}
