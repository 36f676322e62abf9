package systemd

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"golang.org/x/sys/unix"
)

// DropIn is where bowout raises logind's limit. Drop-ins apply in the order of
// their names, and vendors ship some that sort after every numbered one.
const DropIn = "/run/systemd/logind.conf.d/zz-bowout.conf"

// defaultLimit applies when no file sets InhibitDelayMaxSec.
const defaultLimit = 5 * time.Second

// configDirs lists where logind looks, highest priority first.
func configDirs() []string {
	return []string{"/etc/systemd", "/run/systemd", "/usr/local/lib/systemd", "/usr/lib/systemd", "/lib/systemd"}
}

// LimitFile is a file that sets InhibitDelayMaxSec.
type LimitFile struct {
	// Path is empty for logind's built-in default.
	Path  string
	Limit time.Duration
}

// LimitFiles is every file that sets the limit, in the order that logind reads them.
type LimitFiles []LimitFile

// Winner is the setting that logind has after its next reload.
func (files LimitFiles) Winner() LimitFile {
	if len(files) == 0 {
		return LimitFile{Limit: defaultLimit}
	}
	return files[len(files)-1]
}

// Own is the limit in DropIn, or 0 if there is none.
func (files LimitFiles) Own() time.Duration {
	for _, file := range files {
		if file.Path == DropIn {
			return file.Limit
		}
	}
	return 0
}

// Needed is what DropIn must say for the limit to be at least floor, or 0 if
// the other files already ensure that. DropIn overrides them, so it never says less
// than any of them.
func (files LimitFiles) Needed(floor time.Duration) time.Duration {
	others := slices.DeleteFunc(slices.Clone(files), func(f LimitFile) bool { return f.Path == DropIn })
	if others.Winner().Limit >= floor {
		return 0
	}
	for _, file := range others {
		floor = max(floor, file.Limit)
	}
	return floor
}

// LimitFiles reads logind's configuration. Like logind, it passes over a file
// that it cannot read and a value that it cannot parse.
func (s System) LimitFiles() LimitFiles {
	var paths []string
	dropIns := map[string]string{}
	for _, dir := range configDirs() {
		main := filepath.Join(dir, "logind.conf")
		if _, err := os.Stat(s.path(main)); err == nil && paths == nil {
			paths = []string{main}
		}
		entries, _ := os.ReadDir(s.path(main + ".d"))
		for _, entry := range entries {
			name := entry.Name()
			if dropIns[name] == "" && strings.HasSuffix(name, ".conf") && !strings.HasPrefix(name, ".") {
				dropIns[name] = filepath.Join(main+".d", name)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(dropIns)) {
		paths = append(paths, dropIns[name])
	}
	var files LimitFiles
	for _, path := range paths {
		text, _ := os.ReadFile(s.path(path))
		if limit, ok := parseLimit(string(text)); ok {
			files = append(files, LimitFile{path, limit})
		}
	}
	return files
}

func parseLimit(text string) (limit time.Duration, found bool) {
	section := ""
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		key, value, _ := strings.Cut(line, "=")
		switch key = strings.TrimSpace(key); {
		case strings.HasPrefix(key, "["):
			section = key
		case section == "[Login]" && key == "InhibitDelayMaxSec":
			if span, ok := parseSpan(value); ok {
				limit, found = span, true
			}
		}
	}
	return limit, found
}

// WriteLimit sets the limit in DropIn, or removes the file if limit is 0.
// logind takes no notice until ReloadLogind.
func (s System) WriteLimit(limit time.Duration) error {
	if limit == 0 {
		if err := os.Remove(s.path(DropIn)); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	}
	return writeIfChanged(s.path(DropIn), fmt.Sprintf(
		"# Written by bowout. Change its window setting, not this file.\n[Login]\nInhibitDelayMaxSec=%s\n", formatSpan(limit)))
}

// parseSpan reads a time span as systemd.time(7) defines it: "90", "1min 30s", "infinity".
func parseSpan(text string) (time.Duration, bool) {
	text = strings.TrimSpace(text)
	if text == "infinity" {
		return Forever, true
	}
	take := func(belongs func(rune) bool) string {
		rest := strings.TrimLeftFunc(text, belongs)
		word := text[:len(text)-len(rest)]
		text = strings.TrimSpace(rest)
		return word
	}
	total := 0.0
	for more := true; more; more = text != "" {
		number, err := strconv.ParseFloat(take(func(r rune) bool { return r == '.' || unicode.IsDigit(r) }), 64)
		unit := spanUnit(take(unicode.IsLetter))
		if err != nil || unit == 0 {
			return 0, false
		}
		total += number * float64(unit)
	}
	if total >= float64(Forever) {
		return Forever, true
	}
	return time.Duration(math.Round(total)), true
}

func spanUnit(name string) time.Duration {
	const day = 24 * time.Hour
	const year = 365*day + day/4
	switch name {
	case "us", "usec", "µs", "μs":
		return time.Microsecond
	case "ms", "msec":
		return time.Millisecond
	case "", "s", "sec", "second", "seconds":
		return time.Second
	case "m", "min", "minute", "minutes":
		return time.Minute
	case "h", "hr", "hour", "hours":
		return time.Hour
	case "d", "day", "days":
		return day
	case "w", "week", "weeks":
		return 7 * day
	case "M", "month", "months":
		return year / 12
	case "y", "year", "years":
		return year
	}
	return 0
}

// formatSpan rounds up to whole seconds.
func formatSpan(span time.Duration) string {
	if span == Forever {
		return "infinity"
	}
	return strconv.FormatFloat(math.Ceil(span.Seconds()), 'f', 0, 64)
}

// WatchLogind calls changed whenever logind's configuration or its list of
// locks may have changed, until ctx ends. logind signals neither.
func (s System) WatchLogind(ctx context.Context, changed func()) error {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return fmt.Errorf("watch logind's files: %w", err)
	}
	events := os.NewFile(uintptr(fd), "inotify")
	defer func() { _ = events.Close() }()
	raw, err := events.SyscallConn()
	if err != nil {
		return fmt.Errorf("watch logind's files: %w", err)
	}
	defer context.AfterFunc(ctx, func() { _ = events.Close() })()

	// /etc/systemd is here to show its drop-in directory being made.
	dirs := []string{"/run/systemd/inhibit", "/etc/systemd"}
	for _, dir := range configDirs() {
		dirs = append(dirs, filepath.Join(dir, "logind.conf.d"))
	}
	buffer := make([]byte, 4096)
	for {
		// Watching again is free, and picks up directories that have appeared.
		_ = raw.Control(func(fd uintptr) {
			for _, dir := range dirs {
				_, _ = unix.InotifyAddWatch(int(fd), s.path(dir), unix.IN_CREATE|unix.IN_CLOSE_WRITE|unix.IN_MOVE|unix.IN_DELETE)
			}
		})
		changed()
		if _, err := events.Read(buffer); ctx.Err() != nil {
			return nil
		} else if err != nil {
			return fmt.Errorf("watch logind's files: %w", err)
		}
	}
}
