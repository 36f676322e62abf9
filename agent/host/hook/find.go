package hook

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/problem"
	"bowout/agent/text"
)

// mostLinks is how many symbolic links Linux follows in one path.
const mostLinks = 40

// Points lists the points in the order in which a reboot reaches them.
func Points() []pass.HookPoint {
	return []pass.HookPoint{pass.PointCheck, pass.PointBefore, pass.PointDrained, pass.PointAfter}
}

// Dir is the directory that has a directory of hooks for each point.
type Dir struct {
	// Root is where this process sees the host's files, and Path is the directory's on the host.
	Root, Path string
	// owner is the one user who may write hooks: root, except in tests.
	owner uint32
}

// File is an entry of a point's directory.
type File struct {
	Point pass.HookPoint
	// Name is safe for a terminal. It is empty if the point's directory cannot be read, which is a refusal.
	Name string
	// Ignored says why the file is not a hook, if it is not.
	Ignored string
	// Refusal says why a hook must not be run, if it must not.
	Refusal problem.Problem
	// Timeout is the hook's own, or zero.
	Timeout time.Duration
}

// Files lists a point's directory in name order. One that does not exist is empty.
func (d Dir) Files(point pass.HookPoint) []File {
	dir, err := d.resolve(filepath.Join(d.Path, string(point)))
	var entries []fs.DirEntry
	if err == nil && dir.path != os.DevNull {
		entries, err = os.ReadDir(filepath.Join(d.Root, dir.path))
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return []File{{Point: point, Refusal: refusal(text.Clean(err.Error()), "make it a directory that root can read")}}
	}
	var files []File
	for _, entry := range entries {
		files = append(files, d.examine(point, entry.Name()))
	}
	return files
}

// Strays names what the directory has besides those of the points, where no hook is looked for.
func (d Dir) Strays() (names []string) {
	dir, err := d.resolve(d.Path)
	if err != nil {
		return nil // Files reports it
	}
	entries, _ := os.ReadDir(filepath.Join(d.Root, dir.path))
	for _, entry := range entries {
		if name := entry.Name(); !slices.Contains(Points(), pass.HookPoint(name)) && !isLeftover(name) {
			names = append(names, text.Clean(name))
		}
	}
	return names
}

func (d Dir) pathOf(point pass.HookPoint, name string) string {
	return filepath.Join(d.Path, string(point), name)
}

func (d Dir) examine(point pass.HookPoint, name string) File {
	file := File{Point: point, Name: text.Clean(name)}
	if isLeftover(name) {
		file.Ignored = "its name is that of a hidden file, a backup, or a leftover of an editor or a package"
		return file
	}
	if file.Name != name {
		file.Ignored = "its name has a character that cannot be printed"
		return file
	}
	switch target, err := d.resolve(d.pathOf(point, name)); {
	case err != nil:
		file.Refusal = refusal(text.Clean(err.Error()), "mend it or remove it")
	case target.path == os.DevNull:
		file.Ignored = "it is a link to " + os.DevNull
	case !target.mode.IsRegular():
		file.Ignored = "it is not a regular file"
	case target.mode&0o111 == 0:
		file.Ignored = "it is not executable"
	case target.distrust.Code != "":
		file.Refusal = target.distrust
	default:
		if file.Timeout, err = ownTimeout(filepath.Join(d.Root, target.path)); err != nil {
			file.Refusal = refusal(text.Clean(err.Error()), "write it as in `# bowout-timeout: 45m`, from 1s to 24h")
		}
	}
	return file
}

func isLeftover(name string) bool {
	suffixes := []string{".bak", ".old", ".orig", ".rej", ".save", ".swp", ".tmp", ".disabled", ".rpmnew", ".rpmsave", ".rpmorig"}
	suffix := filepath.Ext(name)
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "#") || strings.HasSuffix(name, "~") ||
		slices.Contains(suffixes, suffix) || strings.HasPrefix(suffix, ".dpkg-") || strings.HasPrefix(suffix, ".ucf-")
}

// target is where a path leads.
type target struct {
	// path is on the host, and has no link in it.
	path string
	mode fs.FileMode
	// distrust is set if a user other than root could change the target, or where the path leads.
	distrust problem.Problem
}

// resolve follows a path as the host's kernel would. It walks by hand, since an
// absolute link starts again at Root, and each directory on the way must be examined.
func (d Dir) resolve(path string) (found target, err error) {
	found.path = "/"
	rest := append([]string{"."}, strings.Split(path, "/")...)
	given := len(rest) // how many of the last names in rest are the path's own, and not a link's
	for links := 0; len(rest) > 0; {
		next := filepath.Join(found.path, rest[0])
		rest = rest[1:]
		inLink := len(rest) >= given
		given = min(given, len(rest))
		info, err := os.Lstat(filepath.Join(d.Root, next))
		if inLink && errors.Is(err, fs.ErrNotExist) {
			// It does not wrap the error: a directory that is not there has no hooks, but this one was meant to.
			return target{}, fmt.Errorf("a link leads to %s, which does not exist", next)
		}
		if err != nil {
			return target{}, fmt.Errorf("cannot read %s: %w", next, errors.Unwrap(err))
		}
		if info.Mode()&fs.ModeSymlink == 0 {
			found.path, found.mode = next, info.Mode()
			if found.distrust.Code == "" {
				found.distrust = d.distrust(text.Clean(next), info)
			}
			continue
		}
		if links++; links > mostLinks {
			return target{}, fmt.Errorf("cannot read %s: %w", path, syscall.ELOOP)
		}
		link, err := os.Readlink(filepath.Join(d.Root, next))
		if err != nil {
			return target{}, fmt.Errorf("cannot read %s: %w", next, errors.Unwrap(err))
		}
		if link == os.DevNull { // a pod may have no view of the host's devices
			return target{path: link}, nil
		}
		if filepath.IsAbs(link) {
			found.path = "/"
		}
		rest = append(strings.Split(link, "/"), rest...)
	}
	return found, nil
}

// distrust also covers access control lists, whose mask is shown as the group's permissions.
func (d Dir) distrust(path string, info fs.FileInfo) problem.Problem {
	switch owner := info.Sys().(*syscall.Stat_t).Uid; {
	case owner != d.owner:
		return refusal(fmt.Sprintf("%s belongs to user %d, not to root", path, owner), "if you trust it, run chown root "+path)
	case info.Mode()&fs.ModeSticky != 0 && info.Mode()&0o002 != 0:
		return refusal("any user can write to "+path, "keep hooks out of that directory")
	case info.Mode()&0o022 != 0:
		return refusal(fmt.Sprintf("users other than root may write to %s, whose mode is %04o", path, info.Mode().Perm()), "if you trust it, run chmod go-w "+path)
	}
	return problem.Problem{}
}

func refusal(text, fix string) problem.Problem {
	return problem.Warn(problem.HostHookRefused, text, fix)
}
