package settings

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/testing/certtest"
)

func TestEtcdctlsVariablesAsPeopleTypeThem(t *testing.T) {
	ca := "ETCDCTL_CACERT= " + certtest.NewAuthority().Issue(t).CACert + " "
	for _, c := range []struct {
		variables []string
		want      string
	}{
		{[]string{"MUSTER_ETCD= a , [::1]:7,"}, `[a:2379 [::1]:7] "" "" false`},
		{[]string{"MUSTER_ETCD=a", ca}, `[a:2379] "" "" true`},
		{[]string{"MUSTER_ETCD=a,HTTPS://b"}, `[a:2379 https://b:2379] "" "" true`},
		{[]string{"MUSTER_ETCD=http://a", ca}, `[http://a:2379] "" "" false`},
		{[]string{"MUSTER_ETCD=unix:///a", ca, "ETCDCTL_USER=u"}, `[unix:///a] "" "" false`},
		{[]string{"MUSTER_ETCD=a", "ETCDCTL_INSECURE_SKIP_TLS_VERIFY=True"}, `[a:2379] "" "" true`},
		{[]string{"MUSTER_ETCD=a", "ETCDCTL_USER=u:p:q"}, `[a:2379] "u" "p:q" false`},
		{[]string{"MUSTER_ETCD=a", "ETCDCTL_USER= u\n", "ETCDCTL_PASSWORD= p \r\n"}, `[a:2379] "u" " p " false`},
	} {
		s, err := fromEnvironment(t, Settings{}, c.variables...)
		if got := fmt.Sprintf("%v %q %q %v", s.Etcd.Endpoints, s.Etcd.Username, s.Etcd.Password, s.Etcd.TLS != nil); got != c.want || err != nil {
			t.Errorf("%q gave %s and error %v, want %s", c.variables, got, err, c.want)
		}
	}
}

func TestCertificatesSavedOnWindows(t *testing.T) {
	own := certtest.NewAuthority().Issue(t)
	for _, path := range []string{own.CACert, own.Cert, own.Key} {
		text, err := os.ReadFile(path)
		if err == nil {
			err = os.WriteFile(path, []byte("\uFEFF"+strings.ReplaceAll(string(text), "\n", "\r\n")), 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if s, err := fromEnvironment(t, Settings{}, own.Variables("MUSTER_TLS_")...); err != nil || s.TLS == nil {
		t.Errorf("got TLS %v and error %v", s.TLS != nil, err)
	}
}

func TestBadCredentialsAreNamedAndNotShown(t *testing.T) {
	authority := certtest.NewAuthority()
	own, other := authority.Issue(t), authority.Issue(t)
	key, err := os.ReadFile(own.Key)
	if err != nil {
		t.Fatal(err)
	}
	keyLine := strings.Split(string(key), "\n")[1]
	for _, c := range []struct {
		variables []string
		want      string
	}{
		{[]string{"MUSTER_ETCD=https://u:hunter2,x@a"}, "MUSTER_ETCD: an endpoint cannot hold a login"},
		{[]string{"MUSTER_ETCD=http://a,https://b"}, "mix http and https"},
		{[]string{"ETCDCTL_USER=hunter2"}, "ETCDCTL_USER has no password"},
		{[]string{"ETCDCTL_PASSWORD=hunter2"}, "ETCDCTL_USER names nobody"},
		{[]string{"ETCDCTL_INSECURE_SKIP_TLS_VERIFY=perhaps"}, "ETCDCTL_INSECURE_SKIP_TLS_VERIFY"},
		{[]string{"ETCDCTL_CACERT=" + own.Key}, "ETCDCTL_CACERT: the file holds no certificate"},
		{[]string{"ETCDCTL_CERT=" + own.Cert}, "ETCDCTL_CERT and ETCDCTL_KEY go together"},
		{[]string{"ETCDCTL_CERT=" + own.Cert, "ETCDCTL_KEY=" + string(key)}, "ETCDCTL_KEY is not the path"},
		{[]string{"ETCDCTL_CERT=" + own.Key, "ETCDCTL_KEY=" + own.Cert}, "not a certificate and its key"},
		{[]string{"MUSTER_TLS_CACERT=" + own.CACert}, "go together"},
		{append(own.Variables("MUSTER_TLS_"), "MUSTER_TLS_KEY="+other.Key), "MUSTER_TLS_KEY are not a certificate and its key"},
	} {
		_, err := fromEnvironment(t, Settings{}, append([]string{"MUSTER_ETCD=a"}, c.variables...)...)
		text := fmt.Sprint(err)
		if !errors.Is(err, fault.ErrInvalid) || !strings.Contains(text, c.want) || strings.Contains(text, "hunter2") || strings.Contains(text, keyLine) {
			t.Errorf("got %v, want %q and no secret", err, c.want)
		}
	}
}
