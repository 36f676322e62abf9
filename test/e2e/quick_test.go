//go:build lab && !slow

package e2e

// versionsToTry is the newest that a test names. The tag slow adds the others.
func versionsToTry(versions []int) []int { return versions[len(versions)-1:] }
