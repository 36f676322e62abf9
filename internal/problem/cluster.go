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
	NodeNameUnknown    Code = "node-name-unknown"
	NodeNameWrong      Code = "node-name-wrong"
)
