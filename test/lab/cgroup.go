package lab

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// cgroups returns the lab's directory in each hierarchy where systemd tracks processes:
// one on a unified machine, two on a hybrid one. The name of the PID namespace keeps labs apart.
func cgroups() []string {
	memberships, _ := os.ReadFile("/proc/self/cgroup")
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	mounts := map[string][]string{
		"":             {"/sys/fs/cgroup", "/sys/fs/cgroup/unified"},
		"name=systemd": {"/sys/fs/cgroup/systemd"},
	}
	var dirs []string
	for line := range strings.Lines(string(memberships)) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controllers, path, _ := strings.Cut(rest, ":")
		for _, mount := range mounts[controllers] {
			if _, err := os.Stat(filepath.Join(mount, path, "cgroup.procs")); err == nil {
				dirs = append(dirs, filepath.Join(mount, path, "bowout-lab-"+strings.Trim(namespace, "pid:[]")))
			}
		}
	}
	return dirs
}

// inNewCgroup returns the start of a command line, which runs the rest in a new cgroup inside the lab's.
func (l *Lab) inNewCgroup(t T, kind string) []string {
	t.Helper()
	var script strings.Builder
	for _, parent := range cgroups() {
		dir := filepath.Join(parent, fmt.Sprintf("%s-%d", kind, l.serial.Add(1)))
		Must(t, os.MkdirAll(dir, 0o755))
		fmt.Fprintf(&script, "echo $$ >'%s/cgroup.procs' && ", dir)
	}
	return []string{"sh", "-c", script.String() + `exec "$@"`, "sh"}
}

func hasCgroupV2() bool {
	return slices.ContainsFunc([]string{"/sys/fs/cgroup", "/sys/fs/cgroup/unified"}, func(mount string) bool {
		_, err := os.Stat(filepath.Join(mount, "cgroup.controllers"))
		return err == nil
	})
}

// removeCgroups removes the one thing that would outlive the lab's namespaces.
func removeCgroups() {
	for _, root := range cgroups() {
		var dirs []string
		_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				dirs = append(dirs, path)
			}
			return nil
		})
		for _, dir := range slices.Backward(dirs) {
			_ = os.Remove(dir)
		}
	}
}
