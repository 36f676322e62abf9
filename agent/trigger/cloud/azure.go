package cloud

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"bowout/agent/trigger"
)

const (
	azureEventsPath = "/metadata/scheduledevents?api-version=2020-07-01"
	azureNamePath   = "/metadata/instance/compute/name?api-version=2021-02-01&format=text"
	azureEventTime  = "Mon, 2 Jan 2006 15:04:05 GMT"
)

type azure struct {
	client *client
	// vm is this machine's name in Azure, which need not be the Node's. Every
	// VM of an availability set sees the events of all the others.
	vm atomic.Pointer[string]
}

func (a *azure) do(ctx context.Context, method, path string, body []byte) (reply, error) {
	return a.client.do(ctx, request{method: method, path: path, body: body, header: http.Header{"Metadata": {"true"}}})
}

func (a *azure) name(ctx context.Context) (string, error) {
	if vm := a.vm.Load(); vm != nil {
		return *vm, nil
	}
	got, err := a.do(ctx, http.MethodGet, azureNamePath, nil)
	if err != nil {
		return "", fmt.Errorf("get this VM's name: %w", err)
	}
	// A wrong name is kept for good and would hide every event.
	vm := string(got.body)
	if !isName(vm) || strings.ContainsAny(vm, `<>{}[]":`) {
		return "", garbled("VM name", got.body)
	}
	a.vm.Store(&vm)
	return vm, nil
}

func (a *azure) read(ctx context.Context, _ string) reading {
	vm, err := a.name(ctx)
	if err != nil {
		return reading{err: err}
	}
	got, err := a.do(ctx, http.MethodGet, azureEventsPath, nil)
	if err != nil {
		return reading{err: err}
	}
	return parseAzureEvents(got.body, vm)
}

// acknowledge reads the list afresh, because an acknowledgement starts the
// event on every VM that it names, drained or not.
func (a *azure) acknowledge(ctx context.Context, id string) error {
	r := a.read(ctx, "")
	i := slices.IndexFunc(r.notices, func(n trigger.Notice) bool { return n.ID == id })
	switch {
	case i < 0 && r.err != nil:
		return r.err
	case i < 0:
		return errors.New("it is not listed for this VM")
	case !r.notices[i].Acknowledgeable:
		return errors.New("it has already started, or affects other VMs too")
	}
	type start struct {
		ID string `json:"EventId"`
	}
	body, err := json.Marshal(map[string][]start{"StartRequests": {{id}}})
	if err != nil {
		return err
	}
	_, err = a.do(ctx, http.MethodPost, azureEventsPath, body)
	return err
}

func parseAzureEvents(body []byte, vm string) reading {
	var document struct{ Events []json.RawMessage }
	if json.Unmarshal(body, &document) != nil || document.Events == nil {
		return reading{err: garbled("list of events", body)}
	}
	return parseEntries(document.Events, func(entry []byte) reading { return parseAzureEvent(entry, vm) })
}

func parseAzureEvent(entry []byte, vm string) reading {
	var event struct {
		ID                                string `json:"EventId"`
		EventType, EventStatus, NotBefore string
		Resources                         []string
	}
	if json.Unmarshal(entry, &event) != nil || len(event.Resources) == 0 {
		return reading{err: garbled("event", entry)}
	}
	ours := slices.ContainsFunc(event.Resources, func(name string) bool { return strings.EqualFold(name, vm) })
	if !ours || event.EventType == "Freeze" {
		return reading{}
	}
	if !isName(event.ID) || !slices.Contains([]string{"Preempt", "Reboot", "Redeploy", "Terminate"}, event.EventType) {
		return reading{err: garbled("event", entry)}
	}
	notice := trigger.Notice{
		ID:              event.ID,
		Detail:          "scheduled " + event.EventType,
		Acknowledgeable: len(event.Resources) == 1 && event.EventStatus == "Scheduled",
	}
	// The time is blank once the event has started.
	if event.NotBefore != "" {
		at, err := time.Parse(azureEventTime, event.NotBefore)
		if err != nil {
			return reading{err: garbled("event", entry)}
		}
		notice.At = at
	}
	return singleNotice(notice)
}
