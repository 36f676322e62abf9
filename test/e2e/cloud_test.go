//go:build lab

package e2e

import (
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"bowout/test/cloudmock"
	"bowout/test/lab"
)

// metadata serves a cloud's metadata on loopback, and returns the settings that point an agent at it.
func metadata(t *testing.T, provider string) (*cloudmock.Mock, lab.Settings) {
	t.Helper()
	mock := cloudmock.New()
	server := httptest.NewServer(mock)
	t.Cleanup(server.Close)
	return mock, lab.Settings{"cloud": provider, "metadata-url": server.URL}
}

// awaitPoll waits until the agent has read an endpoint and come back for more, so it has had its chance to react.
func awaitPoll(t *testing.T, mock *cloudmock.Mock, endpoint cloudmock.Endpoint) {
	t.Helper()
	goal := mock.Requests(endpoint) + 3
	lab.Wait(t, "more polls of "+string(endpoint), func() bool { return mock.Requests(endpoint) >= goal })
}

func neverCordoned(t *testing.T, states []lab.NodeState, why string) {
	t.Helper()
	if slices.ContainsFunc(states, func(s lab.NodeState) bool { return s.Spec.Unschedulable }) {
		t.Fatalf("the node was cordoned %s", why)
	}
}

func TestCloudNoticeDrainsTheNodeAndItsWithdrawalRestoresIt(t *testing.T) {
	t.Parallel()
	soon := time.Now().Add(14 * time.Minute)
	for name, notice := range map[string]struct {
		endpoint cloudmock.Endpoint
		body     string
	}{
		"aws spot":        {cloudmock.AWSSpot, cloudmock.Spot(soon)},
		"aws autoscaling": {cloudmock.AWSLifecycle, "Terminated"},
		"aws rebalance":   {cloudmock.AWSRebalance, cloudmock.Rebalance(time.Now())},
		"gce preemption":  {cloudmock.GCEPreempted, "TRUE"},
		"azure shared":    {cloudmock.AzureEvents, cloudmock.AzureList(cloudmock.AzureEvent("e", "Redeploy", soon, cloudmock.VM, "other"))},
	} {
		t.Run(name, func(t *testing.T) {
			s := scene(t)
			web := s.Deploy(lab.Workload{Name: "web"})
			shipper := s.Deploy(lab.Workload{Kind: lab.DaemonSet, Name: "shipper"})
			mock, settings := metadata(t, strings.Fields(name)[0])
			settings["aws-rebalance"] = "true"
			s.Node.StartAgent(settings)

			mock.Set(notice.endpoint, notice.body)
			lab.Wait(t, "the drain", web.Gone)
			lab.AssertClean(t, web)
			lab.Consistently(t, time.Second, "the DaemonSet runs on a cordoned node", func() bool {
				return s.Node.Cordoned() && shipper.Untouched()
			})
			if got := mock.Acknowledged(); len(got) > 0 {
				t.Errorf("acknowledged %v, which takes another VM down too", got)
			}
			mock.Withdraw()
			lab.Wait(t, "the restore", s.Node.Restored)
		})
	}
}

func TestCloudEventsThatLeaveTheNodeUpDoNotDrain(t *testing.T) {
	s := scene(t)
	web := s.Deploy(lab.Workload{Name: "web"})
	mock, settings := metadata(t, "azure")
	soon := time.Now().Add(time.Minute)
	mock.Set(cloudmock.AzureEvents, cloudmock.AzureList(
		cloudmock.AzureEvent("pause", "Freeze", soon, cloudmock.VM),
		cloudmock.AzureEvent("theirs", "Preempt", soon, cloudmock.VM+"0"),
		cloudmock.AzureEvent("later", "Reboot", soon.Add(48*time.Hour), cloudmock.VM)))
	s.Node.StartAgent(settings)
	awaitPoll(t, mock, cloudmock.AzureEvents)
	neverCordoned(t, s.Node.States(), "for a freeze, another VM's event or one that is days away")
	lab.AssertUntouched(t, web)
	if got := mock.Acknowledged(); len(got) > 0 {
		t.Errorf("acknowledged %v", got)
	}
}

func TestCloudFaultIsNeitherANoticeNorAWithdrawal(t *testing.T) {
	s := scene(t)
	mock, settings := metadata(t, "aws")
	mock.Break(cloudmock.AWSLifecycle, cloudmock.Hang)
	mock.Set(cloudmock.AWSSpot, "<html>")
	agent := s.Node.StartAgent(settings)
	agent.WaitOutput("aws-spot", "unreadable")
	neverCordoned(t, s.Node.States(), "for a garbled reply")

	mock.Set(cloudmock.AWSSpot, cloudmock.Spot(time.Now().Add(2*time.Minute)))
	lab.Wait(t, "the cordon", s.Node.Cordoned)
	mock.Break(cloudmock.AWSSpot, cloudmock.Status(503))
	awaitPoll(t, mock, cloudmock.AWSSpot)
	if !s.Node.Cordoned() {
		t.Error("an error was taken for a withdrawal")
	}
}

func TestCloudEventIsAcknowledgedOnAzureOnceEveryTierHasGone(t *testing.T) {
	s := scene(t)
	web := s.Deploy(lab.Workload{Name: "web", Stop: time.Second})
	shipper := s.Deploy(lab.Workload{Kind: lab.DaemonSet, Name: "shipper", Stop: time.Second})
	mock, settings := metadata(t, "azure")
	s.Node.StartAgent(settings)
	mock.Set(cloudmock.AzureEvents, cloudmock.AzureList(
		cloudmock.AzureEvent("restart", "Reboot", time.Now().Add(10*time.Minute), cloudmock.VM)))
	lab.Wait(t, "the acknowledgement", func() bool { return len(mock.Acknowledged()) > 0 })
	lab.AssertClean(t, web, shipper)
	lab.AssertOrder(t, web, shipper)
	awaitPoll(t, mock, cloudmock.AzureEvents)
	if got := mock.Acknowledged(); !slices.Equal(got, []string{"restart"}) {
		t.Errorf("acknowledged %v, want the event once", got)
	}
}

func TestCloudAutoContactsMetadataOnlyOnEvidenceOfACloud(t *testing.T) {
	s := scene(t)
	mock, settings := metadata(t, "auto")
	h := s.Node.Host(257)
	h.Configure(settings)
	// The machine that runs the lab may itself be in a cloud.
	if _, err := os.Stat("/sys/class/dmi"); err == nil {
		h.Write("/etc/systemd/system/bowout.service.d/dmi.conf", "[Service]\nInaccessiblePaths=-/sys/class/dmi\n")
	}
	h.Boot()
	lab.Consistently(t, 2*time.Second, "no metadata is read", func() bool { return mock.Requests() == 0 })

	// A cloud's controller sets this some time after the Node registers.
	s.Node.Patch(`{"spec":{"providerID":"gce://project/zone/worker"}}`)
	lab.Wait(t, "GCE's metadata to be read", func() bool { return mock.Requests(cloudmock.GCEPreempted) > 0 })
	if n := mock.Requests(cloudmock.AWSToken, cloudmock.AzureName); n > 0 {
		t.Errorf("made %d requests in another cloud's protocol", n)
	}
}
