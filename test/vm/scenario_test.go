//go:build vm

package vm

import (
	"net/url"
	"strings"
	"testing"
	"time"

	"bowout/test/cloudmock"
	"bowout/test/lab"
	"bowout/test/vm/record"
)

// A scenario takes a node down in one way, and checks everything that can be checked of that trip: boots are slow.
// It starts with bowout ready on both nodes and every application pod on n.
type scenario struct {
	name     string
	settings settings
	run      func(t *testing.T, c *cluster, n *node) shutdown
}

// metadataAddress is where a scenario serves its mock of a cloud, on the guest's loopback.
const metadataAddress = "127.0.0.1:1338"

// TestShutdown has a subtest for each form of bowout and each scenario, such as deb/reboot. They share two VMs.
func TestShutdown(t *testing.T) {
	c := startCluster(t)
	c.deployShipper(t, shipper, "")
	c.deployApps(t)

	spot := scenario{name: "spot", run: spotNotice, settings: settings{cloud: "aws"}}
	button := scenario{name: "power-button", run: powerButton}
	graceful := scenario{name: "kubelet-graceful", run: besideKubeletShutdown}
	cutOff := scenario{name: "no-api-server", run: rebootCutOff}
	crash := scenario{name: "crash", run: crashInMidDrain}
	t.Run("deb", func(t *testing.T) {
		c.runScenarios(t, &deb{},
			// Starting the target directly tells logind nothing, on any version of systemd.
			scenario{name: "bypass", run: rebootWith("systemctl start --no-block reboot.target")},
			scenario{name: "reboot", run: rebootWith("systemctl reboot")},
			cutOff, crash,
			scenario{name: "kexec", run: kexecReboot},
			button, graceful, spot,
			scenario{name: "rolling", run: rollingRebootOfUnits, settings: settings{reboots: true}})
	})
	t.Run("chart", func(t *testing.T) {
		c.runScenarios(t, &chart{}, scenario{name: "reboot", run: rebootAfterBusRestart}, cutOff, crash, button, graceful, spot,
			scenario{name: "rolling", run: rollingReboot, settings: settings{reboots: true}})
	})
}

func (c *cluster) runScenarios(t *testing.T, f form, scenarios ...scenario) {
	t.Helper()
	defer f.uninstall(t, c)
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			defer c.saveLogsAndRecover(t)
			n := c.moveAppsToOneNode(t)
			start := time.Now()
			f.install(t, c, s.settings)
			stopped := c.witnesses.All().Since(start).Where(func(r record.Record) bool { return r.Event == record.SIGTERM })
			if len(stopped) > 0 {
				t.Errorf("installing or reconfiguring bowout disturbed the pods: %v", stopped)
			}
			trip := s.run(t, c, n)
			if f.seals() {
				trip.expectNoNewPods(t)
			}
			c.expectInService(t, n)
		})
	}
}

func rebootWith(command string) func(*testing.T, *cluster, *node) shutdown {
	return func(t *testing.T, c *cluster, n *node) shutdown {
		t.Helper()
		s := c.shutDown(t, n, func() { n.reboot(t, command) })
		s.expectDrain(t)
		return s
	}
}

// rebootCutOff drops the node's packets to the API server's port until the boot. The witnesses' own still pass.
func rebootCutOff(t *testing.T, c *cluster, n *node) shutdown {
	t.Helper()
	server, err := url.Parse(c.ExternalServer)
	lab.Must(t, err)
	s := c.shutDown(t, n, func() {
		n.run(t, "ip rule add blackhole ipproto tcp dport "+server.Port())
		n.reboot(t, "systemctl reboot")
	})
	s.expectOrderlyExits(t)
	if report := n.run(t, "PATH=$PATH:"+chartDir+" bowout report -o json"); !strings.Contains(report, `"in-place"`) {
		t.Errorf("the report does not say that pods were stopped in place: %s", report)
	}
	return s
}

