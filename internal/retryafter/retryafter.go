// Package retryafter reads HTTP's Retry-After header, for the clients that are not client-go.
package retryafter

import (
	"errors"
	"net/http"
	"strconv"
	"time"
)

const limit = 30 * time.Second

// Parse returns the wait that a reply asks for, up to 30 s, or 0 if it asks for none.
func Parse(header http.Header, now time.Time) time.Duration {
	text := header.Get("Retry-After")
	// A number that is out of range comes back as the largest in range.
	if seconds, err := strconv.ParseUint(text, 10, 16); err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, limit)
	}
	if at, err := http.ParseTime(text); err == nil {
		return min(max(at.Sub(now), 0), limit)
	}
	return 0
}
