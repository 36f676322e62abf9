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

	"bowout/agent/engine/pass"
)

const (
	azureEventsPath = "/metadata/scheduledevents?api-version=2020-07-01"
	azureNamePath   = "/metadata/instance/compute/name?api-version=2021-02-01&format=text"
	azureEventTime  = "Mon, 2 Jan 2006 15:04:05 GMT"
	// azureFirstWait covers the first request for events, which switches the feed on and can take two minutes.
	azureFirstWait = 150 * time.Second
)

type azure struct {
	client *client
	// vm is this machine's name in Azure, which need not be the Node's. Every
	// VM of an availability set sees the events of all the others.
	vm atomic.Pointer[string]
	// on is true once a request for events has succeeded.
	on atomic.Bool
}

func (a *azure) do(ctx context.Context, r request) (reply, error) {
	r.header = http.Header{"Metadata": {"true"}}
	return a.client.do(ctx, r)
}

func (a *azure) name(ctx context.Context) (string, error) {
	if vm := a.vm.Load(); vm != nil {
		return *vm, nil
	}
	got, err := a.do(ctx, request{method: http.MethodGet, path: azureNamePath})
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
	list := request{method: http.MethodGet, path: azureEventsPath}
	if !a.on.Load() {
		list.wait = azureFirstWait
	}
	got, err := a.do(ctx, list)
	if err != nil {
		return reading{err: err}
	}
	a.on.Store(true)
	return parseAzureEvents(got.body, vm)
}

// acknowledge reads the list afresh, because an acknowledgement starts the
// event on every VM that it names, drained or not.
func (a *azure) acknowledge(ctx context.Context, id string) error {
	r := a.read(ctx, "")
	i := slices.IndexFunc(r.notices, func(n pass.Notice) bool { return n.ID == id })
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
	_, err = a.do(ctx, request{method: http.MethodPost, path: azureEventsPath, body: body})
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
	notice := pass.Notice{
		ID:              event.ID,
		Detail:          "scheduled " + event.EventType,
		Acknowledgeable: len(event.Resources) == 1 && event.EventStatus == "Scheduled",
	}
	// Azure lists these two for minutes after the VM is back.
	if event.EventStatus == "Started" && (event.EventType == "Reboot" || event.EventType == "Redeploy") {
		notice.EndsAtBoot, notice.Lingering = true, true
	}
	// The time is blank once the event has started.
	if event.NotBefore != "" {
		at, err := time.Parse(azureEventTime, event.NotBefore)
		if err != nil {
			at, err = time.Parse(time.RFC3339, event.NotBefore) // as Azure's own mock sends it
		}
		if err != nil {
			return reading{err: garbled("event", entry)}
		}
		notice.At = at
	}
	return singleNotice(notice)
}
