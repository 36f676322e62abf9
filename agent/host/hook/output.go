package hook

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"bowout/agent/text"
)

// How much of the end of a hook's output is kept.
const (
	mostBytes   = 8 << 10
	mostLines   = 50
	longestLine = 300
)

// output is the end of what a hook has printed. It comes through a named pipe,
// so that a hook that prints without end fills neither memory nor the run directory.
type output struct {
	fd    int
	tail  []byte
	total int64
}

func openOutput(dir string) (*output, error) {
	path := filepath.Join(dir, outputFile)
	if err := syscall.Mkfifo(path, 0o600); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("make the pipe %s: %w", path, err)
	}
	// An os.File would wait for data, or at a deadline leave unread what has come.
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("open the pipe %s: %w", path, err)
	}
	return &output{fd: fd}, nil
}

func (o *output) close() { _ = syscall.Close(o.fd) }

// read takes in what is in the pipe, and reports whether there was anything.
func (o *output) read() (some bool) {
	const pipeSize = 64 << 10
	var chunk [mostBytes]byte
	for range pipeSize / mostBytes {
		n, _ := syscall.Read(o.fd, chunk[:]) // an empty pipe is an error
		if n <= 0 {
			break
		}
		some, o.total, o.tail = true, o.total+int64(n), append(o.tail, chunk[:n]...)
		o.tail = slices.Delete(o.tail, 0, max(0, len(o.tail)-mostBytes))
	}
	return some
}

// lines returns the last lines that are not blank, safe for a terminal, and how many bytes came before them.
func (o *output) lines() (lines []string, omitted int64) {
	omitted = o.total
	for _, line := range slices.Backward(slices.Collect(strings.Lines(string(o.tail)))) {
		if len(lines) == mostLines {
			break
		}
		omitted -= int64(len(line))
		if line = strings.TrimSpace(strings.ReplaceAll(line, "\t", " ")); line != "" {
			lines = append(lines, clip(text.Clean(line)))
		}
	}
	slices.Reverse(lines)
	return lines, omitted
}

func clip(text string) string {
	if len(text) <= longestLine {
		return text
	}
	return strings.ToValidUTF8(text[:longestLine], "") + "..."
}
