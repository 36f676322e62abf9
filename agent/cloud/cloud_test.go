package cloud

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"bowout/agent/engine/pass"
	"bowout/agent/problem"
	"bowout/test/cloudmock"
)

func noon() time.Time { return time.Date(2031, time.March, 4, 12, 0, 0, 0, time.UTC) }

// A rig is a Source and the mock on loopback that it reads.
type rig struct {
	*cloudmock.Mock
	t       *testing.T
	source  *Source
	reports map[string]chan pass.Feed
}

func newRig(t *testing.T, provider string) *rig {
	t.Helper()
	mock := cloudmock.New()
	server := httptest.NewServer(mock)
	t.Cleanup(server.Close)
	r := rigAt(t, provider, server.URL)
	r.Mock = mock
	return r
}

func rigAt(t *testing.T, provider, url string) *rig {
	t.Helper()
	source, err := New(Options{Provider: provider, MetadataURL: url, Rebalance: true})
	if err != nil {
		t.Fatal(err)
	}
	source.interval = 5 * time.Millisecond
	return &rig{t: t, source: source, reports: map[string]chan pass.Feed{}}
}

func (r *rig) run() {
	for _, name := range r.source.Feeds() {
		r.reports[name] = make(chan pass.Feed, 100)
	}
	var wg sync.WaitGroup
	wg.Go(func() { r.source.Run(r.t.Context(), func(f pass.Feed) { r.reports[f.Name] <- f }) })
	r.t.Cleanup(wg.Wait)
}

func (r *rig) next(feed string) pass.Feed {
	r.t.Helper()
	select {
	case f := <-r.reports[feed]:
		return f
	case <-time.After(30 * time.Second):
		r.t.Fatalf("%s made no report", feed)
		return pass.Feed{}
	}
}

// lists requires the feed's very next report to be these notices.
func (r *rig) lists(feed string, want ...pass.Notice) {
	r.t.Helper()
	if diff := cmp.Diff(pass.Feed{Name: feed, Notices: want}, r.next(feed), cmpopts.EquateEmpty()); diff != "" {
		r.t.Fatalf("%s (-want +got):\n%s", feed, diff)
	}
}

func (r *rig) fails(feed, words string) {
	r.t.Helper()
	if got := r.next(feed); !strings.Contains(got.Problem, words) || len(got.Notices) > 0 {
		r.t.Fatalf("%s reported %+v, want only a problem with %q", feed, got, words)
	}
}

// polled waits until an endpoint has been asked n more times.
func (r *rig) polled(e cloudmock.Endpoint, n int) {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), 30*time.Second)
	defer cancel()
	for goal := r.Requests(e) + n; r.Requests(e) < goal; {
		select {
		case <-ctx.Done():
			r.t.Fatalf("%s is no longer polled", e)
		case <-time.After(time.Millisecond):
		}
	}
}

type announcement struct {
	provider, feed string
	endpoint       cloudmock.Endpoint
	body           string
	want           pass.Notice
}

func announcements() []announcement {
	return []announcement{
		{"aws", "aws-spot", cloudmock.AWSSpot, cloudmock.Spot(noon()),
			pass.Notice{ID: "spot", Detail: "spot interruption (terminate)", At: noon(), Lead: 2 * time.Minute}},
		{"aws", "aws-maintenance", cloudmock.AWSMaintenance, cloudmock.AWSList(cloudmock.AWSEvent("e1", "system-reboot", "active", noon())),
			pass.Notice{ID: "e1", Detail: "scheduled system-reboot", At: noon(), Lead: 2 * time.Minute}},
		{"aws", "aws-autoscaling", cloudmock.AWSLifecycle, "Terminated",
			pass.Notice{ID: "Terminated", Detail: "Auto Scaling target state Terminated", NoDeadline: true}},
		{"aws", "aws-rebalance", cloudmock.AWSRebalance, cloudmock.Rebalance(noon()),
			pass.Notice{ID: "rebalance", Detail: "rebalance recommendation", Advice: true}},
		{"gce", "gce-preemption", cloudmock.GCEPreempted, "TRUE", pass.Notice{ID: "preempted", Detail: "preemption", Lead: 30 * time.Second, EndsAtBoot: true}},
		{"gce", "gce-maintenance", cloudmock.GCEMaintenance, "TERMINATE_ON_HOST_MAINTENANCE",
			pass.Notice{ID: "maintenance", Detail: "host maintenance that stops the VM", Imminent: true, Lead: time.Minute, GPULead: time.Hour}},
		{"azure", "azure-events", cloudmock.AzureEvents, cloudmock.AzureList(cloudmock.AzureEvent("e1", "Preempt", noon(), cloudmock.VM)),
			pass.Notice{ID: "e1", Detail: "scheduled Preempt", At: noon(), Lead: 30 * time.Second, Acknowledgeable: true}},
		{"alibaba", "alibaba-spot", cloudmock.AlibabaSpot, "2031-03-04T12:00:00Z",
			pass.Notice{ID: "spot", Detail: "spot interruption", At: noon(), Lead: 5 * time.Minute}},
		{"tencent", "tencent-spot", cloudmock.TencentSpot, "2031-03-04 20:00:00",
			pass.Notice{ID: "spot", Detail: "spot interruption", At: noon(), Lead: 2 * time.Minute}},
	}
}

