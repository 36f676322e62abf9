package shutdown

import (
	"errors"

	"bowout/agent/problem"
	"bowout/systemd"
)

// LogindProblem describes an error from the systemd package as a reason for having no lock.
func LogindProblem(err error) problem.Problem {
	code := problem.LogindFailed
	switch {
	case errors.Is(err, systemd.ErrNoBus):
		code = problem.BusMissing
	case errors.Is(err, systemd.ErrBusHung):
		code = problem.BusHung
	case errors.Is(err, systemd.ErrNoLogind):
		code = problem.LogindMissing
	case errors.Is(err, systemd.ErrNoReply):
		code = problem.LogindHung
	case errors.Is(err, systemd.ErrDenied):
		code = problem.BusDenied
	case errors.Is(err, systemd.ErrShuttingDown):
		code = problem.HostGoingDown
	}
	return problem.Fail(code, err.Error(), systemd.Fix(err))
}
