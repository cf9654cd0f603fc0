package s3

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/muster-ft/muster/internal/host/env"
)

// newTransport trusts the authorities in the file bundle, or the system's if there is none.
func newTransport(bundle string, stall time.Duration) (*http.Transport, error) {
	transport, err := minio.DefaultTransport(true)
	if err != nil {
		return nil, err
	}
	dialer := net.Dialer{Timeout: stall}
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dialer.DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &watchedConn{Conn: conn, stall: stall}, nil
	}
	if bundle == "" {
		return transport, nil
	}
	pem, err := os.ReadFile(env.ExpandHome(bundle))
	if err != nil {
		return nil, fmt.Errorf("AWS_CA_BUNDLE or ca_bundle: %w", err)
	}
	if transport.TLSClientConfig.RootCAs = x509.NewCertPool(); !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(pem) {
		return nil, errors.New("AWS_CA_BUNDLE or ca_bundle: the file holds no certificate in PEM form")
	}
	return transport, nil
}

// A watchedConn fails once nothing has moved either way for a time. A limit on a whole request would not suit every size and speed.
type watchedConn struct {
	net.Conn
	stall   time.Duration
	stalled atomic.Bool
}

func (c *watchedConn) Read(b []byte) (int, error)  { return c.watch(c.Conn.Read, b) }
func (c *watchedConn) Write(b []byte) (int, error) { return c.watch(c.Conn.Write, b) }

func (c *watchedConn) watch(move func([]byte) (int, error), b []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.stall)) // if it is closed, move says so
	n, err := move(b)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		c.stalled.Store(true)
	}
	// The direction that notices first closes the connection, and the other would report only that.
	if err != nil && c.stalled.Load() {
		err = fmt.Errorf("the connection carried nothing for %v: %w", c.stall, os.ErrDeadlineExceeded)
	}
	return n, err
}
