package tcp

import (
	"cmp"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"

	"github.com/muster-ft/muster/internal/base/fault"
)

// security is the TLS of the rails. Its methods take nil to mean that there is none.
type security struct {
	client, server *tls.Config
	// root identifies the authority behind our own certificate, and sole says that we trust no other.
	root string
	sole bool
}

func newSecurity(given *tls.Config) (*security, error) {
	switch {
	case given == nil:
		return nil, nil
	case given.RootCAs == nil:
		return nil, errors.New("it names no authority in RootCAs")
	case given.InsecureSkipVerify:
		return nil, errors.New("certificates are always verified, so InsecureSkipVerify cannot be set")
	}
	s := &security{server: given.Clone()}
	s.server.MinVersion = tls.VersionTLS13
	s.server.SessionTicketsDisabled, s.server.DynamicRecordSizingDisabled = true, true
	s.server.ClientAuth, s.server.ClientCAs = tls.RequireAndVerifyClientCert, cmp.Or(given.ClientCAs, given.RootCAs)
	// The library's own check insists on a host name, and a rank has only addresses.
	s.client = s.server.Clone()
	s.client.InsecureSkipVerify, s.client.VerifyPeerCertificate = true, nil
	s.client.VerifyConnection = func(state tls.ConnectionState) error { return verifyServer(given, state) }

	root, err := s.rehearse()
	if err != nil {
		return nil, fmt.Errorf("this rank's own certificate is refused: %w", err)
	}
	sum := sha256.Sum256(root.RawSubjectPublicKeyInfo)
	only := x509.NewCertPool()
	only.AddCert(root)
	s.root, s.sole = hex.EncodeToString(sum[:8]), only.Equal(given.RootCAs)
	return s, nil
}

// verifyServer does what crypto/tls would, the caller's hooks included, but lets ServerName be empty.
func verifyServer(given *tls.Config, state tls.ConnectionState) (err error) {
	options := x509.VerifyOptions{Roots: given.RootCAs, DNSName: given.ServerName, Intermediates: x509.NewCertPool()}
	if given.Time != nil {
		options.CurrentTime = given.Time()
	}
	var raw [][]byte
	for _, certificate := range state.PeerCertificates {
		options.Intermediates.AddCert(certificate)
		raw = append(raw, certificate.Raw)
	}
	if state.VerifiedChains, err = state.PeerCertificates[0].Verify(options); err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
	}
	if given.VerifyPeerCertificate != nil {
		err = given.VerifyPeerCertificate(raw, state.VerifiedChains)
	}
	if err == nil && given.VerifyConnection != nil {
		err = given.VerifyConnection(state)
	}
	return err
}

// rehearse connects to itself in memory, and returns the root of its certificate. Links are made only
// when they are needed, and a bad certificate would then look like a dead rail.
func (s *security) rehearse() (*x509.Certificate, error) {
	// One pipe has no room, so an end that sent an alert while the other wrote would wait for ever.
	near, nearRelay := net.Pipe()
	far, farRelay := net.Pipe()
	var running sync.WaitGroup
	running.Go(func() { relay(farRelay, nearRelay) })
	running.Go(func() { relay(nearRelay, farRelay) })
	server := tls.Server(far, s.server)
	var refusal error
	running.Go(func() { refusal = errors.Join(server.Handshake(), far.Close()) })
	err := errors.Join(tls.Client(near, s.client).Handshake(), near.Close())
	running.Wait()
	if _, told := errors.AsType[*net.OpError](err); told || err == nil {
		err = cmp.Or(refusal, err) // an alert says less than its sender knows
	}
	if err != nil {
		return nil, err
	}
	chains := server.ConnectionState().VerifiedChains
	if len(chains) == 0 {
		return nil, errors.New("GetConfigForClient does not require a client's certificate")
	}
	return chains[0][len(chains[0])-1], nil
}

func relay(to, from net.Conn) {
	_, _ = io.Copy(to, from) // the handshakes report what went wrong
	_ = to.Close()
}

func (s *security) authority() string {
	if s == nil {
		return ""
	}
	return s.root
}

// checkPeer reports a peer with which no handshake could succeed, from the authority on its card.
func (s *security) checkPeer(authority string) error {
	switch {
	case s == nil && authority != "":
		return fault.Invalid("it has TLS on its rails, and this rank has not: give all ranks the MUSTER_TLS_* variables or WithTLS")
	case s != nil && authority == "":
		return fault.Invalid("it has no TLS on its rails, and this rank has: give all ranks the MUSTER_TLS_* variables or WithTLS")
	case s != nil && s.sole && authority != s.root:
		return fault.Invalid("its certificate comes from an authority that this rank does not trust: check MUSTER_TLS_CACERT or WithTLS")
	}
	return nil
}

// wrap does not wait: the handshake runs with the first read or write, under the caller's deadline.
func (s *security) wrap(conn net.Conn, dialed bool) net.Conn {
	if s == nil {
		return conn
	}
	beneath := &carrier{Conn: conn}
	if dialed {
		return &secureConn{tls.Client(beneath, s.client), beneath}
	}
	return &secureConn{tls.Server(beneath, s.server), beneath}
}
