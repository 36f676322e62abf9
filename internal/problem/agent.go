package problem

// The codes of the agent's own state.
const (
	NoAgent            Code = "no-agent"
	AgentStopped       Code = "agent-stopped"
	AgentSilent        Code = "agent-silent"
	AgentNotReady      Code = "agent-not-ready"
	AgentUnknown       Code = "agent-unknown"
	AgentElsewhere     Code = "agent-elsewhere"
	SecondAgent        Code = "second-agent"
	NotAUnit           Code = "not-a-unit"
	CannotDrain        Code = "cannot-drain"
	SettingIneffective Code = "setting-ineffective"
	SettingsInvalid    Code = "settings-invalid"
	ReportFailed       Code = "report-failed"
	MetricsUnavailable Code = "metrics-unavailable"
)
