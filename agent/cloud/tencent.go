package cloud

import (
	"context"
	"net/http"
	"time"
)

// tencentAddress is a name, since Tencent documents no address for it.
const tencentAddress = "http://metadata.tencentyun.com"

func tencentFeeds(c *client) []feed {
	// The time is in UTC+8 and does not say so.
	zone := time.FixedZone("UTC+8", 8*60*60)
	return []feed{{tencentSpot, func(ctx context.Context, _ string) reading {
		got, err := c.do(ctx, request{method: http.MethodGet, path: "/latest/meta-data/spot/termination-time", header: http.Header{}})
		return parseTerminationTime(got.body, err, time.DateTime, zone)
	}}}
}
