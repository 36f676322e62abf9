package task

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"
)

const longestRetryAfter = 30 * time.Second

// RetryAfter returns the wait that a reply asks for, up to 30 s, or 0 if it asks for none.
func RetryAfter(header http.Header, now time.Time) time.Duration {
	text := header.Get("Retry-After")
	// A number that is out of range comes back as the largest in range.
	if seconds, err := strconv.ParseUint(text, 10, 16); err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, longestRetryAfter)
	}
	if at, err := http.ParseTime(text); err == nil {
		return min(max(at.Sub(now), 0), longestRetryAfter)
	}
	return 0
}

// Sleep waits for d, and reports whether it did so before ctx ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