func TestEachFeedReportsANoticeAndItsWithdrawal(t *testing.T) {
	for _, a := range announcements() {
		t.Run(a.feed, func(t *testing.T) {
			r := newRig(t, a.provider)
			r.run()
			r.lists(a.feed)
			r.Set(a.endpoint, a.body)
			r.lists(a.feed, a.want)
			r.Withdraw()
			r.lists(a.feed)
		})
	}
}

func TestAGarbledReplyIsAProblemAndTheFeedRecovers(t *testing.T) {
	for _, a := range announcements() {
		t.Run(a.feed, func(t *testing.T) {
			r := newRig(t, a.provider)
			r.Set(a.endpoint, "<html>\x1b[2J")
			r.run()
			r.fails(a.feed, `"<html>\x1b[2J"`)
			r.Set(a.endpoint, a.body)
			r.lists(a.feed, a.want)
		})
	}
}

func TestAFailureIsReportedOnceAndHidesNoOtherFeed(t *testing.T) {
	elsewhere := cloudmock.New()
	target := httptest.NewServer(elsewhere)
	defer target.Close()
	for words, fault := range map[string]http.HandlerFunc{
		"did not answer in time": cloudmock.Hang,
		"HTTP 500":               cloudmock.Status(http.StatusInternalServerError),
		"HTTP 401":               cloudmock.Status(http.StatusUnauthorized),
		"throttling":             cloudmock.Status(http.StatusTooManyRequests),
		"HTTP 302":               http.RedirectHandler(target.URL, http.StatusFound).ServeHTTP,
		"cannot read":            func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"larger than": func(w http.ResponseWriter, _ *http.Request) {
			for err := error(nil); err == nil; {
				_, err = w.Write(make([]byte, 4096))
			}
		},
	} {
		t.Run(words, func(t *testing.T) {
			r := newRig(t, "aws")
			r.Break(cloudmock.AWSMaintenance, fault)
			r.run()
			r.lists("aws-spot")
			r.Set(cloudmock.AWSSpot, cloudmock.Spot(noon()))
			r.lists("aws-spot", announcements()[0].want)
			r.fails("aws-maintenance", words)
			r.polled(cloudmock.AWSMaintenance, 1)
			r.Break(cloudmock.AWSMaintenance, nil)
			r.lists("aws-maintenance")
		})
	}
	if n := elsewhere.Requests(); n > 0 {
		t.Errorf("followed a redirect %d times", n)
	}
}

func TestAGarbledEntryNeitherHidesNorWithdrawsANotice(t *testing.T) {
	event := func(id string) string { return cloudmock.AWSEvent(id, "instance-stop", "active", noon()) }
	notice := func(id string) pass.Notice {
		return pass.Notice{ID: id, Detail: "scheduled instance-stop", At: noon(), Lead: 2 * time.Minute}
	}
	r := newRig(t, "aws")
	r.Set(cloudmock.AWSMaintenance, cloudmock.AWSList(event("old")))
	r.run()
	r.lists("aws-maintenance", notice("old"))
	r.Set(cloudmock.AWSMaintenance, cloudmock.AWSList(`{"EventId":"old","NotBefore":7}`, event("new")))
	partly := func(want ...pass.Notice) {
		t.Helper()
		got := r.next("aws-maintenance")
		if diff := cmp.Diff(want, got.Notices); diff != "" || got.Code != problem.FeedUnreadable || len(got.Unread) != 1 {
			t.Fatalf("got %+v\n%s", got, diff)
		}
	}
	partly(notice("new"), notice("old"))
	r.polled(cloudmock.AWSMaintenance, 2*readingsToWithdraw)
	r.Set(cloudmock.AWSMaintenance, cloudmock.AWSList(`{"EventId":"old","NotBefore":7}`))
	partly(notice("old"))
	r.Withdraw()
	r.lists("aws-maintenance", notice("old"))
	r.lists("aws-maintenance")
}

func TestAnExpiredAWSTokenIsReplacedWithoutAReport(t *testing.T) {
	r := newRig(t, "aws")
	r.run()
	r.lists("aws-spot")
	r.ExpireTokens()
	r.polled(cloudmock.AWSSpot, 5)
	r.Set(cloudmock.AWSSpot, cloudmock.Spot(noon()))
	r.lists("aws-spot", announcements()[0].want)
	if n := r.Requests(cloudmock.AWSToken); n > 2*len(r.source.Feeds()) {
		t.Errorf("asked for %d tokens, want two for each feed at most", n)
	}
}

