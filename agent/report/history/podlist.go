package history

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"

	"bowout/agent/host/state"
)

const podListFile = "drain-pods.json"

// WritePodList leaves an early copy of a report in a run directory. That is in memory, so the copy is
// there before the first pod can have gone, however long the state directory takes over the report itself.
func WritePodList(runDir string, report *Report) error {
	data, err := json.Marshal(report)
	if err != nil {
		return fmt.Errorf("encode the drain's pods: %w", err)
	}
	return state.Write(filepath.Join(runDir, podListFile), podListFile+".new", data)
}

// ReadPodList returns what WritePodList last left.
func ReadPodList(runDir string) (*Report, error) { return Read(filepath.Join(runDir, podListFile)) }

// AddMissingPods adds the pods that only another copy of the same report lists.
func (r *Report) AddMissingPods(other *Report) {
	for _, pod := range other.Pods {
		if !slices.ContainsFunc(r.Pods, func(listed Pod) bool { return listed.UID == pod.UID }) {
			r.Pods = append(r.Pods, pod)
		}
	}
}
