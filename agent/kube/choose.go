package kube

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
)

// chooseConnection connects with the first of the credentials found that works. last is the
// connection that last answered, if any, and failed says whether a request has failed since.
// A host with one kubeconfig, or with one that is known to work, makes no probe.
func (c *Client) chooseConnection(ctx context.Context, found []credentials, last *connection, failed, urgent bool) (*connection, error) {
	if last != nil && exists(last.source) {
		// An outage must not move the agent to a kubeconfig that is left over from another cluster.
		found = slices.DeleteFunc(found, func(other credentials) bool {
			return other.source != last.source && !sameAuthority(other, last.credentials)
		})
		i := slices.IndexFunc(found, func(other credentials) bool { return other.source == last.source })
		if i < 0 {
			found, i = slices.Insert(found, 0, last.credentials), 0 // it may be in mid-rewrite
		}
		if !failed {
			found = found[i : i+1]
		}
	}
	if len(found) == 1 {
		return c.connectWith(found[0], urgent)
	}

	ctx, cancel := context.WithTimeout(ctx, urgentSilenceLimit)
	defer cancel()
	conns, results := make([]*connection, len(found)), make([]chan error, len(found))
	for i, candidate := range found {
		results[i] = make(chan error, 1)
		conn, err := c.connectWith(candidate, urgent)
		if err != nil {
			results[i] <- err
			continue
		}
		conns[i] = conn
		go func() {
			err := conn.authenticate(ctx)
			if err == nil {
				err = conn.probe(ctx)
			}
			results[i] <- err
		}()
	}
	// The connections that are not chosen close when they have been idle.
	var first error
	for i, result := range results {
		err := <-result
		if err == nil {
			return conns[i], nil
		}
		first = cmp.Or(first, err)
	}
	return nil, fmt.Errorf("none of the %d kubeconfigs found works; with %s: %w", len(found), found[0].source, first)
}

func sameAuthority(a, b credentials) bool {
	return a.config.CAFile == b.config.CAFile && bytes.Equal(a.config.CAData, b.config.CAData)
}
