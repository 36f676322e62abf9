package lab

import (
	"fmt"
	"path/filepath"
	"strings"
)

const (
	// KubeProxyPort is where kube-proxy answers health checks.
	KubeProxyPort = 10256
	// balancerPorts is the first of the ports that balancers listen on.
	balancerPorts = 20000
)

// Balancer describes an HAProxy before a node port of all the scene's nodes. It asks each for /healthz every 2 s,
// and two like answers in a row take the node out or put it back. It retries nothing.
type Balancer struct {
	// Mode is "http", which picks a node for each request, or "tcp", which picks one for each connection.
	Mode             string
	Port, HealthPort int
}

// HAProxy is a running [Balancer].
type HAProxy struct {
	// Address is where it listens.
	Address string

	process *Process
}

const balancerConfig = `global
  maxconn 500
  nbthread 1
  log stdout format raw local0 notice
listen nodes
  bind %s
  mode %s
  log global
  balance roundrobin
  retries 0
  timeout connect 3s
  timeout client 1m
  timeout server 1m
  option httpchk GET /healthz
  default-server check port %d inter 2s fall 2 rise 2
`

// Balance starts a balancer, once every node serves the port.
func (s *RealScene) Balance(b Balancer) *HAProxy {
	s.t.Helper()
	number := int(s.serial.Add(1))
	address := fmt.Sprintf("127.0.0.1:%d", balancerPorts+number)
	var config strings.Builder
	fmt.Fprintf(&config, balancerConfig, address, b.Mode, b.HealthPort)
	for _, h := range s.Hosts {
		fmt.Fprintf(&config, "  server %s %s\n", h.Node.Name, h.Node.Address(b.Port))
		Wait(s.t, h.Node.Name+" to serve", func() bool { return serves(s.t.Context(), h.Node.Address(b.Port)) })
	}
	path := s.WriteFile(fmt.Sprintf("haproxy-%d.cfg", number), config.String())
	process := Spawn(s.t, nil, "unshare", "--mount", "sh", "-ec", `mount --bind "$1" "$2/tmp"; exec chroot "$2" /usr/sbin/haproxy -db -f "/tmp/$3"`,
		"sh", filepath.Dir(path), s.Env.HAProxyRoot, filepath.Base(path))
	logOnFailure(s.t, "HAProxy at "+address, process.Output)
	return &HAProxy{Address: address, process: process}
}

// WaitOut waits until the balancer has taken a node out.
func (p *HAProxy) WaitOut(n *Node) {
	n.t.Helper()
	p.process.WaitOutput("nodes/" + n.Name + " is DOWN")
}

// WaitBack waits until the balancer has put a node back.
func (p *HAProxy) WaitBack(n *Node) {
	n.t.Helper()
	p.process.WaitOutput("nodes/" + n.Name + " is UP")
}
