package report

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"bowout/agent/machine"
	"bowout/agent/report/history"
	"bowout/agent/trigger"
)

const (
	// flushLimit fits between the release and the deadline, since systemd waits
	// for the agent's exit before it stops the network.
	flushLimit = trigger.ReleaseMargin * 8 / 10
	// headStart keeps reports away from the API server and the network while a
	// drain's first evictions go out.
	headStart   = 500 * time.Millisecond
	sendTimeout = 5 * time.Second
	// backlog holds every note of a drain of the fullest node.
	backlog = 8192
)

// Cluster is the part of the API server that reports are written to.
type Cluster interface {
	Node(ctx context.Context) (*machine.Node, error)
	SetConditions(ctx context.Context, conditions []machine.NodeCondition) error
	Event(ctx context.Context, reason string, note machine.Note) error
}

// Options says where reports go. Only Log is required.
type Options struct {
	Log     logrus.FieldLogger
	Cluster Cluster
	// StatusLine shows one line in systemctl status.
	StatusLine     func(string)
	MetricsAddress string
	WebhookURL     string
	// WebhookFormat is "json" or "slack".
	WebhookFormat string
	StateDir      string
	RunDir        string

	BootID  string
	Version string
	Window  time.Duration
}

// Reporter fans what the agent does out to every destination.
type Reporter struct {
	opts  Options
	store history.Store

	logs       *outlet[machine.Note]
	line       *outlet[string]
	conditions *outlet[nodeState]
	events     *outlet[event]
	webhook    *outlet[message]
	reports    *outlet[chronicle]
	marker     *outlet[bool]
	verdict    *outlet[history.Verdict]
	outlets    []runner
	// drainOver cuts the pause between saves short, since the host is about to go.
	drainOver chan struct{}
	flushed   sync.Once

	// mu is only ever held for work in memory.
	mu  sync.Mutex
	now state
	// shown is what the outlets that carry levels were last given.
	shown struct {
		line      string
		node      nodeState
		story     chronicle
		verdict   history.Verdict
		retracted bool
		// goingDown is nil until the host has said.
		goingDown *bool
	}
	// calm is closed unless a drain has its head start.
	calm    <-chan struct{}
	endRush context.CancelFunc
}

// state is all that the metrics and the probes are made from.
type state struct {
	machine.Status
	counts counts
	// last sums up the latest drain that has ended, which may be from an earlier boot.
	last      summary
	boot      history.Marker
	heartbeat time.Time
	exiting   bool
}

// drainOf is the drain that a note is about, or nil. The latest status may already
// be of the next drain, so it serves only for a note that carries none.
func (s *state) drainOf(note machine.Note) *machine.DrainStatus { return cmp.Or(note.Drain, s.Drain) }

// outcomeOf is the outcome of the drain that a note says has finished. A drain
// with no outcome is the next one, which cancelled it.
func (s *state) outcomeOf(note machine.Note) machine.Outcome {
	if drain := s.drainOf(note); drain != nil && drain.Outcome != "" {
		return drain.Outcome
	}
	return machine.OutcomeCancelled
}

// New returns a reporter, which queues what it is told until Run is called.
func New(opts Options) *Reporter {
	r := &Reporter{opts: opts, store: history.Store{Dir: opts.StateDir}, drainOver: make(chan struct{}, 1), endRush: func() {}}
	r.now.Phase = machine.PhaseInService
	r.logs = newOutlet("log", backlog, 1, r.writeLog)
	r.line = newOutlet("set the status line", 1, 1, r.writeLine)
	r.conditions = newOutlet("set the Node's conditions", 1, 0, (&conditionWriter{Reporter: r}).write)
	r.events = newOutlet("record an Event", eventBacklog, eventTries, r.writeEvent)
	r.webhook = newOutlet("call the webhook", webhookBacklog, webhookTries, r.post)
	r.reports = newOutlet("keep the report", 1, 0, (&archivist{Reporter: r, earlier: map[string]*history.Report{}}).write)
	r.marker = newOutlet("keep track of missed shutdowns", 1, 0, (&bootWatcher{Reporter: r}).write)
	r.verdict = newOutlet("leave a verdict for bowout check", 1, 0, r.writeVerdict)
	r.outlets = []runner{r.logs, r.line, r.verdict, r.marker, r.reports, r.conditions, r.events, r.webhook}
	return r
}

// Run delivers reports until ctx ends, and then flushes them.
func (r *Reporter) Run(ctx context.Context) {
	// Nothing waits for the outlets to return: a write to a dead disk cannot be interrupted.
	sending, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	for _, o := range r.outlets {
		go o.run(sending, r.opts.Log)
	}
	go r.recallLastDrain()
	go r.serve(sending)

	heartbeat := time.NewTicker(Heartbeat)
	defer heartbeat.Stop()
	for {
		select {
		case <-heartbeat.C:
			r.mu.Lock()
			r.shown.node = nodeState{}
			r.showConditions()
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
		r.endRush()
		r.showConditions()
		r.mu.Unlock()

		ctx, cancel := context.WithTimeout(ctx, flushLimit)
		defer cancel()
		for _, o := range r.outlets {
			o.wait(ctx)
		}
	})
}

// Status takes the agent's present state. It does not block.
func (r *Reporter) Status(status machine.Status) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if status.Phase == machine.PhaseDraining && r.now.Phase != machine.PhaseDraining {
		r.endRush()
		rush, end := context.WithTimeout(context.Background(), headStart)
		r.calm, r.endRush = rush.Done(), end
	} else if status.Phase != machine.PhaseDraining {
		r.endRush()
	}
	r.now.Status = status
	r.showLine()
	r.showConditions()
	r.showDrain()
	r.showHost()
	r.showVerdict()
}

// Note takes one thing that happened. It does not block.
func (r *Reporter) Note(note machine.Note) {
	r.logs.put(note)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.now.count(note)
	r.showEvent(note)
	r.showMessage(note)
	r.showFinish(note)
	r.showRestore(note)
}

// yield lets a drain that has just begun go first.
func (r *Reporter) yield(ctx context.Context) {
	r.mu.Lock()
	calm := r.calm
	r.mu.Unlock()
	if calm != nil {
		select {
		case <-calm:
		case <-ctx.Done():
		}
	}
}

func (r *Reporter) snapshot() state {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.now
}
