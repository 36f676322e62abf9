package view

import (
	"errors"
	"testing"
	"time"

	"bowout/agent/engine/forecast"
	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/ops/check"
	"bowout/agent/report/history"
	"bowout/systemd"
)

func TestCheckNamesAFixForEachFinding(t *testing.T) {
	expect(t, "check", check.Judge(check.Facts{
		Host: check.Host{
			Locked: true, KubeletLock: true, Version: 247, Missed: true, Window: 2 * time.Minute, Limit: 30 * time.Second,
			LimitFile: systemd.LimitFile{Path: "/usr/lib/systemd/logind.conf.d/vendor.conf", Limit: 30 * time.Second},
			Holder:    "DaemonSet pod, pid 412", Standby: "systemd unit, pid 977", Verdict: &history.Verdict{Protected: true},
		},
		Cluster: check.Cluster{
			Node: &model.Node{Name: "worker-1"}, NodeFrom: "the credentials", Credentials: "/etc/kubernetes/kubelet.conf", Kubelet: true,
			SlotsDenied: true, Forecast: forecast.Make(troubled(), now()),
		},
		Cloud: check.Cloud{Setting: "auto", Provider: "aws", Feeds: []pass.Feed{{Name: "aws-spot"}, {Name: "aws-maintenance", Problem: hostile}}},
	}), (*Page).Check)

	expect(t, "check-failed", check.Judge(check.Facts{
		Host:    check.Host{Logind: systemd.ErrNoBus},
		Cluster: check.Cluster{Problem: errors.New("connection refused")},
		Cloud:   check.Cloud{Setting: "auto"},
	}), (*Page).Check)
}
