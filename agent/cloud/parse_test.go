package cloud

import (
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"bowout/test/cloudmock"
)

func parseAzure(body []byte) reading { return parseAzureEvents(body, cloudmock.VM) }

func TestOnlyWhatTakesThisMachineDownIsANotice(t *testing.T) {
	azure := func(kind string, resources ...string) string {
		return cloudmock.AzureList(cloudmock.AzureEvent("e", kind, noon(), resources...))
	}
	aws := func(code, state string) string {
		return cloudmock.AWSList(cloudmock.AWSEvent("e", code, state, noon()))
	}
	const notice, nothing, problem = "a notice", "nothing", "a problem"
	for _, c := range []struct {
		parse      func([]byte) reading
		body, want string
	}{
		{parseAWSSpot, `{"action":"hibernate","time":"2031-03-04T12:00:00Z"}`, notice},
		{parseAWSSpot, `{"action":"stop","time":"soon"}`, problem},
		{parseAWSSpot, `{}`, problem},
		{parseAWSSpot, ``, problem},
		{parseAWSRebalance, `{}`, problem},
		{parseAWSLifecycle, "Warmed:Stopped", notice},
		{parseAWSLifecycle, "InService", nothing},
		{parseAWSLifecycle, "Standby", nothing},
		{parseAWSLifecycle, "Termin", problem},
		{parseAWSMaintenance, aws("instance-retirement", "active"), notice},
		{parseAWSMaintenance, aws("system-reboot", "completed"), nothing},
		{parseAWSMaintenance, aws("system-reboot", "canceled"), nothing},
		{parseAWSMaintenance, strings.Replace(aws("system-reboot", "active"), "scheduled", "[Completed] scheduled", 1), nothing},
		{parseAWSMaintenance, aws("repaint", "active"), problem},
		{parseAWSMaintenance, `null`, problem},
		{parseAWSMaintenance, `[null]`, problem},
		{parseGCEPreempted, "", problem},
		{parseGCEMaintenance, "SHUTDOWN_ON_HOST_MAINTENANCE", notice},
		{parseGCEMaintenance, "MIGRATE_ON_HOST_MAINTENANCE", nothing},
		{parseAzure, azure("Terminate", cloudmock.VM), notice},
		{parseAzure, azure("Redeploy", "workers_4", strings.ToUpper(cloudmock.VM)), notice},
		{parseAzure, cloudmock.AzureList(cloudmock.AzureEvent("e", "Reboot", time.Time{}, cloudmock.VM)), notice},
		{parseAzure, azure("Freeze", cloudmock.VM), nothing},
		{parseAzure, azure("Preempt", cloudmock.VM+"0"), nothing},
		{parseAzure, azure("Repaint", cloudmock.VM), problem},
		{parseAzure, azure("Preempt"), problem},
		{parseAzure, `{"error":"try again"}`, problem},
	} {
		got := nothing
		if r := c.parse([]byte(c.body)); len(r.notices) > 0 {
			got = notice
		} else if r.err != nil {
			got = problem
		}
		if got != c.want {
			t.Errorf("%s is %s, want %s", c.body, got, c.want)
		}
	}
}

// fuzz checks that whatever a provider's parsers make of a reply is fit to be
// logged and stored, and that a reply which is cut short is a problem.
func fuzz(f *testing.F, provider string, parsers ...func([]byte) reading) {
	f.Helper()
	for _, a := range announcements() {
		if a.provider == provider {
			f.Add([]byte(a.body))
		}
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, parse := range parsers {
			r := parse(body)
			if r.err != nil && (strings.ContainsFunc(r.err.Error(), unicode.IsControl) || len(r.err.Error()) > 1300) {
				t.Errorf("unfit problem %q", r.err)
			}
			for _, n := range r.notices {
				if !isName(n.ID) || n.Detail == "" || strings.ContainsFunc(n.Detail, unicode.IsControl) {
					t.Errorf("unfit notice %+v", n)
				}
			}
			if len(body) > 0 && len(r.notices) > 0 && slices.Contains([]byte("{["), body[0]) {
				if torn := parse(body[:len(strings.TrimSpace(string(body)))-1]); torn.err == nil || len(torn.notices) > 0 {
					t.Errorf("a torn reply gave %+v", torn)
				}
			}
		}
	})
}

func FuzzAWS(f *testing.F) {
	fuzz(f, "aws", parseAWSSpot, parseAWSMaintenance, parseAWSLifecycle, parseAWSRebalance)
}

func FuzzGCE(f *testing.F) { fuzz(f, "gce", parseGCEPreempted, parseGCEMaintenance) }

func FuzzAzure(f *testing.F) { fuzz(f, "azure", parseAzure) }
