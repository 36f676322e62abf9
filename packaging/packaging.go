// Package packaging holds the package's files that the chart's pod also puts on its host.
package packaging

import "embed"

// Files are the unit, and the scripts that install and remove it.
//
//go:embed systemd/bowout.service scripts/chart.sh scripts/postremove.sh
var Files embed.FS
