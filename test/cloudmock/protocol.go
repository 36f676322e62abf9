package cloudmock

import (
	"encoding/json"
	"hash/crc32"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// The headers that carry a token.
const (
	awsToken     = "X-aws-ec2-metadata-token"    //nolint:gosec // A header's name.
	alibabaToken = "X-aliyun-ecs-metadata-token" //nolint:gosec // A header's name.
)

func (m *Mock) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	e := Endpoint(r.URL.Path)
	m.mu.Lock()
	m.requests[e]++
	fault, token := m.faults[e], "token-"+strconv.Itoa(m.tokens)
	m.mu.Unlock()
	switch {
	case fault != nil:
		fault(w, r)
	case e == TencentSpot:
		m.serveBody(w, e)
	case e == AlibabaSpot, e == AlibabaToken && r.Header.Get(alibabaToken+"-ttl-seconds") != "":
		m.serveWithToken(w, r, e, alibabaToken, "alibaba-"+token, http.StatusForbidden)
	case strings.HasPrefix(r.URL.Path, "/latest/"):
		m.serveWithToken(w, r, e, awsToken, token, http.StatusUnauthorized)
	case strings.HasPrefix(r.URL.Path, "/computeMetadata/"):
		m.serveGCE(w, r, e)
	default:
		m.serveAzure(w, r, e)
	}
}

// serveWithToken is AWS's IMDSv2, and Alibaba's hardened mode.
func (m *Mock) serveWithToken(w http.ResponseWriter, r *http.Request, e Endpoint, header, token string, refusal int) {
	ttl, _ := strconv.Atoi(r.Header.Get(header + "-ttl-seconds"))
	switch {
	case e == AWSToken && (r.Method != http.MethodPut || ttl < 1 || ttl > 21600):
		w.WriteHeader(http.StatusBadRequest)
	case e == AWSToken:
		_, _ = io.WriteString(w, token)
	case r.Header.Get(header) != token:
		w.WriteHeader(refusal)
	default:
		m.serveBody(w, e)
	}
}

func (m *Mock) serveGCE(w http.ResponseWriter, r *http.Request, e Endpoint) {
	if r.Header.Get("Metadata-Flavor") != "Google" {
		w.WriteHeader(http.StatusForbidden)
		return
	}
	query := r.URL.Query()
	var timeout <-chan time.Time
	if seconds, err := strconv.Atoi(query.Get("timeout_sec")); err == nil {
		timeout = time.After(time.Duration(seconds) * time.Second)
	}
	for wait := query.Get("wait_for_change") == "true"; wait; {
		m.mu.Lock()
		current, changed := etag(m.bodies[e]), m.changed
		m.mu.Unlock()
		if current != query.Get("last_etag") {
			break
		}
		select {
		case <-changed:
		case <-timeout:
			wait = false
		case <-r.Context().Done():
			return
		}
	}
	m.serveBody(w, e)
}

func (m *Mock) serveAzure(w http.ResponseWriter, r *http.Request, e Endpoint) {
	query := r.URL.Query()
	if r.Header.Get("Metadata") != "true" || !query.Has("api-version") || (e == AzureName && query.Get("format") != "text") {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	if r.Method != http.MethodPost {
		m.serveBody(w, e)
		return
	}
	var approval map[string][]map[string]string
	if e != AzureEvents || json.NewDecoder(r.Body).Decode(&approval) != nil || len(approval["StartRequests"]) == 0 {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, start := range approval["StartRequests"] {
		m.acknowledged = append(m.acknowledged, start["EventId"])
	}
}

func (m *Mock) serveBody(w http.ResponseWriter, e Endpoint) {
	m.mu.Lock()
	body, ok := m.bodies[e]
	m.mu.Unlock()
	if !ok {
		w.WriteHeader(http.StatusNotFound)
		return
	}
	w.Header().Set("ETag", etag(body))
	_, _ = io.WriteString(w, body)
}

func etag(body string) string {
	return strconv.FormatUint(uint64(crc32.ChecksumIEEE([]byte(body))), 16)
}
