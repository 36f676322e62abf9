// Package report tells people and monitors what the agent does: logs, the
// systemd status line, Node conditions, Events, metrics, a webhook and the
// saved report. It decides nothing, and nothing in it may delay a drain.
package report

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/problem"
	"bowout/agent/report/history"
)

const (
	// flushLimit fits between the release and the deadline, since systemd waits
	// for the agent's exit before it stops the network.
	flushLimit = model.ReleaseMargin * 8 / 10
	// headStart keeps reports away from the API server and the network while a
	// drain's first evictions go out.
	headStart   = 500 * time.Millisecond
	sendTimeout = 5 * time.Second
	// backlog holds every note of a drain of the fullest node.
	backlog = 8192
)

// Cluster is the part of the API server that reports are written to.
type Cluster interface {
	Node(ctx context.Context) (*model.Node, error)
	SetConditions(ctx context.Context, conditions []model.StatusCondition) error
	RemoveConditions(ctx context.Context, kinds ...string) error
	// Publishes reports whether a Node has the agent's version and settings. Publish writes them, with the conditions.
	Publishes(n *model.Node) bool
	Publish(ctx context.Context, conditions []model.StatusCondition) (refused bool, err error)
	Event(ctx context.Context, reason string, note pass.Note, annotations map[string]string) error
}

// Options says where reports go. Only Log is required.
type Options struct {
	Log     logrus.FieldLogger
	Cluster Cluster
	// StatusLine shows one line in systemctl status.
	StatusLine     func(string)
	MetricsAddress string
	WebhookURL     string
	// WebhookFormat is "json", "slack" or "teams".
	WebhookFormat string
	StateDir      string
	RunDir        string

	// NodeName is the setting. It stands in for the Node's name until the API server has
	// answered, and failing that Hostname does in the webhook.
	NodeName, Hostname string

	BootID  string
	Version string
	Window  time.Duration
}

// Reporter sends the agent's notes and status to every destination.
type Reporter struct {
	opts  Options
	store history.Store

	logs       *sendQueue[pass.Note]
	line       *sendQueue[string]
	conditions *sendQueue[desiredConditions]
	events     *sendQueue[event]
	webhook    *sendQueue[message]
	reports    *sendQueue[reportDraft]
	podList    *sendQueue[reportDraft]
	marker     *sendQueue[bool]
	verdict    *sendQueue[history.Verdict]
	queues     []runner
	// saveNow cuts the pause between saves short, since the host is about to go.
	saveNow chan struct{}
	flushed sync.Once
	// earlierPodList returns what the last process left in the run directory, or nil.
	earlierPodList func() *history.Report

	// mu is only ever held for work in memory.
	mu  sync.Mutex
	now state
	// queued is the last value put on each latest-only queue, so that an unchanged one is not sent again.
	queued struct {
		line      string
		node      desiredConditions
		draft     reportDraft
		verdict   history.Verdict
		retracted bool
		// rebootWait is what the log last said that a reboot waits for.
		rebootWait string
		// goingDown is nil until the host has said.
		goingDown *bool
	}
	// headStartOver is nil or closed, except during the first headStart of a drain.
	headStartOver <-chan struct{}
	endHeadStart  context.CancelFunc
}

// state is all that the metrics and the probes are made from.
type state struct {
	pass.Status
	counts counts
	// last sums up the latest drain that has ended, which may be from an earlier boot.
	last      drainSummary
	boot      history.Marker
	heartbeat time.Time
	exiting   bool
}

// drainOf is the drain that a note is about, or nil. The latest status may already
// be of the next drain, so it serves only for a note that carries none.
func (s *state) drainOf(note pass.Note) *pass.DrainStatus { return cmp.Or(note.Drain, s.Drain) }

// outcomeOf is the outcome of the drain that a note says has finished. A drain
// with no outcome is the next one, which cancelled it.
func (s *state) outcomeOf(note pass.Note) pass.Outcome {
	if drain := s.drainOf(note); drain != nil && drain.Outcome != "" {
		return drain.Outcome
	}
	return pass.OutcomeCancelled
}

