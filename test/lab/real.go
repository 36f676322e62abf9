package lab

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"bowout/test/lab/provision"
)

// StartReal starts a control plane for real nodes, and stops it when t ends. The lab needs [Needs.RealNodes].
func StartReal(t T, env *Env) *Lab {
	t.Helper()
	if env.NodeRoot == "" {
		t.Fatalf("RealNodes is not among the lab's Needs")
	}
	if !hasCgroupV2() {
		t.Fatalf("real nodes need cgroup v2, and found it neither at /sys/fs/cgroup nor at /sys/fs/cgroup/unified")
	}
	makeBridge(t)
	cluster := StartCluster(t, env, ClusterOptions{Address: Gateway, MonitorNodes: true, APIServerArgs: []string{"--kubelet-preferred-address-types=InternalIP"}})
	return &Lab{Cluster: cluster, kubelet: startKubelet(t.Context(), cluster.Client)}
}

// RealScene is a [Scene] whose nodes run a real kubelet, containerd and runc. Its pods run the witness,
// a program that reports what happens to it.
type RealScene struct {
	*Scene

	// Hosts are the machines of all its nodes. Host is that of [Scene.Node].
	Hosts []*Host
	Host  *Host
	// chart is nil unless [RealScene.Boot] is to install it, or has.
	chart *Release
}

// RealScene makes a scene with so many real nodes, switched off, with bowout installed and enabled.
// The first is [Scene.Node] and the second [Scene.Spare]. It needs a lab from [StartReal].
func (l *Lab) RealScene(t T, nodes int) *RealScene {
	t.Helper()
	s := &RealScene{Scene: l.EmptyScene(t)}
	s.witnesses = startCollector(s.Scene)
	for range nodes {
		link := newLink(t, int(l.realNodes.Add(1)))
		s.links = append(s.links, link)
		s.Hosts = append(s.Hosts, s.newNode(fmt.Sprintf("worker-%d", link.number), link).realHost())
	}
	s.Host, s.Node = s.Hosts[0], s.Hosts[0].Node
	if nodes > 1 {
		s.Spare = s.Hosts[1].Node
	}
	return s
}

// Boot boots every host that is off, and waits until each is Ready and bowout protects it.
func (s *RealScene) Boot() {
	s.t.Helper()
	for _, h := range s.Hosts {
		if !h.Up() {
			h.PowerOn()
		}
	}
	for _, h := range s.Hosts {
		h.WaitReady()
	}
	if s.chart != nil && !s.chart.installed {
		s.chart.Install()
	}
	for _, h := range s.Hosts {
		h.WaitProtected()
	}
}

// DeployKubeProxy runs kube-proxy on the scene's nodes, which Services and node ports need.
// It runs the node's own programs, so that it needs no image.
func (s *RealScene) DeployKubeProxy() Pods {
	s.t.Helper()
	const kubeconfig = "/etc/kubernetes/kube-proxy.conf"
	mode, err := provision.ProxyMode()
	Must(s.t, err)
	for _, h := range s.Hosts {
		h.Write(kubeconfig, s.Kubeconfig(s.t, s.ExternalServer, Identity{User: "system:kube-proxy"}))
	}
	return s.Deploy(Workload{
		Kind: DaemonSet, Name: "kube-proxy", EveryNode: true, Labels: map[string]string{"k8s-app": "kube-proxy"},
		PriorityClass: "system-node-critical", HostNetwork: true, TolerateAll: true,
		Edit: func(pod *corev1.PodTemplateSpec) {
			main := &pod.Spec.Containers[0]
			main.Name, main.Command = "kube-proxy", []string{"/usr/bin/kube-proxy"}
			main.Args = []string{
				"--kubeconfig=" + kubeconfig, "--hostname-override=$(NODE)", "--cluster-cidr=" + podNetworks, "--proxy-mode=" + mode,
				// Each of these would otherwise be written to the kernel, which is not the node's own.
				"--conntrack-max-per-core=0", "--conntrack-tcp-timeout-established=0", "--conntrack-tcp-timeout-close-wait=0",
				"--iptables-localhost-nodeports=false", "--oom-score-adj=0",
			}
			main.ReadinessProbe = readinessProbe("/healthz", KubeProxyPort)
			main.SecurityContext = &corev1.SecurityContext{Capabilities: &corev1.Capabilities{Add: []corev1.Capability{"NET_ADMIN"}}}
			for path := range strings.FieldsSeq("/usr /lib /lib64 /etc/alternatives /etc/kubernetes") {
				mountHostPath(&pod.Spec, path)
			}
		},
	})
}
