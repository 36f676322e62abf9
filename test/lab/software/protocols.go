package software

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
)

// These clients speak just enough of each protocol for one request on a new connection. Unlike a library, none retries.

func post(conn net.Conn, path string, body []byte) ([]byte, error) {
	_, err := fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: lab\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%s", path, len(body), body)
	if err != nil {
		return nil, err
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %q", response.Status, reply)
	}
	return reply, err
}

func postNothing(conn net.Conn, _ int) error {
	_, err := post(conn, "/", nil)
	return err
}

// resolve asks for the address of a Service that every cluster has.
func resolve(conn net.Conn, _ int) error {
	const header, typeA = "\x00\x01\x01\x00\x00\x01\x00\x00\x00\x00\x00\x00", "\x00\x01\x00\x01"
	if _, err := io.WriteString(conn, header+"\x0akubernetes\x07default\x03svc\x07cluster\x05local\x00"+typeA); err != nil {
		return err
	}
	reply := make([]byte, 512)
	if _, err := conn.Read(reply); err != nil {
		return err
	}
	if code, answers := reply[3]&0xf, binary.BigEndian.Uint16(reply[6:]); code != 0 || answers == 0 {
		return fmt.Errorf("response code %d, with %d answers", code, answers)
	}
	return nil
}

// etcdRequest and etcdReply have the fields that are used here of all the calls to etcd's JSON gateway.
type etcdRequest struct {
	Key      []byte `json:"key,omitempty"`
	RangeEnd []byte `json:"range_end,omitempty"`
	TargetID string `json:"targetID,omitempty"`
}

type etcdReply struct {
	Header struct {
		MemberID string `json:"member_id"`
	}
	Leader string
	KVs    []struct{ Key []byte }
}

func callEtcd(conn net.Conn, method string, request etcdRequest) (reply etcdReply, err error) {
	body, err := json.Marshal(request)
	if err != nil {
		return reply, err
	}
	if body, err = post(conn, "/v3/"+method, body); err != nil {
		return reply, err
	}
	return reply, json.Unmarshal(body, &reply)
}

func putInEtcd(conn net.Conn, id int) error {
	_, err := callEtcd(conn, "kv/put", etcdRequest{Key: []byte(strconv.Itoa(id))})
	return err
}

func storedInEtcd(conn net.Conn) (ids []string, err error) {
	reply, err := callEtcd(conn, "kv/range", etcdRequest{Key: []byte{0}, RangeEnd: []byte{0}})
	for _, pair := range reply.KVs {
		ids = append(ids, string(pair.Key))
	}
	return ids, err
}

// queryPostgres logs in, runs a statement, and returns the values of its one column once it is committed.
func queryPostgres(conn net.Conn, statement string) (values []string, err error) {
	const lengthSize, protocol3 = 4, "\x00\x03\x00\x00"
	withLength := func(body string) string {
		return string(binary.BigEndian.AppendUint32(nil, uint32(lengthSize+len(body)))) + body
	}
	login, query, quit := withLength(protocol3+"user\x00postgres\x00\x00"), "Q"+withLength(statement+"\x00"), "X"+withLength("")
	if _, err := io.WriteString(conn, login+query+quit); err != nil {
		return nil, err
	}
	for messages, complete := bufio.NewReader(conn), false; ; {
		var head struct {
			Kind   byte
			Length uint32
		}
		if err := binary.Read(messages, binary.BigEndian, &head); err != nil {
			return nil, err
		}
		body := make([]byte, head.Length-lengthSize)
		if _, err := io.ReadFull(messages, body); err != nil {
			return nil, err
		}
		const rowHeaderSize = 6
		switch head.Kind {
		case 'E': // ErrorResponse
			return nil, fmt.Errorf("%q", body)
		case 'D': // DataRow
			values = append(values, string(body[rowHeaderSize:]))
		case 'C': // CommandComplete
			complete = true
		case 'Z': // ReadyForQuery, which also follows the login
			if complete {
				return values, nil
			}
		}
	}
}

func insertInPostgres(conn net.Conn, id int) error {
	_, err := queryPostgres(conn, fmt.Sprintf("insert into writes values (%d)", id))
	return err
}

func storedInPostgres(conn net.Conn) ([]string, error) {
	return queryPostgres(conn, "select id from writes")
}

// askValkey sends an inline command, and returns the lines of the reply.
func askValkey(conn net.Conn, command string) ([]string, error) {
	if _, err := io.WriteString(conn, command+"\r\nQUIT\r\n"); err != nil {
		return nil, err
	}
	text, err := io.ReadAll(conn)
	if err != nil {
		return nil, err
	}
	reply, whole := strings.CutSuffix(string(text), "\r\n+OK\r\n")
	if !whole || strings.HasPrefix(reply, "-") {
		return nil, fmt.Errorf("the reply is %q", text)
	}
	return strings.Split(reply, "\r\n"), nil
}

func addToValkey(conn net.Conn, id int) error {
	_, err := askValkey(conn, fmt.Sprint("SADD writes ", id))
	return err
}

func storedInValkey(conn net.Conn) (ids []string, err error) {
	// The count comes first, and then each member's length and the member.
	lines, err := askValkey(conn, "SMEMBERS writes")
	for i := 2; i < len(lines); i += 2 {
		ids = append(ids, lines[i])
	}
	return ids, err
}
