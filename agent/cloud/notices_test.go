package cloud

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"bowout/test/cloudmock"
)

func TestAFewEmptyReadingsWithdrawNothingEvenAtTheStart(t *testing.T) {
	r := newRig(t, "aws")
	var readings atomic.Int32
	r.Break(cloudmock.AWSSpot, func(w http.ResponseWriter, _ *http.Request) {
		if readings.Add(1)%3 != 0 {
			w.WriteHeader(http.StatusNotFound)
			return
		}
		_, _ = fmt.Fprint(w, cloudmock.Spot(noon()))
	})
	r.run()
	r.lists("aws-spot", announcements()[0].want)
	r.polled(cloudmock.AWSSpot, 7)
	r.Break(cloudmock.AWSSpot, cloudmock.Status(http.StatusInternalServerError))
	r.fails("aws-spot", "HTTP 500")
}

func TestGCEMaintenanceTakesItsTimeFromUpcomingMaintenance(t *testing.T) {
	soon := time.Now().Add(40 * time.Minute).Truncate(time.Second)
	window := func(key string, at time.Time) string { return fmt.Sprintf("{%q:%q}", key, at.Format(time.RFC3339)) }
	for body, want := range map[string]time.Time{
		window("windowStartTime", soon):                   soon,
		window("window_start_time", soon):                 soon,
		window("windowStartTime", soon.Add(72*time.Hour)): {},
		window("windowStartTime", soon.Add(-time.Hour)):   {},
		`{"error":"no notifications have been received"}`: {},
		"NONE": {},
	} {
		r := newRig(t, "gce")
		r.Set(cloudmock.GCEMaintenance, "TERMINATE_ON_HOST_MAINTENANCE")
		r.Set(cloudmock.GCEUpcoming, body)
		if got := r.source.Probe(t.Context())[1]; got.Problem != "" || len(got.Notices) != 1 || !got.Notices[0].At.Equal(want) {
			t.Errorf("%s gave %+v", body, got)
		}
	}
}

func TestOnlyAnAzureRestartThatHadStartedByTheFirstReadingLingers(t *testing.T) {
	started := func(id, kind string) string { return cloudmock.AzureEvent(id, kind, time.Time{}, cloudmock.VM) }
	r := newRig(t, "azure")
	r.Set(cloudmock.AzureEvents, cloudmock.AzureList(started("old", "Reboot"), started("spot", "Preempt")))
	r.run()
	r.next("azure-events")
	r.Set(cloudmock.AzureEvents, cloudmock.AzureList(started("old", "Reboot"), started("spot", "Preempt"), started("new", "Reboot")))
	if got := r.next("azure-events").Notices; len(got) != 3 || !got[0].Lingering || got[1].Lingering || got[2].Lingering || !got[2].EndsAtBoot {
		t.Errorf("got %+v", got)
	}
}

func TestOnlyAzuresFirstAnswerMayBeSlow(t *testing.T) {
	r := newRig(t, "azure")
	if _, err := r.source.azure.name(t.Context()); err != nil {
		t.Fatal(err)
	}
	r.source.azure.client.timeout = time.Nanosecond
	if got := r.source.azure.read(t.Context(), ""); got.err != nil {
		t.Errorf("the first reading: %v", got.err)
	}
	r.Break(cloudmock.AzureEvents, cloudmock.Hang)
	if got := r.source.azure.read(t.Context(), ""); got.err == nil || !strings.Contains(got.err.Error(), "in time") {
		t.Errorf("the second reading: %v", got.err)
	}
}

func TestAProbeDoesNotSwitchAzuresFeedOn(t *testing.T) {
	r := newRig(t, "azure")
	if got := r.source.Probe(t.Context())[0]; !got.Unasked || got.Problem != "" || r.Requests(cloudmock.AzureEvents) > 0 {
		t.Errorf("got %+v after %d requests for events", got, r.Requests(cloudmock.AzureEvents))
	}
	r = newRig(t, "azure")
	r.Break(cloudmock.AzureName, cloudmock.Status(http.StatusForbidden))
	if got := r.source.Probe(t.Context())[0]; got.Unasked || got.Problem == "" {
		t.Errorf("got %+v from a service that refuses", got)
	}
}

func TestRetryAfterIsObeyedWithinALimit(t *testing.T) {
	for _, c := range []struct {
		header        string
		underDeadline bool
		want          time.Duration
	}{{"", false, 2 * time.Second}, {"5", false, 5 * time.Second}, {"3600", false, 8 * time.Second}, {"3600", true, 3 * time.Second}} {
		r := newRig(t, "gce")
		r.Break(cloudmock.GCEPreempted, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", c.header)
			w.WriteHeader(http.StatusTooManyRequests)
		})
		if got := r.source.nextPause(time.Second, r.source.feeds[0].read(t.Context(), "").err, c.underDeadline); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestASettingReplacesEachFeedsLead(t *testing.T) {
	for _, a := range announcements() {
		if a.want.Advice {
			continue
		}
		leads, err := ParseLeads(a.feed + " = 7m; ")
		r := newRig(t, a.provider)
		r.source.leads = leads
		r.Set(a.endpoint, a.body)
		r.run()
		if n := r.next(a.feed).Notices[0]; err != nil || n.Lead != 7*time.Minute || n.NoDeadline || n.GPULead != 0 && n.GPULead != n.Lead {
			t.Errorf("%s gave %+v, %v", a.feed, n, err)
		}
	}
}

func TestABadLeadIsRefusedWithItsCause(t *testing.T) {
	for text, words := range map[string]string{
		"gce=30s": "use aws-spot", "aws-rebalance=1m": "not a feed with a lead", "aws-spot": "aws-spot=90s", "aws-spot=90": "aws-spot=90s",
		"aws-spot=1s": "out of range", "aws-spot=49h": "out of range", "aws-spot=1m,aws-spot=2m": "twice",
	} {
		if _, err := ParseLeads(text); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%s: got %v, want %q", text, err, words)
		}
	}
}
