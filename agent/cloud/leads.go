package cloud

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
)

const (
	// minLead leaves the pods one second, the shortest possible grace period.
	minLead = model.ReleaseMargin + time.Second
	maxLead = 48 * time.Hour
)

// Leads is how long each feed's notices leave when they give no time, or one
// that has passed. Zero is the feed's default.
type Leads struct {
	AWSSpot, AWSMaintenance, AWSAutoScaling time.Duration
	GCEPreemption, GCEMaintenance           time.Duration
	AzureEvents                             time.Duration
	AlibabaSpot, TencentSpot                time.Duration
}

// ParseLeads reads a list of FEED=DURATION, separated by semicolons or commas.
func ParseLeads(text string) (Leads, error) {
	var l Leads
	fields := map[string]*time.Duration{
		awsSpot: &l.AWSSpot, awsMaintenance: &l.AWSMaintenance, awsAutoScaling: &l.AWSAutoScaling,
		gcePreemption: &l.GCEPreemption, gceMaintenance: &l.GCEMaintenance, azureEvents: &l.AzureEvents,
		alibabaSpot: &l.AlibabaSpot, tencentSpot: &l.TencentSpot,
	}
	for _, item := range strings.FieldsFunc(text, func(r rune) bool { return r == ';' || r == ',' }) {
		if item = strings.TrimSpace(item); item == "" {
			continue
		}
		name, value, _ := strings.Cut(item, "=")
		name = strings.TrimSpace(name)
		lead, err := time.ParseDuration(strings.TrimSpace(value))
		switch field := fields[name]; {
		case field == nil:
			return Leads{}, fmt.Errorf("%.60q is not a feed with a lead: use %s, %s, %s, %s, %s, %s, %s or %s",
				name, awsSpot, awsMaintenance, awsAutoScaling, gcePreemption, gceMaintenance, azureEvents, alibabaSpot, tencentSpot)
		case err != nil:
			return Leads{}, fmt.Errorf("%.60q has no duration: write it as %s=90s", item, name)
		case lead < minLead || lead > maxLead:
			return Leads{}, fmt.Errorf("%s=%s is out of range: use %s to 48h", name, lead, minLead)
		case *field != 0:
			return Leads{}, fmt.Errorf("%s is given twice: keep one", name)
		default:
			*field = lead
		}
	}
	return l, nil
}

// apply gives a notice the lead of its feed.
func (l Leads) apply(feed string, n *pass.Notice) {
	switch feed {
	case awsSpot:
		n.Lead = cmp.Or(l.AWSSpot, 2*time.Minute)
	case awsMaintenance:
		n.Lead = cmp.Or(l.AWSMaintenance, 2*time.Minute)
	case awsAutoScaling:
		// The time-out of the group's lifecycle hook is not in the metadata.
		n.Lead, n.NoDeadline = l.AWSAutoScaling, l.AWSAutoScaling == 0
	case gcePreemption:
		n.Lead = cmp.Or(l.GCEPreemption, 30*time.Second)
	case gceMaintenance:
		n.Lead, n.GPULead = cmp.Or(l.GCEMaintenance, time.Minute), cmp.Or(l.GCEMaintenance, time.Hour)
	case azureEvents:
		n.Lead = cmp.Or(l.AzureEvents, 30*time.Second)
	case alibabaSpot:
		n.Lead = cmp.Or(l.AlibabaSpot, 5*time.Minute)
	case tencentSpot:
		n.Lead = cmp.Or(l.TencentSpot, 2*time.Minute)
	}
}
