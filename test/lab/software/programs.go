package software

import (
	"net"

	corev1 "k8s.io/api/core/v1"
)

// The programs that take requests, by the names of their workloads.
const (
	Nginx    = "nginx"
	Traefik  = "traefik"
	CoreDNS  = "coredns"
	Etcd     = "etcd"
	Postgres = "postgres"
	Valkey   = "valkey"
)

// Program is a workload of stack.yaml that has a Service.
type Program struct {
	// Title is how its makers write its name.
	Name, Title string
	Port        int
	Protocol    corev1.Protocol

	replicas int
	// lastLine is in the line that it logs last when it stops cleanly.
	lastLine string
	// request is a write of the id, if the program is a database. stored then returns the ids that it has.
	request func(conn net.Conn, id int) error
	stored  func(conn net.Conn) ([]string, error)
}

// IsDatabase reports whether the program's requests are writes.
func (p Program) IsDatabase() bool { return p.stored != nil }

// Programs lists them all.
func Programs() []Program {
	const tcp, udp = corev1.ProtocolTCP, corev1.ProtocolUDP
	return []Program{
		{Nginx, "nginx", 80, tcp, 2, " 1#1: exit", postNothing, nil},
		{Traefik, "Traefik", 8000, tcp, Nodes, "Shutting down", postNothing, nil},
		{CoreDNS, "CoreDNS", 53, udp, 2, "Going into lameduck mode", resolve, nil},
		{Etcd, "etcd", 2379, tcp, Nodes, "closed etcd server", putInEtcd, storedInEtcd},
		{Postgres, "PostgreSQL", 5432, tcp, 1, "database system is shut down", insertInPostgres, storedInPostgres},
		{Valkey, "Valkey", 6379, tcp, 1, "ready to exit", addToValkey, storedInValkey},
	}
}
