package main

import (
	"os"
	"path/filepath"
	"strings"
	"time"

	"bowout/test/lab"
)

// patience bounds the waits on real nodes, which start pods slowly on few cores.
const patience = 5 * time.Minute

// handler is one way to take a real node through a reboot.
type handler struct {
	name string
	// bowout holds the agent's settings. If it is nil, the agent does not run.
	bowout lab.Settings
	// readsDeployments grants what bowout manifest --read-deployments does.
	readsDeployments bool
	// kubelet turns on its graceful node shutdown. kubectl drains before the reboot, and uncordons after it.
	kubelet, kubectl bool
}

// kubeletShutdown gives the kubelet as long as bowout has by default, and every pod its whole grace.
const kubeletShutdown = "shutdownGracePeriod: 2m\nshutdownGracePeriodCriticalPods: 1m\n"

// trial is one reboot of a new node under a handler.
type trial struct {
	*lab.RealScene
	handler

	t lab.T
	// start is the time of the first command.
	start, down time.Time
}

// try runs body on new nodes, which are gone when it returns.
func (b realBench) try(h handler, nodes int, body func(*trial)) {
	if lab.Run(h.name, func(t lab.T) {
		run := &trial{RealScene: b.RealScene(t, nodes), handler: h, t: t}
		run.install()
		run.boot()
		body(run)
	}) != 0 {
		b.t.Fatalf("%s could not be measured", h.name)
	}
}

func (r *trial) wait(what string, done func() bool) { lab.WaitUpTo(r.t, patience, what, done) }

func (r *trial) install() {
	if r.readsDeployments {
		r.LetKubeletsReadDeployments()
	}
	for _, h := range r.Hosts {
		r.installOn(h)
	}
}

func (r *trial) installOn(h *lab.Host) {
	h.Configure(r.bowout)
	if r.bowout == nil {
		lab.Spawn(r.t, nil, "systemctl", "--root", h.Root, "disable", "bowout").Succeed()
	}
	if r.kubelet {
		const path = "/etc/kubernetes/kubelet.yaml"
		config, err := os.ReadFile(filepath.Join(h.Root, path))
		lab.Must(r.t, err)
		h.Write(path, string(config)+kubeletShutdown)
	}
}

func (r *trial) boot() {
	for _, h := range r.Hosts {
		h.PowerOn()
	}
	for _, h := range r.Hosts {
		h.WaitReady()
	}
	r.awaitHandler(r.Host)
}

func (r *trial) awaitHandler(h *lab.Host) {
	if r.bowout != nil {
		h.WaitProtected()
	}
	if r.kubelet {
		r.wait("the kubelet's lock", func() bool { return strings.Contains(h.Must("systemd-inhibit", "--list"), "kubelet") })
	}
}

// shutDown returns once the host is down.
func (r *trial) shutDown() {
	r.start = time.Now()
	if r.kubectl {
		r.Kubectl(r.t, "drain", r.Host.Node.Name, "--ignore-daemonsets")
	}
	r.Host.Reboot()
	r.wait("the host to go down", func() bool { return !r.Host.Up() })
	r.down = r.Host.WaitDown()
}

func (r *trial) comeBack() {
	r.Host.PowerOn()
	r.Host.WaitReady()
	if r.kubectl {
		r.Kubectl(r.t, "uncordon", r.Host.Node.Name)
	}
	r.wait("the node to be in service", r.Host.Node.Restored)
}
