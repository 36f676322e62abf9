package history

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"bowout/agent/host/state"
)

const (
	// kept is how many reports are kept.
	kept = 20
	// nameLayout makes names sort by time.
	nameLayout = "20060102T150405.000Z.json"
)

// Store is the state directory.
type Store struct{ Dir string }

func (s Store) reports() string { return filepath.Join(s.Dir, "reports") }

// Path is where the report of the drain that began at a time is kept.
func (s Store) Path(started time.Time) string {
	return filepath.Join(s.reports(), stamp(started).Format(nameLayout))
}

// Recent returns the nth report, counting back from the latest, which is 1.
func (s Store) Recent(n int) (*Report, error) {
	paths, err := s.list()
	switch {
	case err != nil:
		return nil, err
	case len(paths) == 0:
		return nil, fmt.Errorf("there is no report in %s: no agent has drained this host yet", s.reports())
	case n > len(paths):
		return nil, fmt.Errorf("there is no report %d: the oldest is %d", n, len(paths))
	}
	return Read(paths[n-1])
}

// All returns the reports, newest first, with nil for one that cannot be read.
func (s Store) All() ([]*Report, error) {
	paths, err := s.list()
	reports := make([]*Report, len(paths))
	for i, path := range paths {
		reports[i], _ = Read(path) // Recent says what is wrong with it
	}
	return reports, err
}

// list returns the paths of the saved reports, newest first.
func (s Store) list() ([]string, error) {
	entries, err := os.ReadDir(s.reports())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("list the reports: %w", err)
	}
	var paths []string
	for _, entry := range slices.Backward(entries) {
		if _, err := time.Parse(nameLayout, entry.Name()); err == nil {
			paths = append(paths, filepath.Join(s.reports(), entry.Name()))
		}
	}
	return paths, nil
}

// Save replaces a drain's report, and removes the oldest beyond those kept.
func (s Store) Save(report *Report) error {
	data, err := json.MarshalIndent(report, "", "  ")
	if err != nil {
		return fmt.Errorf("encode the report: %w", err)
	}
	path := s.Path(report.Started)
	if err := state.WriteVia(path, ".partial", append(data, '\n')); err != nil {
		return fmt.Errorf("save the report: %w", err)
	}
	others, err := s.list()
	// After the clock is set back, the newest report has the oldest name.
	others = slices.DeleteFunc(others, func(other string) bool { return other == path })
	for _, old := range others[min(len(others), kept-1):] {
		err = errors.Join(err, os.Remove(old))
	}
	return err
}

// Remove removes the report of the drain that began at a time, if there is one.
func (s Store) Remove(started time.Time) error { return os.RemoveAll(s.Path(started)) }

// Read reads the report in a file.
func Read(path string) (*Report, error) {
	data, err := state.Read(path)
	if err != nil {
		return nil, fmt.Errorf("read the report: %w", err)
	}
	report, err := Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return report, nil
}

const podListFile = "drain-pods.json"

// WritePodList leaves an early copy of a report in a run directory. That is in memory, so the copy is
// there before the first pod can have gone, however long the state directory takes over the report itself.
func WritePodList(runDir string, report *Report) error {
	return state.WriteJSON(filepath.Join(runDir, podListFile), report)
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