func TestAMissingAWSTokenEndpointIsNotTakenForNoNotice(t *testing.T) {
	r := newRig(t, "aws")
	r.Break(cloudmock.AWSToken, cloudmock.Status(http.StatusNotFound))
	r.run()
	r.fails("aws-spot", "IMDSv2 token")
}

func TestGCEIsLongPolled(t *testing.T) {
	r := newRig(t, "gce")
	first := r.source.feeds[0].read(t.Context(), "")
	var query string
	r.Break(cloudmock.GCEPreempted, func(_ http.ResponseWriter, req *http.Request) { query = req.URL.RawQuery })
	r.source.feeds[0].read(t.Context(), first.cursor)
	if want := "wait_for_change=true&timeout_sec=5&last_etag=" + first.cursor; first.cursor == "" || query != want {
		t.Errorf("the second request asked %q, want %q", query, want)
	}
}

func TestAzureIsAcknowledgedOnlyForThisVMAlone(t *testing.T) {
	r := newRig(t, "azure")
	r.Set(cloudmock.AzureEvents, cloudmock.AzureList(
		cloudmock.AzureEvent("shared", "Reboot", noon(), cloudmock.VM, "workers_4"),
		cloudmock.AzureEvent("theirs", "Reboot", noon(), "workers_4"),
		cloudmock.AzureEvent("started", "Reboot", time.Time{}, cloudmock.VM),
		cloudmock.AzureEvent("ours", "Reboot", noon(), cloudmock.VM)))
	for _, id := range []string{"shared", "theirs", "started", "unknown", "ours"} {
		if err := r.source.Acknowledge(t.Context(), id); (err == nil) != (id == "ours") {
			t.Errorf("acknowledging %s: %v", id, err)
		}
	}
	if diff := cmp.Diff([]string{"ours"}, r.Acknowledged()); diff != "" {
		t.Error(diff)
	}
	if other := newRig(t, "aws"); other.source.Acknowledge(t.Context(), "spot") == nil || other.Requests() > 0 {
		t.Error("tried to acknowledge an AWS notice")
	}
}

func TestProbeReadsEveryFeed(t *testing.T) {
	r := newRig(t, "gce")
	r.Break(cloudmock.GCEPreempted, cloudmock.Status(http.StatusServiceUnavailable))
	want := []pass.Feed{
		{Name: "gce-preemption", Problem: "the metadata service answered HTTP 503 Service Unavailable", Code: problem.FeedRefused},
		{Name: "gce-maintenance"},
	}
	if diff := cmp.Diff(want, r.source.Probe(t.Context())); diff != "" {
		t.Error(diff)
	}
}

func TestEachFailureOfAFeedHasItsCode(t *testing.T) {
	for want, fault := range map[problem.Code]http.HandlerFunc{
		problem.FeedThrottled:   cloudmock.Status(http.StatusTooManyRequests),
		problem.FeedRefused:     cloudmock.Status(http.StatusForbidden),
		problem.FeedUnreadable:  func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("MAYBE")) },
		problem.FeedUnreachable: func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		r := newRig(t, "gce")
		r.Break(cloudmock.GCEPreempted, fault)
		if got := r.source.Probe(t.Context())[0]; got.Code != want {
			t.Errorf("got %+v, want %s", got, want)
		}
	}
}

func TestRebalanceAdviceIsOffByDefault(t *testing.T) {
	s, err := New(Options{Provider: "aws", MetadataURL: "http://127.0.0.1:1"})
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]string{"aws-spot", "aws-maintenance", "aws-autoscaling"}, s.Feeds()); diff != "" {
		t.Error(diff)
	}
}

func TestProxySettingsAreIgnored(t *testing.T) {
	// Go exempts loopback from any proxy, so no request to a mock could show this.
	if c, err := newClient("http://127.0.0.1:1"); err != nil || c.transport.Proxy != nil {
		t.Errorf("the client may use a proxy (error %v)", err)
	}
}

func TestBadOptionsAreRefusedByName(t *testing.T) {
	for options, words := range map[Options]string{
		{Provider: "auto", MetadataURL: "http://127.0.0.1:1"}:    "use aws, gce, azure, alibaba or tencent",
		{Provider: "aws", MetadataURL: "127.0.0.1:1"}:            "metadata-url",
		{Provider: "aws", MetadataURL: "http://me@127.0.0.1:1"}:  "metadata-url",
		{Provider: "aws", MetadataURL: "http://127.0.0.1:1/?x="}: "metadata-url",
	} {
		if _, err := New(options); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%+v: got %v, want an error with %q", options, err, words)
		}
	}
}
