package software

import (
	"net"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"bowout/test/lab"
)

// Outcome is what a shutdown and the boot after it cost. The clients and the log server are its only sources.
type Outcome struct {
	// Start is when the shutdown began.
	Start time.Time
	// Costs are by program.
	Costs map[string]Cost
}

// Cost is one program's share of an [Outcome].
type Cost struct {
	Requests lab.Tally
	// Away is the longest time between two good answers.
	Away time.Duration
	// LostWrites were acknowledged, and are gone.
	LostWrites int
	// Each of its containers on the hosts owes a last log line. A lost one was never shipped.
	// A late one came after the boot, so a node that never returns would lose it.
	LastLines, LostLines, LateLines int
}

// Measure takes some hosts through a shutdown under traffic. shutDown must return with them off, and comeBack with them in service.
// Requests enter at the last node that stays up, or else at the last of all.
func (s *Stack) Measure(hosts []*lab.Host, shutDown, comeBack func()) Outcome {
	s.t.Helper()
	entry := s.scene.Hosts[Nodes-1].Node
	for _, h := range s.scene.Hosts {
		if !slices.Contains(hosts, h) {
			entry = h.Node
		}
	}
	s.moveEtcdLeader(hosts[0].Node)
	streams, logFiles := map[string]*stream{}, map[string][]string{}
	for _, p := range Programs() {
		streams[p.Name] = s.startStream(p, entry)
		for _, pod := range podsOn(hosts, s.ready(p.Name)) {
			logFiles[p.Name] = append(logFiles[p.Name], logFile(pod))
		}
	}
	s.awaitTraffic(streams)

	outcome := Outcome{Start: time.Now(), Costs: map[string]Cost{}}
	shutDown()
	boot := time.Now()
	comeBack()
	s.awaitPods(hosts, boot)
	s.awaitTraffic(streams)
	for _, st := range streams {
		st.cancel()
	}

	for _, p := range Programs() {
		st := streams[p.Name]
		st.stop()
		cost := Cost{LastLines: len(logFiles[p.Name])}
		cost.Requests, cost.Away = st.tally(outcome.Start)
		if p.IsDatabase() {
			cost.LostWrites = s.auditWrites(p, st, entry)
		}
		for _, file := range logFiles[p.Name] {
			if arrived, found := s.logs.arrival(file, p.lastLine); !found {
				cost.LostLines++
			} else if arrived.After(boot) {
				cost.LateLines++
			}
		}
		outcome.Costs[p.Name] = cost
	}
	return outcome
}

func (s *Stack) awaitTraffic(streams map[string]*stream) {
	s.t.Helper()
	since := time.Now()
	for name, st := range streams {
		lab.WaitUpTo(s.t, startTimeout, name+" to answer every request", func() bool { return st.flows(since) })
	}
}

// auditWrites counts the writes, of this stream or an earlier one, that a database has lost since the last audit.
func (s *Stack) auditWrites(p Program, st *stream, entry *lab.Node) (lost int) {
	s.t.Helper()
	var ids []string
	lab.Wait(s.t, p.Title+" to list what it has", func() bool {
		return s.exchange(p.Protocol, entry.Address(s.nodePorts[p.Name]), func(conn net.Conn) (err error) {
			ids, err = p.stored(conn)
			return err
		}) == nil
	})
	slices.Sort(ids)
	owed := s.acknowledged[p.Name]
	for _, r := range st.requests {
		if r.succeeded() {
			owed = append(owed, r.id)
		}
	}
	s.acknowledged[p.Name] = slices.DeleteFunc(owed, func(id int) bool {
		_, found := slices.BinarySearch(ids, strconv.Itoa(id))
		return !found
	})
	return len(owed) - len(s.acknowledged[p.Name])
}

// moveEtcdLeader gives every shutdown the worst case, where chance would give it to one in three.
func (s *Stack) moveEtcdLeader(to *lab.Node) {
	s.t.Helper()
	call := func(pod *lab.Pod, method string, request etcdRequest) (reply etcdReply) {
		// An error leaves the reply empty, and the wait goes on.
		_ = s.exchange(corev1.ProtocolTCP, net.JoinHostPort(pod.History().Status.PodIP, "2379"), func(conn net.Conn) (err error) {
			reply, err = callEtcd(conn, "maintenance/"+method, request)
			return err
		})
		return reply
	}
	lab.Wait(s.t, "etcd's leader to move to "+to.Name, func() bool {
		members := s.ready(Etcd)
		if len(members.On(to)) == 0 {
			return false
		}
		status := call(members.On(to)[0], "status", etcdRequest{})
		if status.Leader != "" && status.Leader == status.Header.MemberID {
			return true
		}
		// All but the leader refuse this.
		for _, pod := range members {
			call(pod, "transfer-leadership", etcdRequest{TargetID: status.Header.MemberID})
		}
		return false
	})
}
