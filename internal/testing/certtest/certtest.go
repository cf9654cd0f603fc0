// Package certtest issues short-lived certificates for tests.
package certtest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// Authority signs certificates. All have the same name, as they do when one recipe is run twice.
type Authority struct {
	Certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

// Identity is a certificate with its key and its authority, in memory and as PEM files.
type Identity struct {
	CACert, Cert, Key string
	pair              tls.Certificate
	authority         *Authority
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func template(name string) *x509.Certificate {
	now := time.Now()
	return &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotBefore: now.Add(-time.Hour), NotAfter: now.Add(24 * time.Hour)}
}

// NewAuthority makes a root that nobody trusts yet.
func NewAuthority() *Authority {
	key, root := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), template("test authority")
	root.IsCA, root.BasicConstraintsValid, root.KeyUsage = true, true, x509.KeyUsageCertSign
	return &Authority{must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, root, root, key.Public(), key)))), key}
}

// Issue signs a certificate for a server or client at 127.0.0.1, after any edits.
func (a *Authority) Issue(t testing.TB, edits ...func(*x509.Certificate)) Identity {
	key, leaf := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), template("test holder")
	leaf.IPAddresses = []net.IP{net.IPv4(127, 0, 0, 1)}
	leaf.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}
	for _, edit := range edits {
		edit(leaf)
	}
	signed := must(x509.CreateCertificate(rand.Reader, leaf, a.Certificate, key.Public(), a.key))
	dir := t.TempDir()
	write := func(name, kind string, content []byte) string {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content}), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	return Identity{
		CACert: write("ca.crt", "CERTIFICATE", a.Certificate.Raw),
		Cert:   write("tls.crt", "CERTIFICATE", signed),
		Key:    write("tls.key", "PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(key))),
		pair:   tls.Certificate{Certificate: [][]byte{signed}, PrivateKey: key}, authority: a,
	}
}

// Config shows this certificate and trusts its authority.
func (id Identity) Config() *tls.Config {
	roots := x509.NewCertPool()
	roots.AddCert(id.authority.Certificate)
	return &tls.Config{Certificates: []tls.Certificate{id.pair}, RootCAs: roots}
}

// Variables names the files in the variables CACERT, CERT and KEY with this prefix.
func (id Identity) Variables(prefix string) []string {
	return []string{prefix + "CACERT=" + id.CACert, prefix + "CERT=" + id.Cert, prefix + "KEY=" + id.Key}
}
