package lab

import (
	"embed"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// machineFiles go on the disk of every real node.
//
//go:embed machine
var machineFiles embed.FS

const (
	// cniConfig is the file that a [Network] witness takes away when it stops, and makes from cniTemplate when it starts.
	cniConfig   = "/etc/cni/net.d/10-witness.conflist"
	cniTemplate = "/etc/cni/net.d/witness.template"
	imageFile   = "/var/lib/witness.tar"
)

// realHost makes the machine of a real node.
func (n *Node) realHost() *Host {
	t, s := n.t, n.scene
	t.Helper()
	h := n.newHost(s.Env.NodeRoot)
	logOnFailure(t, "the kubelet's journal on "+n.Name, func() string { return lastLines(h.UnitJournal("kubelet"), 10) })
	logOnFailure(t, "systemd's journal on "+n.Name, func() string { return lastLines(h.UnitJournal("init.scope"), 20) })
	Must(t, fs.WalkDir(machineFiles, "machine", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := machineFiles.ReadFile(name)
		path := strings.TrimPrefix(name, "machine")
		h.Write(path, string(text))
		if strings.Contains(path, "/bin/") {
			Must(t, os.Chmod(filepath.Join(h.Root, path), 0o755))
		}
		return err
	}))
	// The addresses that were handed out are kept under /run, so that a boot frees them.
	cni := fmt.Sprintf(`{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "ptp", "ipam": {
		"type": "host-local", "dataDir": "/run/cni/ipam", "subnet": %q, "routes": [{"dst": "0.0.0.0/0"}]}}]}`, n.link.pods())
	for path, text := range map[string]string{
		cniConfig: cni, cniTemplate: cni,
		"/etc/hostname":    n.Name + "\n",
		"/etc/hosts":       fmt.Sprintf("127.0.0.1 localhost\n%s %s\n", n.IP(), n.Name),
		"/etc/resolv.conf": "",
		"/etc/default/kubelet": fmt.Sprintf("KUBELET_EXTRA_ARGS=--node-ip=%s --node-labels=%s=%s\n",
			n.IP(), sceneLabel, s.Namespace),
	} {
		h.Write(path, text)
	}
	Must(t, os.MkdirAll(filepath.Join(h.Root, "etc/kubernetes/manifests"), 0o755))
	Must(t, os.Mkdir(h.containerdDir(), 0o755))
	Spawn(t, nil, "systemctl", "--root", h.Root, "enable", "kubelet", "kernel-stand-ins").Succeed()
	h.installBowout()
	return h
}

// containerdDir lies beside the host's disk, which is an overlay and so cannot hold the overlays of containers.
func (h *Host) containerdDir() string { return filepath.Join(filepath.Dir(h.Root), "containerd") }

// asRealNode extends a systemd-nspawn command with what containers inside it need.
func (h *Host) asRealNode(nspawn []string) []string {
	env := h.Node.scene.Env
	// The kubelet and runc want cgroup v2 alone. A hybrid machine has it one level down.
	const unified = `if [ -d /sys/fs/cgroup/unified ]; then mount --bind /sys/fs/cgroup/unified /sys/fs/cgroup; fi && exec "$@"`
	if env.SoftwareRoot != "" {
		nspawn = append(nspawn, "--bind-ro="+env.SoftwareRoot+"/usr:/opt/software/usr", "--bind-ro="+env.SoftwareBin+":/opt/software/bin")
	}
	return slices.Concat([]string{"unshare", "--mount", "sh", "-c", unified, "sh"}, nspawn, []string{
		"--network-namespace-path=" + h.Node.link.namespacePath(),
		"--capability=CAP_NET_ADMIN", "--system-call-filter=bpf @keyring",
		"--bind=" + h.containerdDir() + ":/var/lib/containerd",
		"--bind-ro=" + env.WitnessImage + ":" + imageFile,
		"--bind-ro=" + filepath.Join(env.Kube, "kubelet") + ":/usr/bin/kubelet",
		"--bind-ro=" + filepath.Join(env.Kube, "kube-proxy") + ":/usr/bin/kube-proxy",
	})
}

