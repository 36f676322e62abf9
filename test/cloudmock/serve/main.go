// Command serve runs the cloud mock on 127.0.0.1, for tests that need it inside
// a guest. It announces that the machine goes down on SIGUSR1, in the formats of
// AWS, GCE and Azure, and withdraws that on SIGUSR2.
package main

import (
	"flag"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"bowout/test/cloudmock"
)

func main() {
	port := flag.String("port", "1338", "loopback port to listen on")
	lead := flag.Duration("lead", 2*time.Minute, "time from SIGUSR1 to the announced end")
	flag.Parse()

	mock := cloudmock.New()
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGUSR1, syscall.SIGUSR2)
	go func() {
		for sig := range signals {
			if sig == syscall.SIGUSR2 {
				mock.Withdraw()
				continue
			}
			at := time.Now().Add(*lead)
			mock.Set(cloudmock.AWSSpot, cloudmock.Spot(at))
			mock.Set(cloudmock.GCEPreempted, "TRUE")
			mock.Set(cloudmock.AzureEvents, cloudmock.AzureList(cloudmock.AzureEvent("preempt-1", "Preempt", at, cloudmock.VM)))
		}
	}()
	server := http.Server{Addr: net.JoinHostPort("127.0.0.1", *port), Handler: mock, ReadHeaderTimeout: 5 * time.Second}
	log.Fatal(server.ListenAndServe())
}
