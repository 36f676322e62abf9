package main

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"

	"bowout/test/vm/record"
)

const appPort, webhookPort = ":8080", ":8443"

// app opens the port of its readiness probe only after it has reported, so the cluster never learns of it first.
// It serves until it exits.
func (w witness) app(terminated context.Context) error {
	if err := w.report(record.Ready, ""); err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(context.WithoutCancel(terminated), "tcp", appPort)
	if err != nil {
		return err
	}
	routes := http.NewServeMux()
	routes.HandleFunc("/{$}", func(reply http.ResponseWriter, _ *http.Request) { fmt.Fprint(reply, w.self.Pod) })
	routes.HandleFunc("/prestop/{takes}", w.preStop)
	go func() { _ = http.Serve(listener, routes) }() // It fails only once it is closed.
	if err := w.awaitSIGTERM(terminated); err != nil {
		return err
	}
	fmt.Println(record.LastLine(w.self.Pod))
	return errors.Join(listener.Close(), w.report(record.Exit, ""))
}

// server stops as most frameworks do: at SIGTERM it closes its port and its idle connections, and finishes its requests.
func (w witness) server(terminated context.Context) error {
	if err := w.report(record.Ready, ""); err != nil {
		return err
	}
	routes := http.NewServeMux()
	routes.HandleFunc("/{$}", func(http.ResponseWriter, *http.Request) {})
	routes.HandleFunc("/work/{takes}", func(reply http.ResponseWriter, request *http.Request) {
		takes, err := time.ParseDuration(request.PathValue("takes"))
		if err != nil {
			http.Error(reply, err.Error(), http.StatusBadRequest)
		}
		time.Sleep(takes)
	})
	server := &http.Server{Addr: appPort, Handler: routes, ReadHeaderTimeout: time.Minute}
	failed := make(chan error, 1)
	go func() { failed <- server.ListenAndServe() }()
	select {
	case err := <-failed:
		return err
	case <-terminated.Done():
	}
	finished := make(chan error)
	go func() { finished <- server.Shutdown(context.WithoutCancel(terminated)) }()
	err := errors.Join(w.awaitSIGTERM(terminated), <-finished)
	fmt.Println(record.LastLine(w.self.Pod))
	return errors.Join(err, w.report(record.Exit, ""))
}

func (w witness) preStop(reply http.ResponseWriter, request *http.Request) {
	takes, err := time.ParseDuration(request.PathValue("takes"))
	if err == nil {
		err = w.report(record.PreStop, "")
	}
	if err == nil {
		time.Sleep(takes)
		err = w.report(record.PreStopDone, "")
	}
	if err != nil {
		http.Error(reply, err.Error(), http.StatusInternalServerError)
	}
}

// hook is the command of an exec hook. It leaves the reports to the app in whose container it runs.
func (w witness) hook(terminated context.Context) error {
	request, err := http.NewRequestWithContext(terminated, http.MethodGet, "http://127.0.0.1"+appPort+"/prestop/"+w.linger.String(), nil)
	if err != nil {
		return err
	}
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	return reply.Body.Close()
}

// webhook is an app that also admits everything. $TLS_PAIR holds its certificate and key.
func (w witness) webhook(terminated context.Context) error {
	pem := []byte(os.Getenv("TLS_PAIR"))
	pair, err := tls.X509KeyPair(pem, pem)
	if err != nil {
		return fmt.Errorf("read TLS_PAIR: %w", err)
	}
	listener, err := tls.Listen("tcp", webhookPort, &tls.Config{Certificates: []tls.Certificate{pair}})
	if err != nil {
		return err
	}
	go func() { _ = http.Serve(listener, http.HandlerFunc(w.admit)) }() // It ends with the process.
	return w.app(terminated)
}

func (w witness) admit(reply http.ResponseWriter, request *http.Request) {
	var review struct{ Request struct{ UID string } }
	if err := errors.Join(json.NewDecoder(request.Body).Decode(&review), w.report(record.Admitted, "")); err != nil {
		http.Error(reply, err.Error(), http.StatusInternalServerError)
		return
	}
	reply.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(reply, `{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": {"uid": %q, "allowed": true}}`, review.Request.UID)
}
