package lab

import (
	"context"
	"fmt"
	"net"
	"os/exec"
	"strconv"
	"strings"

	"bowout/test/lab/provision"
)

const (
	// Gateway is the lab's own address on the bridge of the real nodes. The bridge has no route out of the lab.
	Gateway = "192.0.2.1"

	bridge      = "nodes"
	podNetworks = "10.244.0.0/16"
	// maxLinks is how many nodes have room on the bridge's network.
	maxLinks = 240
)

func makeBridge(t T) {
	t.Helper()
	// Without an address of its own, a bridge borrows one from its ports, and changes it as they come and go.
	Must(t, ip(t.Context(), "",
		"link add "+bridge+" up address 02:00:00:00:01:00 type bridge",
		"address add "+Gateway+"/24 dev "+bridge))
}

// link is a real node's place on the bridge. Each boot gets a new network namespace, so no rule or route outlives one.
type link struct{ number int }

func newLink(t T, number int) *link {
	t.Helper()
	if number > maxLinks {
		t.Fatalf("the lab has addresses for only %d real nodes", maxLinks)
	}
	return &link{number}
}

func (l *link) name() string          { return fmt.Sprintf("node%d", l.number) }
func (l *link) address() string       { return fmt.Sprintf("192.0.2.%d", 10+l.number) }
func (l *link) pods() string          { return fmt.Sprintf("10.244.%d.0/24", l.number) }
func (l *link) namespacePath() string { return "/run/netns/" + l.name() }

// plugIn makes the node's network namespace, with routes to the pods of its peers.
func (l *link) plugIn(t T, peers []*link) {
	t.Helper()
	// The hardware address stays the same across boots, as the neighbours' caches expect.
	Must(t, ip(t.Context(), "",
		"netns add "+l.name(),
		fmt.Sprintf("link add %s up master %s type veth peer name eth0 address 02:00:00:00:01:%02x netns %[1]s", l.name(), bridge, l.number),
		fmt.Sprintf("route replace %s via %s", l.pods(), l.address())))
	commands := []string{"link set lo up", "link set eth0 up", "address add " + l.address() + "/24 dev eth0", "route add default via " + Gateway}
	for _, peer := range peers {
		if peer != l {
			commands = append(commands, fmt.Sprintf("route add %s via %s", peer.pods(), peer.address()))
		}
	}
	Must(t, ip(t.Context(), l.name(), commands...))
	// The node's own /proc/sys is read-only.
	Spawn(t, nil, "ip", "netns", "exec", l.name(), "sh", "-ec",
		"cd /proc/sys/net/ipv4; echo 1 >ip_forward; echo 0 >conf/all/send_redirects; echo 0 >conf/eth0/send_redirects").Succeed()
}

// unplug leaves the node's address silent, like that of a machine that is off.
func (l *link) unplug(ctx context.Context) error {
	return ip(ctx, "", "link delete "+l.name(), "netns delete "+l.name())
}

// ip runs commands of ip(8) in a node's network namespace, or with no name in the lab's.
func ip(ctx context.Context, namespace string, commands ...string) error {
	args := []string{"-batch", "-"}
	if namespace != "" {
		args = append([]string{"-netns", namespace}, args...)
	}
	cmd := exec.CommandContext(ctx, "ip", args...)
	cmd.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\n")
	return provision.Run(cmd)
}

// IP returns the address of a real node.
func (n *Node) IP() string { return n.link.address() }

// Address returns a port of a real node, as host:port.
func (n *Node) Address(port int) string { return net.JoinHostPort(n.IP(), strconv.Itoa(port)) }
