package settings

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/host/env"
)

// railTLS returns nil if none of the variables is set.
func railTLS() (*tls.Config, error) {
	cfg, err := loadTLS("MUSTER_TLS_")
	switch {
	case err != nil:
		return nil, fault.Invalid("%v", err)
	case cfg != nil && (cfg.RootCAs == nil || cfg.Certificates == nil):
		return nil, fault.Invalid("MUSTER_TLS_CACERT, MUSTER_TLS_CERT and MUSTER_TLS_KEY go together")
	}
	return cfg, nil
}

// loadTLS reads the files that the variables CACERT, CERT and KEY with this prefix name. With none it returns nil.
func loadTLS(prefix string) (*tls.Config, error) {
	authorities, errAuthorities := readPEM(prefix + "CACERT")
	certificate, errCertificate := readPEM(prefix + "CERT")
	key, errKey := readPEM(prefix + "KEY")
	switch err := errors.Join(errAuthorities, errCertificate, errKey); {
	case err != nil:
		return nil, err
	case (certificate == nil) != (key == nil):
		return nil, fmt.Errorf("%[1]sCERT and %[1]sKEY go together", prefix)
	case encrypted.Match(key):
		return nil, fmt.Errorf("%sKEY: the key has a passphrase, which nobody could type for a rank: "+
			"make a copy without it, with `openssl pkey -in KEY -out COPY`", prefix)
	case authorities == nil && certificate == nil:
		return nil, nil
	}
	cfg := &tls.Config{}
	if authorities != nil {
		if cfg.RootCAs = x509.NewCertPool(); !cfg.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, fmt.Errorf("%sCACERT: the file holds no certificate in PEM form", prefix)
		}
	}
	if certificate != nil {
		pair, err := tls.X509KeyPair(certificate, key)
		if err != nil {
			return nil, fmt.Errorf("%[1]sCERT and %[1]sKEY are not a certificate and its key: %w", prefix, err)
		}
		cfg.Certificates = []tls.Certificate{pair}
	}
	return cfg, nil
}

// readPEM keeps the value out of its error: people put the key itself where its path belongs.
func readPEM(name string) ([]byte, error) {
	path := env.Path(name)
	if path == "" {
		return nil, nil
	}
	content, err := os.ReadFile(path)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("%s is not the path of a readable file: %w", name, failure.Err)
	}
	if err == nil && !bytes.Contains(content, []byte("-----BEGIN ")) {
		err = fmt.Errorf("%s: the file holds no certificate or key in PEM form: "+
			"convert DER or PKCS #12 with openssl, and save text as UTF-8", name)
	}
	return runTogether.ReplaceAll(margin.ReplaceAll(content, nil), []byte("-----\n-----BEGIN")), err
}

// Each of these hides a PEM block, and in a bundle of authorities that would pass in silence.
var (
	// margin is the indentation of text from YAML, or the byte order mark of an editor on Windows.
	margin = regexp.MustCompile(`(?m)^[ \t]+|\x{FEFF}`)
	// runTogether is where cat has joined a file that has no last line end.
	runTogether = regexp.MustCompile(`-{10}BEGIN`)
)

// encrypted finds a passphrase in PKCS #8 and in OpenSSL's older form.
var encrypted = regexp.MustCompile(`BEGIN ENCRYPTED PRIVATE KEY|Proc-Type: *4,ENCRYPTED`)
