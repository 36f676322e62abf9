// Package state keeps on the host what a later process needs. A reader never sees half of a file.
package state

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"syscall"
)

// Write leaves the old file or the new one, even if the power fails. The
// temporary file's name is fixed, so that crashes cannot pile files up.
// If the folder is full and has an [Overflow], the file goes there.
func Write(path, temporaryName string, data []byte) error {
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
	return SyncDir(dir)
}

// WriteJSON is Write for a value, in a folder that holds few files.
func WriteJSON[T any](path string, value T) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return Write(path, filepath.Base(path)+".new", text)
}

// SyncDir makes the names in a folder survive a power failure.
func SyncDir(dir string) error {
	handle, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer handle.Close()
	return handle.Sync()
}
