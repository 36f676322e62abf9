package inplace

import (
	"time"

	"bowout/agent/host/kubelet"
	"bowout/agent/host/state"
	"bowout/agent/model"
)

// record is what a later process needs to go on. It lists the containers because,
// where the runtime stops with the kubelet, nobody can be asked for them again.
type record struct {
	Unit kubelet.Unit `json:"unit"`
	// Socket is that of the runtime in which the containers were found.
	Socket string `json:"socket"`
	All    bool   `json:"all"`
	// Since is when the kubelet was first stopped.
	Since time.Time `json:"since"`
	Pods  []pod     `json:"pods"`
}

// pod is one that has a container, running or not.
type pod struct {
	Pod     model.Pod   `json:"pod"`
	Running []container `json:"running"`
}

// container holds no hook, since one may carry a credential.
type container struct {
	ID         string `json:"id"`
	Name       string `json:"name"`
	HasPreStop bool   `json:"hasPreStop"`
	// Scope is empty if systemd was not seen to have one for the container.
	Scope string `json:"scope"`
}

func (r record) pod(uid string) (pod, bool) {
	for i := range r.Pods {
		if r.Pods[i].Pod.UID == uid {
			return r.Pods[i], true
		}
	}
	return pod{}, false
}

// current is this process's takeover, or else the one that an earlier process left, or nil.
// If the record cannot be read, the guard still starts the kubelet.
func (r *Runtime) current() *takeover {
	if held := r.held.Load(); held != nil {
		return held
	}
	left, err := state.ReadJSON[record](r.recordPath)
	if err != nil || left.Unit.Name == "" {
		return nil
	}
	return &takeover{record: left}
}
