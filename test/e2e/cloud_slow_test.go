//go:build lab && slow

package e2e

import (
	"slices"
	"testing"
	"time"

	"bowout/test/cloudmock"
	"bowout/test/lab"
)

func TestCloudEventStillListedAfterTheRebootDoesNotDrainAgain(t *testing.T) {
	s := scene(t)
	web := s.Deploy(lab.Workload{Name: "web"})
	mock, settings := metadata(t, "aws")
	h := s.Node.Host(257)
	h.Configure(settings)
	h.Boot()
	event := func(id string) string {
		return cloudmock.AWSEvent(id, "instance-reboot", "active", time.Now().Add(5*time.Minute))
	}
	first := event("first")
	mock.Set(cloudmock.AWSMaintenance, cloudmock.AWSList(first))
	lab.Wait(t, "the drain", web.Gone)
	h.Reboot()
	h.WaitDown()
	h.Boot()
	lab.Wait(t, "the restore", s.Node.Restored)

	since := len(s.Node.States())
	h.Must("systemctl", "restart", "bowout")
	awaitPoll(t, mock, cloudmock.AWSMaintenance)
	neverCordoned(t, s.Node.States()[since:], "again for an event that had already happened")

	mock.Set(cloudmock.AWSMaintenance, cloudmock.AWSList(first, event("second")))
	lab.Wait(t, "the cordon for a new event", s.Node.Cordoned)
}

func TestCloudNoticeThatIsStillToComeOutlivesAReboot(t *testing.T) {
	s := scene(t)
	mock, settings := metadata(t, "aws")
	h := s.Node.Host(257)
	h.Configure(settings)
	h.Boot()
	mock.Set(cloudmock.AWSSpot, cloudmock.Spot(time.Now().Add(10*time.Minute)))
	lab.Wait(t, "the cordon", s.Node.Cordoned)
	since := len(s.Node.States())
	h.Reboot()
	h.WaitDown()
	h.Boot()
	awaitPoll(t, mock, cloudmock.AWSSpot)
	if slices.ContainsFunc(s.Node.States()[since:], func(s lab.NodeState) bool { return !s.Spec.Unschedulable }) {
		t.Error("the node was uncordoned ahead of its termination")
	}
	mock.Withdraw()
	lab.Wait(t, "the restore", s.Node.Restored)
}

func TestCloudNoticeAndTheShutdownAfterItAreOneDrainUnderTheEarlierDeadline(t *testing.T) {
	s := scene(t)
	db := s.Deploy(lab.Workload{Name: "db", Stop: time.Second, Grace: 4 * time.Second})
	shipper := s.Deploy(lab.Workload{Kind: lab.DaemonSet, Name: "shipper"})
	s.Protect(lab.Budget{Name: "db", App: "db"})
	mock, settings := metadata(t, "aws")
	h := s.Node.Host(257)
	h.Configure(settings)
	h.Boot()

	end := time.Now().Add(20 * time.Second)
	mock.Set(cloudmock.AWSSpot, cloudmock.Spot(end))
	lab.Wait(t, "the cordon", s.Node.Cordoned)
	since := len(s.Node.States())
	h.Run("systemctl", "poweroff")
	h.WaitDown()
	lab.AssertClean(t, db, shipper)
	lab.AssertOrder(t, db, shipper)
	if late := shipper[0].History().Exited.Sub(end); late > 0 {
		t.Errorf("the last pod exited %s after the time in the notice", late)
	}
	if slices.ContainsFunc(s.Node.States()[since:], func(s lab.NodeState) bool { return !s.Spec.Unschedulable }) {
		t.Error("the node was uncordoned between the notice and the shutdown")
	}
}
