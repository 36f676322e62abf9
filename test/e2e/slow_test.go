//go:build lab && slow

package e2e

// versionsToTry is all that a test names, under the tag slow.
func versionsToTry(versions []int) []int { return versions }
