package problem

// The codes of failures to use the API server.
const (
	KubeconfigMissing  Code = "kubeconfig-missing"
	KubeconfigUnusable Code = "kubeconfig-unusable"
	APIAddressUnknown  Code = "api-address-unknown"
	APIUnauthorized    Code = "api-unauthorized"
	APIForbidden       Code = "api-forbidden"
	APIOverloaded      Code = "api-overloaded"
	APIFailing         Code = "api-failing"
	APIUnreachable     Code = "api-unreachable"
	PluginFailed       Code = "plugin-failed"
	AdmissionDenied    Code = "admission-denied"
	RequestInvalid     Code = "request-invalid"
	DisruptionUnmarked Code = "disruption-unmarked"
	NodeNameUnknown    Code = "node-name-unknown"
	NodeNameWrong      Code = "node-name-wrong"
)
