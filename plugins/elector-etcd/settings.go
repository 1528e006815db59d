package etcd

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/remuda/remuda/sdk"
)

// Settings are the contents of an elector "etcd" block.
type Settings struct {
	Endpoints []string      `remuda:"endpoints,required" doc:"All the members of one etcd cluster, each as host:port or an http or https URL."`
	TTL       time.Duration `remuda:"ttl" default:"10s" doc:"How long a silent leader keeps its lease, from 1s to 1h. Rounded up to seconds, and to etcd's minimum (2s by default)."`
	Prefix    string        `remuda:"prefix" default:"/remuda" doc:"Keys are kept under PREFIX/CLUSTER/, so clusters can share an etcd."`
	Username  string        `remuda:"username" doc:"The etcd user."`
	Password  string        `remuda:"password,sensitive" doc:"The user's password. Without TLS it crosses the network in the clear."`
	TLS       *TLS          `remuda:"tls" doc:"Connects with TLS. Its files are PEM."`
}

// TLS names PEM files.
type TLS struct {
	CA   string `remuda:"ca,path" doc:"The authority that signed etcd's certificate. The system's by default."`
	Cert string `remuda:"cert,path" doc:"This client's certificate. It and key are read for each new connection, so renewing them needs no restart."`
	Key  string `remuda:"key,path" doc:"The private key of cert."`
}

const (
	minTTL = time.Second
	maxTTL = time.Hour
)

// Validate checks all that needs no file or network.
func (s Settings) Validate() error {
	var problems []error
	if len(s.Endpoints) == 0 {
		problems = append(problems, sdk.FieldErrorf("endpoints", `name at least one, such as "127.0.0.1:2379"`))
	}
	for i, endpoint := range s.Endpoints {
		if err := s.validateEndpoint(endpoint); err != nil {
			problems = append(problems, sdk.FieldErrorf(fmt.Sprintf("endpoints.%d", i), "%w", err))
		}
	}
	if s.TTL < minTTL || s.TTL > maxTTL {
		problems = append(problems, sdk.FieldErrorf("ttl", "must be from 1s to 1h, not %s", s.TTL))
	}
	if s.Username == "" && s.Password != "" {
		problems = append(problems, sdk.FieldErrorf("password", "needs a username"))
	}
	if s.Username != "" && s.Password == "" {
		problems = append(problems, sdk.FieldErrorf("username", "needs a password"))
	}
	return errors.Join(problems...)
}

// validateEndpoint does not quote the endpoint, which may hold a password by mistake.
func (s Settings) validateEndpoint(endpoint string) error {
	if !strings.Contains(endpoint, "://") {
		endpoint = "//" + endpoint
	}
	u, err := url.Parse(endpoint)
	if err == nil {
		_, _, err = net.SplitHostPort(u.Host)
	}
	switch {
	case err != nil, u.Hostname() == "", u.Port() == "", u.User != nil, u.RawQuery != "",
		u.Path != "" && u.Path != "/", u.Scheme != "" && u.Scheme != "http" && u.Scheme != "https":
		return errors.New("must be host:port, http://host:port or https://host:port")
	case u.Scheme == "http" && s.secure():
		return errors.New("http:// cannot be mixed with a tls block or an https:// endpoint")
	}
	return nil
}

func (s Settings) secure() bool {
	for _, endpoint := range s.Endpoints {
		if strings.HasPrefix(strings.ToLower(endpoint), "https://") {
			return true
		}
	}
	return s.TLS != nil
}

// tlsConfig is nil for plain connections.
func (s Settings) tlsConfig() (*tls.Config, error) {
	if !s.secure() {
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if s.TLS == nil {
		return config, nil
	}
	files := *s.TLS
	if files.CA != "" {
		pem, err := os.ReadFile(files.CA)
		if err != nil {
			return nil, sdk.FieldErrorf("tls.ca", "%w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, sdk.FieldErrorf("tls.ca", "%s holds no PEM certificate", files.CA)
		}
	}
	if (files.Cert == "") != (files.Key == "") {
		return nil, sdk.FieldErrorf("tls", "set both cert and key, or neither")
	}
	if files.Cert != "" {
		// Reading the pair for each connection picks up a renewed certificate.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			pair, err := tls.LoadX509KeyPair(files.Cert, files.Key)
			return &pair, err
		}
		if _, err := config.GetClientCertificate(nil); err != nil {
			return nil, sdk.FieldErrorf("tls.cert", "loading it with its key: %w", err)
		}
	}
	return config, nil
}
