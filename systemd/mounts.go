package systemd

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"
)

// Mount is a file system that is mounted on the host.
type Mount struct {
	Path string
	Type string
	// Device is the same for all mounts of one file system.
	Device string
	// Root is the folder of the file system that is seen at Path.
	Root string
}

// Mounts lists the host's mounts without touching any, so a dead server cannot hang it.
func (s System) Mounts(ctx context.Context) (mounts []Mount, err error) {
	if name, _ := os.ReadFile(s.path("/proc/1/comm")); string(name) == "systemd\n" {
		if table, err := os.ReadFile(s.path("/proc/1/mountinfo")); err == nil {
			return parseMountInfo(string(table)), nil
		}
	}
	// A pod cannot see PID 1. Mount units say less, and older versions have none for a very long path.
	err = s.ask(ctx, "ask systemd for the mounts", func(ctx context.Context, m manager) error {
		units, err := m.runningUnits(ctx, "*.mount")
		for _, unit := range units {
			mount := Mount{Root: "/"}
			if err := cmp.Or(
				m.unitProperty(ctx, unit, "Mount", "Where").Store(&mount.Path),
				m.unitProperty(ctx, unit, "Mount", "Type").Store(&mount.Type),
				m.unitProperty(ctx, unit, "Mount", "What").Store(&mount.Device)); err != nil {
				return err
			}
			// One that was unmounted since the list has no source.
			if mount.Device != "" {
				mounts = append(mounts, mount)
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return mounts, nil
}

// parseMountInfo reads the format of proc_pid_mountinfo(5).
func parseMountInfo(table string) (mounts []Mount) {
	const device, root, path, firstOptional = 2, 3, 4, 6
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`).Replace
	for line := range strings.Lines(table) {
		fields := strings.Split(line, " ")
		if dash := slices.Index(fields, "-"); dash >= firstOptional && dash+1 < len(fields) {
			mounts = append(mounts, Mount{Path: unescape(fields[path]), Type: fields[dash+1], Device: fields[device], Root: unescape(fields[root])})
		}
	}
	return mounts
}
