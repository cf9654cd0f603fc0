package tcp

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/host/sys"
	"github.com/muster-ft/muster/internal/testing/certtest"
	"github.com/muster-ft/muster/transport"
	"github.com/muster-ft/muster/transport/internal/linktest"
)

func TestABadConfigurationIsRefusedAtOnce(t *testing.T) {
	authority := certtest.NewAuthority()
	edited := func(edit func(*tls.Config)) *tls.Config {
		cfg := authority.Issue(t).Config()
		edit(cfg)
		return cfg
	}
	usage := func(only x509.ExtKeyUsage) *tls.Config {
		return authority.Issue(t, func(c *x509.Certificate) { c.ExtKeyUsage = []x509.ExtKeyUsage{only} }).Config()
	}
	for _, c := range []struct {
		cfg  *tls.Config
		want string
	}{
		{edited(func(c *tls.Config) { c.RootCAs = nil }), "no authority"},
		{edited(func(c *tls.Config) { c.InsecureSkipVerify = true }), "always verified"},
		{edited(func(c *tls.Config) { c.Certificates = nil }), "no certificates"},
		{edited(func(c *tls.Config) { c.RootCAs = certtest.NewAuthority().Issue(t).Config().RootCAs }), "unknown authority"},
		{edited(func(c *tls.Config) { c.ServerName = "elsewhere" }), "elsewhere"},
		{edited(func(c *tls.Config) {
			c.VerifyConnection = func(tls.ConnectionState) error { return errors.New("hook") }
		}), "hook"},
		{authority.Issue(t, func(c *x509.Certificate) { c.NotAfter = time.Now().Add(-time.Minute) }).Config(), "expired"},
		{usage(x509.ExtKeyUsageServerAuth), "key usage"},
		{usage(x509.ExtKeyUsageClientAuth), "key usage"},
	} {
		if _, err := New(Config{Interfaces: []string{"127.0.0.1"}, TLS: c.cfg}); !errors.Is(err, fault.ErrInvalid) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

// handshake connects two configurations over loopback, and returns each end's link or error.
func handshake(t *testing.T, dialer, acceptor *tls.Config) (links [2]transport.Link, errs [2]error) {
	var ends [2]transport.Transport
	for i, cfg := range []*tls.Config{dialer, acceptor} {
		end, err := New(Config{Interfaces: []string{"127.0.0.1"}, TLS: cfg})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = end.Close() })
		ends[i] = end
	}
	open := func(i int, conn net.Conn) {
		_ = conn.SetDeadline(time.Now().Add(time.Minute))
		if links[i], errs[i] = ends[i].Open(conn, i == 0); errs[i] == nil {
			t.Cleanup(func() { links[i].Close(0) })
		}
		_ = conn.Close()
	}
	accepted := make(chan struct{})
	if err := ends[1].Listen(false, func(conn net.Conn) { open(1, conn); close(accepted) }); err != nil {
		t.Fatal(err)
	}
	routes, err := ends[0].Routes(ends[1].Card(), true)
	if err != nil {
		t.Fatal(err)
	}
	conn, err := routes[0].Addresses[0](t.Context())
	if err != nil {
		t.Fatal(err)
	}
	open(0, conn)
	<-accepted
	return links, errs
}

func TestEachEndChecksTheOther(t *testing.T) {
	ours, theirs := certtest.NewAuthority(), certtest.NewAuthority()
	trusting := func(own, other *certtest.Authority) *tls.Config {
		cfg := own.Issue(t).Config()
		cfg.RootCAs.AddCert(other.Certificate)
		return cfg
	}
	if _, errs := handshake(t, trusting(ours, theirs), trusting(theirs, ours)); errs != [2]error{} {
		t.Errorf("two authorities that both ends trust gave %v", errs)
	}
	for wary, configs := range [][2]*tls.Config{
		{trusting(ours, certtest.NewAuthority()), trusting(theirs, ours)},
		{trusting(theirs, ours), ours.Issue(t).Config()},
	} {
		_, errs := handshake(t, configs[0], configs[1])
		if _, ok := errors.AsType[*tls.CertificateVerificationError](errs[wary]); !ok {
			t.Errorf("end %d met a stranger, and got %v", wary, errs[wary])
		}
	}
}

func TestAPeerThatStopsInsideARecordHoldsNobodyUp(t *testing.T) {
	cfg := certtest.NewAuthority().Issue(t).Config()
	links, errs := handshake(t, cfg, cfg)
	if errs != [2]error{} {
		t.Fatal(errs)
	}
	sender, receiver, sink := links[0].(*secureLink), links[1].(*secureLink), &linktest.Sink{T: t}
	receiver.sink, receiver.in = sink, make([]byte, 0, smallInput)
	sender.encrypt(item(4, 7, "headpayload"))
	record := sender.out
	if strings.Contains(string(record), "payload") {
		t.Error("the payload is in the clear")
	}
	trickle := func() {
		for i := range record {
			if _, err := unix.Write(sender.fd, record[i:i+1]); err != nil {
				t.Fatal(err)
			}
			for deadline := time.Now().Add(time.Minute); !sys.Readable(receiver.fd); {
				if time.Now().After(deadline) {
					t.Fatalf("byte %d never came", i)
				}
			}
			if got, want := receiver.Poll(), i == len(record)-1; got != want {
				t.Fatalf("after %d of %d bytes, Poll gave %v", i+1, len(record), got)
			}
		}
	}
	if trickle(); string(sink.Log) != "(head|payload)" || sink.Err != nil {
		t.Errorf("got %q and %v", sink.Log, sink.Err)
	}
	if trickle(); string(sink.Log) != "(head|payload)" || sink.Err == nil {
		t.Errorf("a repeated record gave %q and %v", sink.Log, sink.Err)
	}
}
