package s3

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/muster-ft/muster/internal/checkpoint/storage"
	"github.com/muster-ft/muster/internal/testing/s3test"
)

func setAll(t *testing.T, assignments string) {
	for assignment := range strings.FieldsSeq(assignments) {
		name, value, _ := strings.Cut(assignment, "=")
		t.Setenv(name, value)
	}
}

const config = `[default]
region = eu-west-1
[profile site]
endpoint_url = http://general.invalid:9000
[profile special]
endpoint_url = http://general.invalid:9000
services = own
s3 =
  max_concurrent_requests = 3
[services own]
dynamodb =
  endpoint_url = https://other.invalid
s3 =
  endpoint_url = https://special.invalid
[profile role]
role_arn = arn:aws:iam::1:role/r
`

// No client is made here, so nothing is sent to these names.
func TestTheEndpointIsChosenInAWSsOrder(t *testing.T) {
	for variables, want := range map[string]string{
		"":                              "https://s3.amazonaws.com eu-west-1",
		"AWS_DEFAULT_REGION=cn-north-1": "https://s3.cn-north-1.amazonaws.com.cn cn-north-1",
		"AWS_PROFILE='site'":            "http://general.invalid:9000 ",
		"AWS_PROFILE=special":           "https://special.invalid ",
		"AWS_PROFILE=special AWS_ENDPOINT_URL=a.invalid:1/":                                           "https://a.invalid:1/ ",
		"AWS_ENDPOINT_URL=a.invalid AWS_ENDPOINT_URL_S3=HTTP://b.invalid":                             "http://b.invalid eu-west-1",
		"AWS_PROFILE=site AWS_IGNORE_CONFIGURED_ENDPOINT_URLS=true AWS_REGION=a AWS_DEFAULT_REGION=b": "https://s3.amazonaws.com a",
	} {
		t.Run(variables, func(t *testing.T) {
			must(t, os.WriteFile(filepath.Join(s3test.Isolate(t), "config"), []byte(config), 0o600))
			setAll(t, variables)
			p, err := loadProfile()
			must(t, err)
			endpoint, err := p.endpoint()
			must(t, err)
			if got := endpoint.String() + " " + p.region(); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

func TestBadSettingsAreRefusedBeforeAnyRequest(t *testing.T) {
	const noKeys = "AWS_ACCESS_KEY_ID= AWS_SECRET_ACCESS_KEY= "
	server := s3test.Start(t)
	server.Intercept(func(_ http.ResponseWriter, r *http.Request, _ http.Handler) { t.Errorf("%s was requested", r.URL) })
	must(t, os.WriteFile(os.Getenv("AWS_CONFIG_FILE"), []byte(config), 0o600))
	garbage := filepath.Join(t.TempDir(), "garbage")
	must(t, os.WriteFile(garbage, []byte("hunter2\n"), 0o600))
	for _, c := range []struct{ location, variables, want string }{
		{"s3://", "", "s3://bucket/prefix"},
		{"s3:/bucket/a", "", "s3://bucket/prefix"},
		{"s3://host:9000/bucket", "", "AWS_ENDPOINT_URL"},
		{"s3://bucket/a/../b", "", "cannot have"},
		{"s3://me:hunter2@bucket/a", "", "login"},
		{location, noKeys, "there are no credentials"},
		{location, noKeys + "AWS_EC2_METADATA_DISABLED=true AWS_EC2_METADATA_SERVICE_ENDPOINT=" + server.URL, "there are no credentials"},
		{location, noKeys + "AWS_PROFILE=role", "assumes a role"},
		{location, "AWS_ACCESS_KEY_ID=", "go together"},
		{location, "AWS_PROFILE=typo", `no profile "typo"`},
		{location, "AWS_ENDPOINT_URL=" + server.URL + "/bucket", "not an S3 endpoint"},
		{location, "AWS_ENDPOINT_URL=https://me:hunter2@a.invalid", "login"},
		{location, "AWS_CA_BUNDLE=" + garbage, "no certificate"},
		{location, "AWS_CA_BUNDLE=" + garbage + ".missing", "no such file"},
		{location, "AWS_SHARED_CREDENTIALS_FILE=" + garbage, "has a line"},
	} {
		t.Run(c.want, func(t *testing.T) {
			setAll(t, c.variables)
			if _, err := storage.Open(c.location); err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%s with %s: %v", c.location, c.variables, err)
			}
		})
	}
}

func TestAnUnknownAuthorityIsRefused(t *testing.T) {
	s3test.Start(t)
	t.Setenv("AWS_CA_BUNDLE", "")
	s, _ := connect(t, patient)
	if _, err := s.Versions(t.Context()); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("got %v", err)
	}
}

func TestEachSourceOfCredentialsSignsRequests(t *testing.T) {
	server := s3test.Start(t)
	var signed atomic.Value
	server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		signed.Store(r.Header.Get("Authorization"))
		next.ServeHTTP(w, r)
	})
	expiry := time.Now().Add(time.Hour).UTC().Format(time.RFC3339)
	keys := func(id string) string {
		return fmt.Sprintf(`{"Code":"Success","Version":1,"AccessKeyId":%q,"SecretAccessKey":"s","Token":"t","Expiration":%q}`, id, expiry)
	}
	// This stands in for every service that gives out credentials.
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, map[string]string{
			"/container":        keys("CONTAINER"),
			"/latest/api/token": "token",
			"/latest/meta-data/iam/security-credentials/":     "role",
			"/latest/meta-data/iam/security-credentials/role": keys("INSTANCE"),
			"/": `<AssumeRoleWithWebIdentityResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/"><AssumeRoleWithWebIdentityResult>` +
				`<Credentials><AccessKeyId>WEB</AccessKeyId><SecretAccessKey>s</SecretAccessKey></Credentials>` +
				`</AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>`,
		}[r.URL.Path])
	}))
	defer issuer.Close()
	answer := filepath.Join(t.TempDir(), "answer")
	must(t, os.WriteFile(answer, []byte(keys("PROCESS")), 0o600))
	files := "[file]\naws_access_key_id = FILE\naws_secret_access_key = s\n[process]\ncredential_process = cat " + answer
	must(t, os.WriteFile(os.Getenv("AWS_SHARED_CREDENTIALS_FILE"), []byte(files), 0o600))
	setAll(t, "AWS_ACCESS_KEY_ID= AWS_SECRET_ACCESS_KEY= AWS_EC2_METADATA_SERVICE_ENDPOINT="+issuer.URL)
	for id, variables := range map[string]string{
		"VARIABLE":  "AWS_PROFILE=file AWS_ACCESS_KEY_ID='VARIABLE' AWS_SECRET_ACCESS_KEY=s",
		"FILE":      "AWS_PROFILE=file",
		"PROCESS":   "AWS_PROFILE=process",
		"WEB":       "AWS_WEB_IDENTITY_TOKEN_FILE=" + answer + " AWS_ENDPOINT_URL_STS=" + issuer.URL,
		"CONTAINER": "AWS_CONTAINER_CREDENTIALS_FULL_URI=" + issuer.URL + "/container",
		"INSTANCE":  "",
	} {
		t.Run(id, func(t *testing.T) {
			setAll(t, variables)
			s, _ := connect(t, patient)
			_, err := s.Versions(t.Context())
			if must(t, err); !strings.Contains(signed.Load().(string), "Credential="+id+"/") {
				t.Errorf("the request had %q", signed.Load())
			}
		})
	}
}
