// Package httpclient makes the HTTP connections to catalogs, stores and sinks, so that
// all of them treat proxies, time limits and a private certificate authority alike.
package httpclient

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"
)

// ConnectTimeout is short, so that a wrong address fails within seconds.
const ConnectTimeout = 5 * time.Second

// NewTransport returns connections that trust the system's certificate authorities, and
// also those in the PEM file caFile, unless that is empty. An error is a whole sentence
// that calls the file setting.
func NewTransport(setting, caFile string) (*http.Transport, error) {
	roots, err := Authorities(setting, caFile)
	if err != nil {
		return nil, err
	}
	return &http.Transport{
		TLSClientConfig:     &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: roots},
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: ConnectTimeout}).DialContext,
		TLSHandshakeTimeout: 2 * ConnectTimeout,
		MaxIdleConnsPerHost: 128,
		IdleConnTimeout:     50 * time.Second, // load balancers hang up after a minute
		ForceAttemptHTTP2:   true,
	}, nil
}

// New returns a client that follows no redirect, since one could take a secret elsewhere.
func New(transport http.RoundTripper) *http.Client {
	return &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

// Authorities returns those that NewTransport trusts, or nil for the system's alone.
func Authorities(setting, caFile string) (*x509.CertPool, error) {
	if caFile == "" {
		return nil, nil
	}
	pem, err := os.ReadFile(caFile)
	if err != nil {
		return nil, fmt.Errorf("Can't read %s: %w.", setting, err)
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s, %s, holds no certificate. Give a PEM file.", setting, caFile)
	}
	return roots, nil
}
