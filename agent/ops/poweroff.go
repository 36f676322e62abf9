package ops

import (
	"context"
	"fmt"
	"time"

	"bowout/agent/config"
	"bowout/agent/host/shutdown"
	"bowout/systemd"
)

// pendingAllowance is how long past the window a shutdown that was already pending is waited for.
const pendingAllowance = 10 * time.Second

// PowerSwitch is [systemd.System.ShutDown].
type PowerSwitch func(ctx context.Context, power systemd.Power, timeout time.Duration, skipped func(error)) error

// PowerOff asks the agent to stop the pods in place, and takes the host down whether or not it hears.
func PowerOff(ctx context.Context, cfg config.Config, shutDown PowerSwitch, power systemd.Power) (warnings []string, err error) {
	request, unheard := shutdown.RequestPowerCut(cfg.RunDir)
	if unheard == nil {
		defer request.Close()
	}
	err = shutDown(ctx, power, cfg.Window+pendingAllowance, func(why error) {
		warnings = append(warnings, "the shutdown skips logind and its delay locks: "+why.Error())
	})
	if err != nil {
		return nil, fmt.Errorf("%w\nRun this as root, on a host that systemd runs", err)
	}
	if unheard == nil {
		unheard = request.Await(ctx)
	}
	if unheard != nil {
		warnings = append(warnings, "pods may not be stopped in place: "+unheard.Error())
	}
	return warnings, nil
}
