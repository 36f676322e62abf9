// Demo reboots a node in the lab, and prints what happens to it and to its pods.
package main

import (
	"flag"
	"fmt"
	"os"
	"time"

	"bowout/test/lab"
)

// tier is one workload of the demo, in the order in which bowout should stop them.
type tier struct {
	name, about string
	workload    lab.Workload
	pods        lab.Pods
}

func main() {
	picture := flag.String("picture", "", "also draw the drain in this SVG `file`")
	simulated := flag.Bool("simulated", false, "simulate the kubelet, where containers cannot be nested")
	flag.Parse()
	needs, start := lab.Needs{RealNodes: true}, startReal
	if *simulated {
		needs, start = lab.Needs{Systemd: []int{systemd}}, startSimulated
	}
	env := lab.Enter(needs)
	os.Exit(lab.Run("demo", func(t lab.T) {
		fmt.Println("Starting etcd, kube-apiserver, the controller manager and the scheduler.")
		run(t, start(t, env), *picture)
	}))
}

func run(t lab.T, c *cluster, picture string) {
	fmt.Println("\n$ bowout manifest --read-deployments | kubectl apply -f -")
	c.Apply(t, lab.Spawn(t, nil, c.Env.Binary, "manifest", "--read-deployments").Succeed())
	fmt.Printf("\nbowout on worker-1 has the kubelet's credentials.\n  %s\n", c.host.WaitProtected())
	if c.simulated {
		showOrder(t, c, picture)
		return
	}
	underTraffic(t, c, func() { showOrder(t, c, picture) })
}

func showOrder(t lab.T, c *cluster, picture string) {
	line, down := reboot(t, c)
	var groups []lab.Pods
	for _, tier := range c.tiers {
		groups = append(groups, tier.pods)
	}
	lab.AssertClean(t, groups...)
	lab.AssertOrder(t, groups...)
	fmt.Printf("\nEvery pod exited cleanly and in order. The reboot waited %.1f s for them.\n", down.Sub(line.start).Seconds())
	fmt.Printf("\n$ kubectl get node worker-1\n%s", c.Kubectl(t, "get", "node", c.Node.Name))
	if picture != "" {
		lab.Must(t, os.WriteFile(picture, draw(line, down), 0o644))
	}
}

// reboot prints what happens to the cluster's tiers, until the node is back in service.
func reboot(t lab.T, c *cluster) (line *timeline, down time.Time) {
	fmt.Println("\nworker-1# systemctl reboot")
	line = &timeline{cluster: c, start: time.Now()}
	defer line.follow()()
	c.host.Reboot()
	lab.WaitUpTo(t, 2*lab.Patience, "the host to go down", func() bool { return !c.host.Up() })
	down = c.host.WaitDown()
	line.add(down, "host", "went down")
	c.host.PowerOn()
	line.add(time.Now(), "host", "booted")
	if c.simulated {
		c.Node.ReportReady(c.host.BootID)
	}
	lab.Wait(t, "the node to be restored", c.Node.Restored)
	for _, tier := range c.tiers[1:] {
		lab.Wait(t, tier.workload.Name+" to return", func() bool {
			return len(c.Pods(tier.workload.Name).On(c.Node).Where((*lab.Pod).Running)) == 1
		})
	}
	// The taint of the cordon outlasts it for a moment.
	lab.Wait(t, "the node to take pods", func() bool { return len(c.Node.State().Spec.Taints) == 0 })
	return line, down
}