// New returns a reporter, which queues what it is told until Run is called.
func New(opts Options) *Reporter {
	r := &Reporter{opts: opts, store: history.Store{Dir: opts.StateDir}, saveNow: make(chan struct{}, 1), endHeadStart: func() {}}
	r.now.Phase = pass.PhaseInService
	r.logs = newSendQueue("log", backlog, 1, r.writeLog)
	r.line = newSendQueue("set the status line", 1, 1, r.writeLine)
	r.conditions = newSendQueue("set the Node's conditions", 1, 0, (&conditionWriter{Reporter: r}).write)
	r.events = newSendQueue("record an Event", eventBacklog, eventTries, r.writeEvent)
	r.webhook = newSendQueue("call the webhook", webhookBacklog, webhookTries, r.post)
	r.reports = newSendQueue("keep the report", 1, 0, (&reportWriter{Reporter: r, files: map[string]reportFile{}}).write)
	r.podList = newSendQueue("list the drain's pods for a restart", 1, 0, r.writePodList)
	r.earlierPodList = sync.OnceValue(r.readPodList)
	r.marker = newSendQueue("keep track of missed shutdowns", 1, 0, (&bootMarkerWriter{Reporter: r}).write)
	r.verdict = newSendQueue("leave a verdict for bowout check", 1, 0, r.writeVerdict)
	r.queues = []runner{r.logs, r.line, r.verdict, r.marker, r.podList, r.reports, r.conditions, r.events, r.webhook}
	return r
}

// Run delivers reports until ctx ends, and then flushes them.
func (r *Reporter) Run(ctx context.Context) {
	// Nothing waits for the queues' goroutines: a write to a dead disk cannot be interrupted.
	sending, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	for _, o := range r.queues {
		go o.run(sending, r.opts.Log)
	}
	go r.loadLastDrain()
	go r.serve(sending)

	heartbeat := time.NewTicker(Heartbeat)
	defer heartbeat.Stop()
	for {
		select {
		case <-heartbeat.C:
			r.mu.Lock()
			r.queued.node = desiredConditions{}
			r.queueConditions()
			r.mu.Unlock()
		case <-ctx.Done():
			r.Flush(sending)
			return
		}
	}
}

// Flush says that the agent is about to exit, and waits a moment for what is
// still on its way. A second call waits no longer than the first.
func (r *Reporter) Flush(ctx context.Context) {
	r.flushed.Do(func() {
		r.mu.Lock()
		r.now.exiting = true
		r.endHeadStart()
		r.queueConditions()
		r.mu.Unlock()

		ctx, cancel := context.WithTimeout(ctx, flushLimit)
		defer cancel()
		for _, o := range r.queues {
			o.wait(ctx)
		}
	})
}

// Status takes the agent's present state. It does not block.
func (r *Reporter) Status(status pass.Status) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if status.Phase == pass.PhaseDraining && r.now.Phase != pass.PhaseDraining {
		r.endHeadStart()
		headStartCtx, end := context.WithTimeout(context.Background(), headStart)
		r.headStartOver, r.endHeadStart = headStartCtx.Done(), end
	} else if status.Phase != pass.PhaseDraining {
		r.endHeadStart()
	}
	r.now.Status = status
	r.queueStatusLine()
	r.logRebootWait()
	r.queueConditions()
	r.queueReport()
	r.queueHooks()
	r.queueBootMarker()
	r.queueVerdict()
}

// Note takes one thing that happened. It does not block.
func (r *Reporter) Note(note pass.Note) {
	note = withInPlace(note)
	r.logs.put(note)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.now.count(note)
	r.queueEvent(note)
	r.queueWebhook(note)
	r.queuePreviousReport(note)
	r.queueRestore(note)
}

// awaitHeadStart blocks while a new drain's first evictions go out.
func (r *Reporter) awaitHeadStart(ctx context.Context) {
	r.mu.Lock()
	headStartOver := r.headStartOver
	r.mu.Unlock()
	if headStartOver != nil {
		select {
		case <-headStartOver:
		case <-ctx.Done():
		}
	}
}

func (r *Reporter) snapshot() state {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.now
}

// observed reports whether dry-run is on, and the agent would see a cause.
func (s *state) observed() bool { return problem.OnlyObserved(s.Problems) }

func stoppedInPlace(drain *pass.DrainStatus) (n int) {
	for i := range drain.Pods {
		n += boolToInt(drain.Pods[i].Method == model.InPlace)
	}
	return n
}

// withInPlace has the last line of a drain say that budgets were bypassed, wherever that line goes.
func withInPlace(note pass.Note) pass.Note {
	if drain := note.Drain; note.Kind == pass.NoteFinished && drain != nil && drain.InPlace != "" {
		note.Text += fmt.Sprintf("; %d stopped in place with no budget asked, since %s", stoppedInPlace(drain), drain.InPlace)
	}
	return note
}