// WaitReady waits until a real node's kubelet has reported Ready from this boot, and the node takes pods.
func (h *Host) WaitReady() {
	h.t.Helper()
	if !h.hasImage {
		h.Must("systemctl", "start", "containerd")
		h.Must("ctr", "--namespace=k8s.io", "images", "import", imageFile)
		h.hasImage = true
	}
	WaitUpTo(h.t, 2*Patience, h.Node.Name+" to be Ready", func() bool {
		state := h.Node.State()
		tainted := slices.ContainsFunc(state.Spec.Taints, func(t corev1.Taint) bool {
			return t.Key == corev1.TaintNodeNotReady || t.Key == corev1.TaintNodeUnreachable
		})
		return state.Status.NodeInfo.BootID == h.BootID && state.Condition("Ready").Status == corev1.ConditionTrue && !tainted
	})
}

// WaitProtected waits until bowout's unit says that the node is protected, and returns that line.
func (h *Host) WaitProtected() (status string) {
	h.t.Helper()
	h.WaitStarted()
	Wait(h.t, "bowout to protect "+h.Node.Name, func() bool {
		status = h.Must("systemctl", "show", "--value", "--property=StatusText", "bowout")
		// Each poll starts a process, so poll slowly.
		return strings.HasPrefix(status, "Protected") || !sleep(h.t.Context(), 200*time.Millisecond)
	})
	return status
}

// CutOffAPI makes a real node's packets to the API server vanish, until restore is called or the host goes down.
func (h *Host) CutOffAPI() (restore func()) {
	h.t.Helper()
	if h.Node.link == nil {
		h.t.Fatalf("%s shares the lab's network: use a Proxy", h.Node.Name)
	}
	rule := []string{"OUTPUT", "--destination", Gateway, "--protocol", "tcp", "--dport", apiPort, "--jump", "DROP"}
	h.Must(append([]string{"iptables", "--wait", "--insert"}, rule...)...)
	return func() { h.Must(append([]string{"iptables", "--wait", "--delete"}, rule...)...) }
}

// DeafenKubelet makes the kubelet's open connections to the API server swallow what they are sent, as
// after a failover of the server's address. New connections work, and so do those of other programs.
func (h *Host) DeafenKubelet() {
	h.t.Helper()
	sockets, dropped := h.Must("ss", "--no-header", "--tcp", "--numeric", "--processes", "dst", net.JoinHostPort(Gateway, apiPort)), 0
	for line := range strings.Lines(sockets) {
		if !strings.Contains(line, `"kubelet"`) {
			continue
		}
		_, port, err := net.SplitHostPort(strings.Fields(line)[3])
		Must(h.t, err)
		h.Must("iptables", "--wait", "--insert", "INPUT", "--protocol", "tcp", "--dport", port, "--jump", "DROP")
		dropped++
	}
	if dropped == 0 {
		h.t.Fatalf("the kubelet has no connection to the API server:\n%s", sockets)
	}
}

// RunLikeK3s lays out a booted real node as a k3s agent is. The runtime and a forwarder to the API server are
// children of the kubelet's process, and die with it. The kubelet and bowout reach the server only through that forwarder.
func (h *Host) RunLikeK3s() {
	h.t.Helper()
	const forwarder = "127.0.0.1:6444"
	kubelet := h.Must("sh", "-c", `tr '\0' ' ' </proc/$(systemctl show --value -p MainPID kubelet)/cmdline`)
	h.Write("/usr/local/bin/all-in-one", fmt.Sprintf(`setpriv --pdeathsig KILL containerd &
setpriv --pdeathsig KILL systemd-socket-activate --listen=%s /usr/lib/systemd/systemd-socket-proxyd %s &
until ctr --timeout 1s version; do sleep 0.1; done
exec %s
`, forwarder, net.JoinHostPort(Gateway, apiPort), kubelet))
	h.Must("systemctl", "stop", "kubelet", "containerd")
	h.Must("ln", "-sf", "/dev/null", "/etc/systemd/system/containerd.service")
	h.Write(KubeletKubeconfig, h.Node.scene.Kubeconfig(h.t, "https://"+forwarder, h.Node.Kubelet()))
	h.Write("/etc/systemd/system/kubelet.service.d/all-in-one.conf",
		"[Service]\nKillMode=process\nDelegate=yes\nExecStart=\nExecStart=/bin/sh /usr/local/bin/all-in-one\n")
	h.Must("sh", "-ec", "systemctl daemon-reload; systemctl start kubelet")
	Wait(h.t, "the kubelet's process", func() bool {
		return h.Must("sh", "-c", "cat /proc/$(systemctl show --value -p MainPID kubelet)/comm") == "kubelet"
	})
	h.Must("systemctl", "restart", "bowout")
	h.WaitProtected()
}
