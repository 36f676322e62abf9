package state

import (
	"errors"
	"os"
	"path/filepath"
)

// overflowName is a link in the run directory to a folder on disk, which takes what a full /run cannot.
// A short link needs no space on a tmpfs, and is gone after a boot as the file would have been.
const overflowName = "overflow"

// Overflow returns the path of a run directory's overflow folder, which exists once LinkOverflow has made it.
func Overflow(runDir string) string { return filepath.Join(runDir, overflowName) }

// LinkOverflow gives a run directory its overflow folder, and empties one that an earlier boot left.
func LinkOverflow(runDir, stateDir string) error {
	folder, err := filepath.Abs(filepath.Join(stateDir, overflowName))
	if err != nil {
		return err
	}
	if target, _ := os.Readlink(Overflow(runDir)); target == folder {
		return os.MkdirAll(folder, 0o750)
	}
	if filepath.Clean(runDir) == filepath.Clean(stateDir) {
		return nil // They are full together.
	}
	if err := errors.Join(os.RemoveAll(folder), os.RemoveAll(Overflow(runDir)), os.MkdirAll(folder, 0o750)); err != nil {
		return err
	}
	return os.Symlink(folder, Overflow(runDir))
}

// writeOverflow replaces path with a link to a file in the overflow folder. Nothing there has to survive a power failure.
func writeOverflow(path, temporaryName string, data []byte) error {
	dir, name := filepath.Split(path)
	temporary := filepath.Join(Overflow(dir), temporaryName)
	if err := os.WriteFile(temporary, data, 0o600); err != nil {
		return err
	}
	if err := os.Rename(temporary, filepath.Join(Overflow(dir), name)); err != nil {
		return err
	}
	link := filepath.Join(dir, temporaryName)
	if err := os.Symlink(filepath.Join(overflowName, name), link); err != nil {
		return err
	}
	return os.Rename(link, path)
}
