package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"bowout/test/lab"
)

// report is what the soak reads of a saved report.
type report struct {
	Started, Ended time.Time
	Outcome        string
	Pods           []reportedPod
}

type reportedPod struct {
	UID, Name, Result, Method, Override string
	Killed                              bool
	ExitCode                            *int
	Asked, Exited                       time.Time
}

// reports returns those of the round's drains, oldest first. They are read from the disk, since the host may be down.
func (r *round) reports() (all []report) {
	paths, err := filepath.Glob(filepath.Join(r.target.Root, "var/lib/bowout/reports/*.json"))
	lab.Must(r.t, err)
	for _, path := range paths {
		text, err := os.ReadFile(path)
		lab.Must(r.t, err)
		var saved report
		if err := json.Unmarshal(text, &saved); err != nil {
			r.t.Fatalf("promise 6: read %s: %v", path, err)
		}
		if !saved.Started.Before(r.start.Truncate(time.Millisecond)) {
			all = append(all, saved)
		}
	}
	return all
}

// of returns the zero value for a pod that the report leaves out.
func (r report) of(pod *lab.Pod) reportedPod {
	for _, reported := range r.Pods {
		if reported.UID == string(pod.UID) {
			return reported
		}
	}
	return reportedPod{}
}

func (r report) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "from %s, with the outcome %q at %s\n", r.Started.Format(time.StampMilli), r.Outcome, r.Ended.Format(time.StampMilli))
	for _, pod := range r.Pods {
		line, _ := json.Marshal(pod) // It came from JSON.
		fmt.Fprintf(&text, "%s\n", line)
	}
	return text.String()
}
