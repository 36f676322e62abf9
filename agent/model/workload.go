package model

import (
	"strconv"
	"strings"
	"time"
)

// WorkloadOf names what the operator would edit: a Deployment, and not its ReplicaSet.
func WorkloadOf(pod *Pod) Workload {
	workload := ControllerOf(pod)
	switch deployment := pod.Deployment(); {
	case pod.Mirror() || pod.Static:
		// The kubelet adds the node's name to that of the manifest.
		workload.Kind, workload.Name = "StaticPod", strings.TrimSuffix(pod.Name, "-"+pod.Node)
	case pod.Unmanaged():
		workload.Kind, workload.Name = "Pod", pod.Name
	case deployment != "":
		workload.Kind, workload.Name = "Deployment", deployment
	case cronJobOf(pod) != "":
		workload.Kind, workload.Name = "CronJob", cronJobOf(pod)
	}
	return workload
}

// cronJobOf returns "" unless a pod is of a Job that a CronJob made. A pod does not say so, but such a
// Job is named CRONJOB-MINUTE, with the minute since 1970 at which it was due, not long before the pod started.
func cronJobOf(pod *Pod) string {
	const longestRun = 30 * 24 * time.Hour
	at := strings.LastIndex(pod.Owner.Name, "-")
	minute, err := strconv.ParseInt(pod.Owner.Name[at+1:], 10, 32)
	if pod.Owner.Kind != "Job" || at < 0 || err != nil || pod.Started.Sub(time.Unix(minute*60, 0)).Abs() > longestRun {
		return ""
	}
	return pod.Owner.Name[:at]
}

// MarshalJSON writes Extra too.
func (w Workload) MarshalJSON() ([]byte, error) { return EncodeKeeping(plainWorkload(w), w.Extra) }

// UnmarshalJSON puts unknown fields into Extra.
func (w *Workload) UnmarshalJSON(data []byte) (err error) {
	w.Extra, err = DecodeKeeping(data, (*plainWorkload)(w))
	return err
}

// Workload names a controller.
type Workload struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Critical is true if the node takes no traffic until its pod is back.
	Critical bool `json:"critical,omitempty"`
	// Extra holds the fields that a newer bowout wrote.
	Extra UnknownFields `json:"-"`
}

func (w Workload) String() string { return w.Kind + " " + w.Namespace + "/" + w.Name }

// ControllerOf names a pod's controller.
func ControllerOf(pod *Pod) Workload {
	return Workload{Kind: pod.Owner.Kind, Namespace: pod.Namespace, Name: pod.Owner.Name}
}
