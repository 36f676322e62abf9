package forecast

import (
	"testing"
	"time"

	"bowout/agent/model"
)

func TestThePodsOfACronJobsRunsAreOneWorkload(t *testing.T) {
	started := time.Unix(29_500_060*60, 0)
	for owner, want := range map[model.Owner]string{
		{Kind: "Job", Name: "db-backup-29500000"}:  "CronJob db-backup",
		{Kind: "Job", Name: "db-backup-29500060"}:  "CronJob db-backup",
		{Kind: "Job", Name: "migrate-20260202"}:    "Job migrate-20260202",
		{Kind: "Job", Name: "migrate"}:             "Job migrate",
		{Kind: "Job", Name: "29500000"}:            "Job 29500000",
		{Kind: "StatefulSet", Name: "db-29500000"}: "StatefulSet db-29500000",
	} {
		if got := model.WorkloadOf(&model.Pod{Owner: owner, Started: started}); got.Kind+" "+got.Name != want {
			t.Errorf("%+v: got %+v, want %s", owner, got, want)
		}
	}
}
