package hook

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strings"
	"time"
)

const (
	// headerSize is how much of a hook is searched for its timeout.
	headerSize     = 4 << 10
	longestTimeout = 24 * time.Hour
)

// ownTimeout reads the comment "# bowout-timeout: 45m" near the top of a hook. It is zero if there is none.
func ownTimeout(path string) (time.Duration, error) {
	file, err := os.Open(path) //nolint:gosec // Only root can have written it.
	if err != nil {
		return 0, nil // The host's systemd may run what the agent cannot read.
	}
	defer func() { _ = file.Close() }()
	for lines := bufio.NewScanner(io.LimitReader(file, headerSize)); lines.Scan(); {
		comment, isComment := strings.CutPrefix(strings.TrimSpace(lines.Text()), "#")
		value, found := strings.CutPrefix(strings.TrimSpace(comment), "bowout-timeout:")
		if !isComment || !found {
			continue
		}
		value = strings.TrimSpace(value)
		timeout, err := time.ParseDuration(value)
		if err != nil || timeout < time.Second || timeout > longestTimeout {
			return 0, fmt.Errorf("its bowout-timeout, %.40q, is not a time limit", value)
		}
		return timeout, nil
	}
	return 0, nil
}
