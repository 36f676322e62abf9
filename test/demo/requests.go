package main

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"bowout/test/lab"
)

// shop is the workload that takes the demo's requests.
type shop struct {
	scene    *lab.RealScene
	workload lab.Workload
	address  string
}

func openShop(s *lab.RealScene) *shop {
	s.DeployKubeProxy()
	workload := lab.Workload{Name: "shop", Role: lab.Server, Start: 2 * time.Second}
	s.Deploy(workload)
	fmt.Printf("  %-5s 1 replica with no preStop hook, which gets %d requests a second through worker-2\n", workload.Name, lab.RequestRate)
	return &shop{s, workload, s.Spare.Address(s.Expose(workload.Name, lab.WitnessPort))}
}

// during counts the requests that fail while reboot runs.
func (s *shop) during(reboot func()) lab.Tally {
	traffic := s.scene.Send(lab.Flow{Address: s.address})
	reboot()
	return traffic.Stop()
}

// moveBack has the pod replaced by one on the first node.
func (s *shop) moveBack(t lab.T) tier {
	lab.Must(t, s.scene.Client.CoreV1().Pods(s.scene.Namespace).DeleteCollection(t.Context(),
		metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: "app=" + s.workload.Name}))
	return tier{name: "apps", workload: s.workload, pods: s.scene.WaitRunning(s.workload)}
}

// compareHandover reboots twice under traffic. The first reboot is the caller's.
func compareHandover(t lab.T, c *cluster, first func()) {
	without := c.shop.during(first)

	fmt.Println("\nOnce more, with shop back on worker-1 and the setting handover: 20s.")
	c.host.Configure(lab.Settings{"handover": "20s"})
	c.host.Must("sh", "-ec", "systemctl daemon-reload; systemctl restart bowout")
	c.host.WaitProtected()
	c.tiers = []tier{c.shop.moveBack(t)}
	with := c.shop.during(func() { reboot(t, c) })

	fmt.Printf("\nFailed requests\n  without handover  %s\n  with handover     %s\n", without, with)
}
