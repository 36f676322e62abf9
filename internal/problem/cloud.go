package problem

// The codes of failures to read a cloud's metadata service.
const (
	MetadataURLInvalid Code = "metadata-url-invalid"
	FeedUnreachable    Code = "feed-unreachable"
	FeedThrottled      Code = "feed-throttled"
	FeedRefused        Code = "feed-refused"
)
