// Netconn runs the latency, bandwidth or rate benchmark between two processes over a plain loopback
// net.Conn. It takes the short flags of `muster bench`.
package main

import (
	"errors"
	"flag"
	"log"
	"net"
	"os"
	"os/exec"
	"time"

	"github.com/muster-ft/muster/internal/tool/bench"
)

// addressVariable tells the second process where the first listens.
const addressVariable = "MUSTER_NETCONN_ADDRESS"

func main() {
	log.SetFlags(0)
	log.SetPrefix("netconn: ")
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	if len(os.Args) < 2 {
		return errors.New("usage: netconn latency|bandwidth|rate [FLAG...]")
	}
	selected, err := bench.Select(os.Args[1:2])
	if err != nil {
		return err
	}
	opts := bench.Options{Sizes: bench.SizeRange{Min: 1, Max: 1 << 20}}
	flags := flag.NewFlagSet("netconn", flag.ExitOnError)
	flags.Var(&opts.Sizes, "m", "sizes, as MIN:MAX")
	opts.Iterations = flags.Int("i", 100, "timed iterations")
	opts.Warmup = flags.Int("x", 10, "warm-up iterations")
	flags.IntVar(&opts.Decimals, "d", 2, "decimals")
	flags.IntVar(&opts.Taper, "t", 0, "the size at which iterations are halved")
	flags.BoolVar(&opts.Halfway, "H", false, "also measure at 1.5 times each size")
	if err := flags.Parse(os.Args[2:]); err != nil {
		return err
	}
	if opts.Sizes.Min == 0 {
		return errors.New("a connection has no empty message")
	}

	address := os.Getenv(addressVariable)
	if address == "" {
		return lead(selected[0], opts)
	}
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return err
	}
	return errors.Join(selected[0].RunOverConn(conn, 1, opts, os.Stdout), conn.Close())
}

// lead starts the second process and is rank 0.
func lead(b bench.Benchmark, opts bench.Options) error {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return err
	}
	other := exec.Command(os.Args[0], os.Args[1:]...)
	other.Env, other.Stderr = append(os.Environ(), addressVariable+"="+listener.Addr().String()), os.Stderr
	if err := errors.Join(listener.SetDeadline(time.Now().Add(time.Minute)), other.Start()); err != nil {
		return err
	}
	conn, err := listener.Accept()
	if err == nil {
		err = errors.Join(b.RunOverConn(conn, 0, opts, os.Stdout), conn.Close())
	}
	return errors.Join(err, listener.Close(), other.Wait())
}
