// Package state keeps on the host what a later process needs. A reader never sees half of a file.
package state

import (
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// maxFileSize is many times the report of the fullest node.
const maxFileSize = 16 << 20

// Read returns a file's contents, cut at a size that no state file reaches.
func Read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxFileSize))
}

// ReadJSON returns the zero value with any error, never a part of the file.
func ReadJSON[T any](path string) (T, error) {
	var value, zero T
	text, err := Read(path)
	if err == nil {
		err = json.Unmarshal(text, &value)
	}
	if err != nil {
		return zero, err
	}
	return value, nil
}

// Write leaves the old file or the new one, even if the power fails.
// If the folder is full and has an [Overflow], the file goes there.
func Write(path string, data []byte) error { return WriteVia(path, filepath.Base(path)+".new", data) }

// WriteVia is Write for a folder whose files have ever new names. With one
// temporary name for them all, crashes cannot pile temporary files up.
func WriteVia(path, temporaryName string, data []byte) error {
	err := write(path, temporaryName, data)
	if errors.Is(err, syscall.ENOSPC) && writeOverflow(path, temporaryName, data) == nil {
		return nil
	}
	return err
}

func write(path, temporaryName string, data []byte) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	temporary := filepath.Join(dir, temporaryName)
	file, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if _, err = file.Write(data); err == nil {
		err = file.Sync()
	}
	if closeErr := file.Close(); err == nil {
		err = closeErr
	}
	if err == nil {
		err = os.Rename(temporary, path)
	}
	if err != nil {
		_ = os.Remove(temporary)
		return err
	}
	return syncDir(dir)
}

// WriteJSON is Write for a value.
func WriteJSON[T any](path string, value T) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return Write(path, append(text, '\n'))
}

// Remove takes away a file or a folder, if it is there, even if the power then fails.
func Remove(path string) error {
	// On a read-only file system even what is not there cannot be removed.
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	}
	if err := os.RemoveAll(path); err != nil {
		return err
	}
	return syncDir(filepath.Dir(path))
}

// syncDir makes the names in a folder survive a power failure.
func syncDir(dir string) error {
	handle, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer handle.Close()
	return handle.Sync()
}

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
