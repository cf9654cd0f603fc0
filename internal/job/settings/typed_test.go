package settings

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/zap"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/testing/certtest"
)

func checkRefused(t *testing.T, entry, words string, others ...string) {
	t.Helper()
	_, err := fromEnvironment(t, Settings{}, append(others, entry)...)
	name, _, _ := strings.Cut(entry, "=")
	if !errors.Is(err, fault.ErrInvalid) || !strings.Contains(err.Error(), name) || !strings.Contains(err.Error(), words) {
		t.Errorf("%s gave %v, want its name and %q", entry, err, words)
	}
}

func TestTheLogIsASwitchToo(t *testing.T) {
	silent := zap.NewNop().Level().String()
	for text, want := range map[string]string{"0": silent, "Off": silent, "none": silent, "1": "info", "WARNING": "warn", "trace": "debug"} {
		if s, err := fromEnvironment(t, Settings{}, "MUSTER_LOG="+text); err != nil || s.Logger.Level().String() != want {
			t.Errorf("%q gave %v and error %v, want %s", text, s.Logger.Level(), err, want)
		}
	}
}

func TestTheDefaultMayBeAskedForByName(t *testing.T) {
	s, err := fromEnvironment(t, Settings{}, "MUSTER_TRANSPORTS=All", "MUSTER_INTERFACES=any", "MUSTER_DEVICES=default", "MUSTER_PROTOCOLS=auto")
	if err != nil || s.Transports != nil || s.Interfaces != nil || s.Devices != nil || s.Protocols != nil {
		t.Errorf("got %+v and error %v", s, err)
	}
}

func TestSelectorsTakePatternsAndExclusions(t *testing.T) {
	for entry, want := range map[string]string{
		"MUSTER_INTERFACES=eth*, ^10.0.0.0/8": "[eth* ^10.0.0.0/8] []",
		"MUSTER_INTERFACES=! docker0":         "[^docker0] []",
		"MUSTER_INTERFACES=eth[!0]":           "[eth[^0]] []",
		"MUSTER_DEVICES=mlx5_*:1,^=mlx5_2:*":  "[] [mlx5_*:1 ^=mlx5_2:*]",
	} {
		if s, err := fromEnvironment(t, Settings{}, entry); err != nil || fmt.Sprint(s.Interfaces, s.Devices) != want {
			t.Errorf("%s gave %v %v and error %v, want %s", entry, s.Interfaces, s.Devices, err, want)
		}
	}
	checkRefused(t, "MUSTER_INTERFACES=eth[0", "pattern")
	checkRefused(t, "MUSTER_INTERFACES=^", "not a name")
	checkRefused(t, "MUSTER_INTERFACES=^10.0.0/8", "CIDR")
}

func TestEndpointsAndLoginsFromFiles(t *testing.T) {
	for _, c := range [][]string{
		{"MUSTER_ETCD=\uFEFFa\r\nb\r\n", "ETCDCTL_USER=u:p"},
		{`MUSTER_ETCD="a", "b"`, `ETCDCTL_USER="u:p"`},
		{"MUSTER_ETCD=a;b", "ETCDCTL_USER='u'", "ETCDCTL_PASSWORD=p"},
	} {
		s, err := fromEnvironment(t, Settings{}, c...)
		if got := fmt.Sprintf("%v %s %s", s.Etcd.Endpoints, s.Etcd.Username, s.Etcd.Password); got != "[a:2379 b:2379] u p" || err != nil {
			t.Errorf("%q gave %s and error %v", c, got, err)
		}
	}
}

func readText(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func saved(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "saved")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAKeyThatCannotBeUsedSaysWhy(t *testing.T) {
	own := certtest.NewAuthority().Issue(t)
	key, _ := pem.Decode([]byte(readText(t, own.Key)))
	// Neither form can be told from noise without its passphrase.
	noise := []byte("0123456789abcdef")
	traditional := &pem.Block{Type: "EC PRIVATE KEY", Bytes: noise, Headers: map[string]string{"Proc-Type": "4,ENCRYPTED", "DEK-Info": "AES-256-CBC,00"}}
	for content, words := range map[string]string{
		string(pem.EncodeToMemory(&pem.Block{Type: "ENCRYPTED PRIVATE KEY", Bytes: noise})): "passphrase",
		string(pem.EncodeToMemory(traditional)):                                             "passphrase",
		string(key.Bytes):                                                                   "DER",
	} {
		path := saved(t, content)
		checkRefused(t, "MUSTER_TLS_KEY="+path, words, own.Variables("MUSTER_TLS_")...)
		checkRefused(t, "ETCDCTL_KEY="+path, words, append(own.Variables("ETCDCTL_"), "MUSTER_ETCD=a")...)
	}
}

func TestABundleLosesNoAuthority(t *testing.T) {
	first, second := readText(t, certtest.NewAuthority().Issue(t).CACert), readText(t, certtest.NewAuthority().Issue(t).CACert)
	want := x509.NewCertPool()
	want.AppendCertsFromPEM([]byte(first + second))
	for name, bundle := range map[string]string{
		"two marks":   "\uFEFF" + first + "\uFEFF" + second,
		"no line end": strings.TrimSpace(first) + second,
		"indented":    first + strings.ReplaceAll("\n"+second, "\n", "\n    "),
	} {
		path := saved(t, bundle)
		s, err := fromEnvironment(t, Settings{}, "MUSTER_ETCD=a", "ETCDCTL_CACERT="+path)
		if err != nil || !s.Etcd.TLS.RootCAs.Equal(want) {
			t.Errorf("%s: an authority is missing, with error %v", name, err)
		}
	}
}

func TestAPathMayBeginWithATilde(t *testing.T) {
	home, name := filepath.Split(certtest.NewAuthority().Issue(t).CACert)
	if s, err := fromEnvironment(t, Settings{}, "HOME="+home, "MUSTER_ETCD=a", "ETCDCTL_CACERT=~/"+name); err != nil || s.Etcd.TLS == nil {
		t.Errorf("got error %v", err)
	}
}

func TestABadFabricIsNamed(t *testing.T) {
	for entry, words := range map[string]string{
		"ACK_TIMEOUT=0": "1 to 31", "ACK_TIMEOUT=32": "1 to 31", "ACK_TIMEOUT=1.5": "duration", "ACK_TIMEOUT=3h": "duration",
		"GID_INDEX=256": "0 to 255", "PKEY=ffff": "0x", "SERVICE_LEVEL=16": "0 to 15", "TRAFFIC_CLASS=-1": "0 to 255",
	} {
		checkRefused(t, "MUSTER_VERBS_"+entry, words)
	}
}