// crashInMidDrain kills the agent while the worker is stopping, and the budget still holds a pod back.
func crashInMidDrain(t *testing.T, c *cluster, n *node) shutdown {
	t.Helper()
	s := c.shutDown(t, n, func() {
		pid := n.run(t, "systemctl show --value --property=MainPID bowout")
		if pid == "0" {
			t.Fatal("no agent runs")
		}
		n.goDown(t, "systemctl reboot")
		c.awaitWorkerStopping(t, n, "the drain")
		n.run(t, "kill -KILL "+pid)
		n.powerOn(t)
	})
	s.expectDrain(t)
	return s
}

func (c *cluster) awaitWorkerStopping(t *testing.T, n *node, cause string) {
	t.Helper()
	await(t, cause+" to stop the worker", func() error {
		return errorUnless(len(c.witnesses.All().Serving().OfApps(worker).OnNode(n.name)) == 0, "it is still serving")
	})
}

func powerButton(t *testing.T, c *cluster, n *node) shutdown {
	t.Helper()
	s := c.shutDown(t, n, func() {
		n.pressPowerButton(t)
		n.powerOn(t)
	})
	s.expectDrain(t)
	return s
}

func kexecReboot(t *testing.T, c *cluster, n *node) shutdown {
	t.Helper()
	// A boot through the firmware would not have this word on the kernel command line.
	const proof = "bowout.kexec=1"
	n.run(t, "kexec --load /boot/vmlinuz --initrd /boot/initrd --reuse-cmdline --append "+proof)
	s := c.shutDown(t, n, func() { n.goDown(t, "systemctl kexec") })
	s.expectDrain(t)
	if line := n.run(t, "cat /proc/cmdline"); !strings.Contains(line, proof) {
		t.Errorf("the node did not come back by kexec: its command line is %s", line)
	}
	return s
}

// rebootAfterBusRestart gives the bus a new socket first, on a host that confines its pods with AppArmor.
func rebootAfterBusRestart(t *testing.T, c *cluster, n *node) shutdown {
	t.Helper()
	n.run(t, "grep -q 'cri-containerd.apparmor.d (enforce)' /sys/kernel/security/apparmor/profiles")
	agent := c.agentPod(t, n)
	logFootprint(t, n, agent)
	// logind does not reconnect to a restarted bus.
	n.run(t, "systemctl restart dbus.socket dbus.service systemd-logind.service")
	n.awaitAgent(t)
	if now := c.agentPod(t, n); now.Status.ContainerStatuses[0].ContainerID != agent.Status.ContainerStatuses[0].ContainerID {
		t.Error("bowout's container had to be restarted to reach the new bus")
	}
	return rebootWith("systemctl reboot")(t, c, n)
}

// spotNotice does what EC2 does: it gives notice, then presses the ACPI power button. The button comes while the
// budget still holds a pod back, so the rest of the drain has to run under the lock.
func spotNotice(t *testing.T, c *cluster, n *node) shutdown {
	t.Helper()
	cloud := cloudmock.New()
	n.serve(t, metadataAddress, cloud)
	await(t, "bowout to poll the mock", func() error {
		return errorUnless(cloud.Requests(cloudmock.AWSSpot) > 0, "it has not asked for a spot notice")
	})
	s := c.shutDown(t, n, func() {
		// EC2 gives two minutes, which an emulated CPU could spend on starting the replacements.
		cloud.Set(cloudmock.AWSSpot, cloudmock.Spot(time.Now().Add(window)))
		c.awaitWorkerStopping(t, n, "the notice alone")
		n.pressPowerButton(t)
		n.powerOn(t)
	})
	// The mock went with the link. A notice whose time is still to come stands until its feed has dropped it.
	n.serve(t, metadataAddress, cloudmock.New())
	s.expectDrain(t)
	return s
}

// besideKubeletShutdown lets the kubelet stop pods on the same signal. Order and budgets cannot be promised then.
func besideKubeletShutdown(t *testing.T, c *cluster, n *node) shutdown {
	t.Helper()
	c.enableKubeletShutdown(t, n)
	s := c.shutDown(t, n, func() { n.reboot(t, "systemctl reboot") })
	s.expectCleanExits(t, web, worker, shipper, network)
	s.expectMoved(t)
	return s
}
