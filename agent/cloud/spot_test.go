package cloud

import (
	"io"
	"net/http"
	"testing"

	"bowout/test/cloudmock"
)

func TestAlibabasTokenIsKeptUntilItIsRefused(t *testing.T) {
	r := newRig(t, "alibaba")
	r.Set(cloudmock.AlibabaSpot, "2031-03-04T12:00:00Z")
	for i, wantTokens := range []int{1, 1, 2} {
		if i == 2 {
			r.ExpireTokens()
		}
		if got := r.source.Probe(t.Context())[0]; len(got.Notices) != 1 || r.Requests(cloudmock.AlibabaToken) != wantTokens {
			t.Errorf("reading %d gave %+v after %d requests for a token", i, got, r.Requests(cloudmock.AlibabaToken))
		}
	}
}

func TestAlibabaIsReadWithoutATokenIfItGivesNone(t *testing.T) {
	r := newRig(t, "alibaba")
	r.Break(cloudmock.AlibabaToken, cloudmock.Status(http.StatusNotFound))
	if got := r.source.Probe(t.Context())[0]; got.Problem == "" {
		t.Errorf("got %+v from a service that insists on a token", got)
	}
	r.Break(cloudmock.AlibabaSpot, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "2031-03-04T12:00:00Z\n") })
	if got := r.source.Probe(t.Context())[0]; len(got.Notices) != 1 || !got.Notices[0].At.Equal(noon()) {
		t.Errorf("got %+v", got)
	}
}

func TestAnEmptyTerminationTimeIsNoNotice(t *testing.T) {
	for provider, endpoint := range map[string]cloudmock.Endpoint{"alibaba": cloudmock.AlibabaSpot, "tencent": cloudmock.TencentSpot} {
		r := newRig(t, provider)
		r.Set(endpoint, "\n")
		if got := r.source.Probe(t.Context())[0]; got.Problem != "" || len(got.Notices) > 0 {
			t.Errorf("%s gave %+v", provider, got)
		}
	}
}
