package s3

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"strings"

	"github.com/minio/minio-go/v7/pkg/credentials"
	"gopkg.in/ini.v1"

	"github.com/muster-ft/muster/internal/host/env"
)

// A profile is one of those in AWS's shared files, which need not exist.
type profile struct {
	name   string
	values map[string]string
	// s3Endpoint is from the section that the profile's services names.
	s3Endpoint string
}

func loadProfile() (*profile, error) {
	config, errConfig := loadFile("AWS_CONFIG_FILE", "~/.aws/config")
	keys, errKeys := loadFile("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials")
	if err := errors.Join(errConfig, errKeys); err != nil {
		return nil, err
	}
	p := &profile{name: cmp.Or(env.Get("AWS_PROFILE"), "default"), values: map[string]string{}}
	sections := []*ini.Section{config.Section("profile " + p.name), keys.Section(p.name)}
	if p.name == "default" {
		sections = append([]*ini.Section{config.Section("default")}, sections...)
	}
	for _, section := range sections {
		for _, key := range section.Keys() {
			p.values[key.Name()] = key.Value()
		}
	}
	// To go on would send the checkpoints to AWS, when the profile that was meant names another server.
	if len(p.values) == 0 && p.name != "default" {
		return nil, fmt.Errorf("AWS_PROFILE: AWS's files have no profile %q", p.name)
	}
	for _, line := range config.Section("services " + p.values["services"]).Key("s3").NestedValues() {
		if key, value, _ := strings.Cut(line, "="); strings.TrimSpace(key) == "endpoint_url" {
			p.s3Endpoint = strings.TrimSpace(value)
		}
	}
	return p, nil
}

func loadFile(variable, usual string) (*ini.File, error) {
	path := cmp.Or(env.Path(variable), env.ExpandHome(usual))
	// The parser's error for a line would quote it, and it may hold a key.
	file, err := ini.LoadSources(ini.LoadOptions{Loose: true, AllowNestedValues: true, SpaceBeforeInlineComment: true}, path)
	if _, unreadable := errors.AsType[*fs.PathError](err); err != nil && !unreadable {
		err = fmt.Errorf("%s has a line that is neither [SECTION] nor NAME = VALUE", path)
	}
	return file, err
}

// setting is the first of the variables that is set, or else the profile's key.
func (p *profile) setting(key string, variables ...string) string {
	for _, name := range variables {
		if value := env.Get(name); value != "" {
			return value
		}
	}
	return p.values[key]
}

func (p *profile) region() string { return p.setting("region", "AWS_REGION", "AWS_DEFAULT_REGION") }

func (p *profile) endpoint() (*url.URL, error) {
	text := cmp.Or(env.Get("AWS_ENDPOINT_URL_S3"), env.Get("AWS_ENDPOINT_URL"), p.s3Endpoint, p.values["endpoint_url"])
	if ignored, _ := env.ParseSwitch(p.setting("ignore_configured_endpoint_urls", "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS")); ignored || text == "" {
		text = "s3.amazonaws.com"
		if region := p.region(); strings.HasPrefix(region, "cn-") {
			text = "s3." + region + ".amazonaws.com.cn"
		}
	}
	if strings.Contains(text, "@") {
		return nil, errors.New("the S3 endpoint cannot hold a login: use AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	}
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || u.RequestURI() != "/" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, fmt.Errorf("%q is not an S3 endpoint such as https://host:9000", text)
	}
	return u, nil
}

// credentials chooses one source by what is set, so that no service is asked on the off chance.
func (p *profile) credentials() (*credentials.Credentials, error) {
	id, secret := env.Get("AWS_ACCESS_KEY_ID"), env.Get("AWS_SECRET_ACCESS_KEY")
	instance := p.setting("ec2_metadata_service_endpoint", "AWS_EC2_METADATA_SERVICE_ENDPOINT")
	disabled, unsaid := env.ParseSwitch(env.Get("AWS_EC2_METADATA_DISABLED"))
	switch {
	case id != "" && secret != "":
		return credentials.NewStaticV4(id, secret, env.Get("AWS_SESSION_TOKEN")), nil
	case id != "" || secret != "":
		return nil, errors.New("AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY go together")
	case env.Get("AWS_WEB_IDENTITY_TOKEN_FILE") != "":
		return credentials.NewIAM(env.Get("AWS_ENDPOINT_URL_STS")), nil
	case p.values["role_arn"] != "":
		return nil, fmt.Errorf("the profile %q assumes a role, which is not supported: use a profile with a credential_process", p.name)
	case p.values["aws_access_key_id"] != "" && p.values["aws_secret_access_key"] != "":
		return credentials.NewStaticV4(p.values["aws_access_key_id"], p.values["aws_secret_access_key"], p.values["aws_session_token"]), nil
	case p.values["sso_role_name"] != "" || p.values["credential_process"] != "":
		return credentials.NewFileAWSCredentials("", p.name), nil
	case env.Get("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI") != "" || env.Get("AWS_CONTAINER_CREDENTIALS_FULL_URI") != "":
		return credentials.NewIAM(""), nil
	case !disabled && (unsaid == nil || instance != ""):
		return credentials.NewIAM(instance), nil
	}
	return nil, errors.New("there are no credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, " +
		"or for an EC2 instance's role AWS_EC2_METADATA_DISABLED=false")
}
